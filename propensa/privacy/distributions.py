"""Histograms without small bins, and distributions without extremes."""

import math
from collections.abc import Sequence
from itertools import pairwise

from propensa.privacy.cells import Cells, significant
from propensa.result import Distribution, Histogram


def mask_distribution(found: Distribution | None, rows: float, cells: Cells) -> Distribution:
    if found is None or rows < cells.least:
        return Distribution()
    # A quantile describes the rows beyond it.
    return Distribution(
        mean=found.mean,
        sd=found.sd,
        median=found.median if rows >= 2 * cells.least else None,
        lower_quartile=found.lower_quartile if rows >= 4 * cells.least else None,
        upper_quartile=found.upper_quartile if rows >= 4 * cells.least else None,
    )


def has_small_bin(histogram: Histogram | None, cells: Cells) -> bool:
    return histogram is not None and cells.small(*histogram.treated, *histogram.control)


def _cuts(series: Sequence[Sequence[float]], cells: Cells) -> list[int]:
    """As many cuts as leave no small bin in any series; none if even the totals are small."""
    bins = len(series[0])
    cuts = [0]
    for end in range(1, bins + 1):
        behind = [sum(counts[cuts[-1] : end]) for counts in series]
        ahead = [sum(counts[end:]) for counts in series]
        if not cells.small(*behind, *ahead):
            cuts.append(end)
    return cuts if cuts[-1] == bins else []


def _pooled(histogram: Histogram, cuts: list[int], step: int | None) -> Histogram:
    def pool(counts: list[float]) -> list[float]:
        sums = [sum(counts[start:end]) for start, end in pairwise(cuts)]
        return [float(step * round(total / step)) for total in sums] if step else sums

    edges = [histogram.edges[cut] for cut in cuts]
    return Histogram(edges=edges, treated=pool(histogram.treated), control=pool(histogram.control))


def mask_scores(before: Histogram | None, cells: Cells, exact: bool) -> Histogram | None:
    """The scores' bins run from 0 to 1 whatever the data, so their edges tell nothing."""
    cuts = _cuts([before.treated, before.control], cells) if before else []
    return _pooled(before, cuts, None if exact else cells.least) if before and cuts else None


def mask_weighted_scores(after: Histogram | None, before: Histogram | None, cells: Cells) -> Histogram | None:
    """Rounded, because the bins before less those after would count the rows that were dropped."""
    if not after or not before:
        return None
    # A bin's weight may be large while its rows are few, so the unweighted counts must be large too.
    cuts = _cuts([after.treated, after.control, before.treated, before.control], cells)
    return _pooled(after, cuts, cells.least) if cuts else None


def mask_values(histogram: Histogram | None, cells: Cells, exact: bool) -> Histogram | None:
    """These bins run from the smallest value to the largest, so the outer two become open-ended."""
    cuts = _cuts([histogram.treated, histogram.control], cells) if histogram else []
    if not histogram or len(cuts) < 3:
        return None
    pooled = _pooled(histogram, cuts, None if exact else cells.least)
    width = significant(histogram.edges[1] - histogram.edges[0], 2)
    digits = 1 - math.floor(math.log10(width))
    middle = cuts[len(cuts) // 2]
    anchor = round(histogram.edges[middle], digits)
    inner = [anchor + (cut - middle) * width for cut in cuts[1:-1]]
    margin = width / 2 + max(width, (inner[-1] - inner[0]) / len(inner))
    pooled.edges = [round(edge, digits + 1) for edge in (inner[0] - margin, *inner, inner[-1] + margin)]
    return pooled
