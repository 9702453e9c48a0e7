"""The analysis again within each level of a subgroup column, or within each term."""

from collections.abc import Callable, Sequence

import numpy as np

from propensa.arrays import Bools, Ints
from propensa.diagnostics.comparisons import compare_levels, is_testable, trend
from propensa.diagnostics.overlap import arm_counts
from propensa.inference.joint import ARMS, JointEstimate
from propensa.result import Periods, Subgroup, SubgroupLevel
from propensa.run import Run
from propensa.sample.arrays import MISSING
from propensa.sample.cells import Levels
from propensa.sample.roles import Roles
from propensa.studies.two_arms.outcomes import OutcomeOutput

FEWEST_SHARED_CLUSTERS = 30  # with fewer, the correlations between levels are mostly noise


def by_level(
    roles: Roles,
    used: Bools,
    name: str,
    levels: Levels,
    methods: list[str],
    analyse: Callable[[Bools, Run], list[OutcomeOutput]],
    run: Run,
) -> list[Subgroup]:
    """One entry an outcome. Each level gets its own scores, since balance must hold within it."""
    labels = [*levels.labels, MISSING]
    codes = levels.codes % len(labels)  # -1, a gap, becomes the last
    present, counts = np.unique(codes[used], return_counts=True)
    found: dict[int, list[SubgroupLevel]] = {}
    effects: dict[int, dict[str, dict[str, JointEstimate]]] = {}
    for code, part in zip(present, run.split(counts.tolist()), strict=True):
        rows, label = codes == code, labels[code]
        for i, output in enumerate(analyse(rows, part)):
            sizes = arm_counts(output.study.kept.sample.treated if output.study else roles.treated[rows & used])
            result = output.result
            found.setdefault(i, []).append(
                SubgroupLevel(level=label, sample=sizes, estimates=result.estimates, error=result.error)
            )
            by_method = effects.setdefault(i, {method: {} for method in methods})
            for method in output.methods:
                if method.means and label != MISSING and is_testable(method.estimate):
                    by_method[method.estimate.name][label] = method.means.contrast(*ARMS)

    in_time = levels is roles.period
    # Terms share students; other levels share sections.
    shared = _shared(roles, [roles.students, roles.cluster] if in_time else [roles.cluster, roles.students])
    subgroups: list[Subgroup] = []
    for i, by_method in effects.items():
        parts = {
            "column": name,
            "levels": found[i],
            "tests": [compare_levels(*each, shared) for each in by_method.items()],
        }
        slope = trend(*next(iter(by_method.items())), labels, shared) if in_time else None
        subgroups.append(
            Periods.model_validate(parts | {"trend": slope}) if in_time else Subgroup.model_validate(parts)
        )
    return subgroups


def _shared(roles: Roles, choices: Sequence[Ints | None]) -> Ints | None:
    """The clusters through which levels' effects correlate, over the table's rows."""
    codes = next((codes for codes in choices if codes is not None), None)
    if codes is None or codes.max() + 1 < FEWEST_SHARED_CLUSTERS:
        return None
    shared = np.zeros(roles.table_rows, np.int64)
    shared[roles.rows] = codes + 1
    return shared
