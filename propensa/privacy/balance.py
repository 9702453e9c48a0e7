"""Balance tables with small levels pooled. A share, an SD, a KS distance or an SMD each gives a count back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from propensa.privacy.cells import OTHER, SLACK, Arms, Cells, Scope, add, arms
from propensa.result import BalanceRow, Estimate, KeptAndDropped
from propensa.sample.arrays import MISSING

AFTER = [name for name in BalanceRow.model_fields if name.endswith("_after")] + ["baseline_equivalence"]
BEFORE = [name for name in BalanceRow.model_fields if name.endswith("_before")]


@dataclass(frozen=True)
class Use:
    """How a method uses each arm's rows."""

    used: Arms
    lost: Arms
    even: tuple[bool, bool]  # with equal weights, a mean after adjustment is a sum over known rows

    @classmethod
    def of(cls, estimate: Estimate, scope: Scope) -> "Use":
        used, sizes = arms(estimate.used), arms(estimate.effective_sample_size or estimate.used)
        even = [math.isclose(rows, size) for rows, size in zip(used, sizes, strict=True)]
        return cls(used, (scope.whole[0] - used[0], scope.whole[1] - used[1]), (even[0], even[1]))

    @property
    def drops_evenly(self) -> bool:
        return any(even and lost for even, lost in zip(self.even, self.lost, strict=True))

    def exposes_dropped(self, cells: Cells, before: Arms | None = None, after: Arms | None = None) -> bool:
        """Whether a mean before less the mean after describes few rows. Shares are given for a binary variable."""
        for arm in (0, 1):
            if self.even[arm] and self.lost[arm]:
                with_it = before[arm] * (self.used[arm] + self.lost[arm]) if before else 0
                with_it -= after[arm] * self.used[arm] if after else 0
                if cells.small(self.lost[arm], with_it, self.lost[arm] - with_it):
                    return True
        return False


def _before(row: BalanceRow) -> Arms:
    return row.mean_treated_before or 0, row.mean_control_before or 0


def _after(row: BalanceRow) -> Arms:
    return row.mean_treated_after or 0, row.mean_control_after or 0


def _variables(balance: list[BalanceRow]) -> Iterator[list[BalanceRow]]:
    """The levels of one category, or a lone row. A number's indicator of gaps is a variable of its own."""
    for _, group in groupby(balance, lambda row: row.covariate):
        rows = list(group)
        is_category = all(row.level is not None for row in rows) and sum(add([*map(_before, rows)])) < 2 + SLACK
        if len(rows) > 1 and rows[-1].level == MISSING and not is_category:
            yield from (rows[:-1], rows[-1:])
        else:
            yield rows


def _small_levels(rows: list[BalanceRow], scope: Scope) -> list[BalanceRow]:
    if len(rows) == 1:
        few = rows[0].binary and any(map(scope.cells.splits_off_few, _before(rows[0]), scope.whole))
        return rows if few else []
    counts = {str(row.level): (_before(row)[0] * scope.whole[0], _before(row)[1] * scope.whole[1]) for row in rows}
    pool = scope.cells.to_pool(counts)
    return [row for row in rows if row.level in pool]


def hidden_levels(balance: list[BalanceRow], scope: Scope) -> set[tuple[str, str | None]]:
    return {(row.covariate, row.level) for rows in _variables(balance) for row in _small_levels(rows, scope)}


def _pool(rows: list[BalanceRow], denominator: str | None) -> BalanceRow:
    stages = {"before": add([*map(_before, rows)]), "after": add([*map(_after, rows)])}
    treated, control = (max(share * (1 - share), 0) for share in stages["before"])
    pooled = math.sqrt((treated + control) / 2)
    # The SD of an `ato` cannot be rebuilt from shares, so the pooled one stands in for it.
    scale = math.sqrt({"treated": treated, "control": control}.get(str(denominator), 0)) or pooled
    figures: dict[str, float | None] = {}
    for stage, (ones, zeros) in stages.items():
        figures |= {
            f"mean_treated_{stage}": ones,
            f"mean_control_{stage}": zeros,
            f"smd_{stage}": (ones - zeros) / scale if scale else None,
            f"smd_pooled_{stage}": (ones - zeros) / pooled if pooled else None,
            f"ks_{stage}": abs(ones - zeros),
        }
    return BalanceRow.model_validate({"covariate": rows[0].covariate, "level": OTHER, "binary": True, **figures})


def _without(row: BalanceRow, fields: list[str]) -> BalanceRow:
    return row.model_copy(update={**dict.fromkeys(fields), "suppressed": True})


def _smd_only(row: BalanceRow, fields: list[str]) -> BalanceRow:
    """One rounded figure cannot give two unknown means back."""
    smds = {name: getattr(row, name) for name in ("smd_before", "smd_after") if name in fields}
    kept: dict[str, float] = {name: round(smd, 2) for name, smd in smds.items() if smd is not None}
    return _without(row, fields).model_copy(update={**kept, "baseline_equivalence": row.baseline_equivalence})


def _mask_after(rows: list[BalanceRow], use: Use, cells: Cells, means: bool) -> list[BalanceRow]:
    """All levels alike, since they sum to one."""
    shares = [(_before(row), _after(row)) for row in rows if row.binary]
    few_used = any(any(map(cells.splits_off_few, after, use.used)) for _, after in shares)
    few_dropped = any(use.exposes_dropped(cells, *pair) for pair in shares) or use.exposes_dropped(cells)
    # An arm that is used whole keeps its known mean, and then the SMD gives the other's.
    one_known = any(even and not lost for even, lost in zip(use.even, use.lost, strict=True))
    if few_used or (few_dropped and one_known):
        return [_without(row, AFTER) for row in rows]
    return rows if means and not few_dropped else [_smd_only(row, AFTER) for row in rows]


def mask_balance(estimate: Estimate, scope: Scope, use: Use, means_after: bool) -> list[BalanceRow]:
    masked = []
    for rows in _variables(estimate.balance):
        small = _small_levels(rows, scope)
        if len(small) == len(rows):
            level = MISSING if [row.level for row in rows] == [MISSING] else None
            masked.append(BalanceRow(covariate=rows[0].covariate, level=level, binary=True, suppressed=True))
            continue
        if small:
            rows = [*(row for row in rows if row not in small), _pool(small, estimate.smd_denominator)]
        rows = _mask_after(rows, use, scope.cells, means_after and scope.detail)
        masked += rows if scope.detail else [_smd_only(row, BEFORE) for row in rows]
    return masked


def mask_dropped(estimate: Estimate, balance: list[BalanceRow]) -> list[KeptAndDropped]:
    """Only for variables whose masked balance rows still show their means after adjustment."""
    if estimate.estimand not in ("att", "atc"):  # both arms' dropped rows together: their cells are unknown
        balance = [row for row in balance if not row.binary]
    shown = {(row.covariate, row.level) for row in balance if not row.suppressed and row.level != OTHER}
    return [row for row in estimate.dropped if (row.covariate, row.level) in shown]
