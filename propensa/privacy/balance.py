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
EVERY = (1.0, 1.0)  # the shares of a trait that all rows have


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

    def kept(self, after: Arms) -> list[float]:
        """The rows used that have a trait, from its shares. An arm that loses no row was judged before adjustment."""
        return [after[arm] * self.used[arm] for arm in (0, 1) if self.lost[arm]]

    def dropped(self, before: Arms, after: Arms) -> list[float]:
        """The rows left out that have a trait, where subtraction gives them."""
        return [
            before[arm] * (self.used[arm] + self.lost[arm]) - after[arm] * self.used[arm]
            for arm in (0, 1)
            if self.even[arm] and self.lost[arm]
        ]

    def exposes_dropped(self, cells: Cells, before: Arms = EVERY, after: Arms = EVERY) -> bool:
        """Whether a mean before less the mean after describes few rows. Shares are given for a binary variable."""
        counts = (self.dropped(*shares) for shares in ((EVERY, EVERY), (before, after), (_rest(before), _rest(after))))
        return any(cells.small(*each) for each in counts)


def _rest(shares: Arms) -> Arms:
    return 1 - shares[0], 1 - shares[1]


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
    small = [row for rows in _variables(balance) for row in _small_levels(rows, scope)]
    return {(row.covariate, row.level) for row in balance if row in small or scope.cells.small(row.exceptions or 0)}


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
    shares = {str(i): (_before(row), _after(row)) for i, row in enumerate(rows) if row.binary}
    if len(shares) == 1:
        shares["rest"] = (_rest(_before(rows[0])), _rest(_after(rows[0])))
    # An arm that is used whole keeps its known mean, and then the SMD gives the other's.
    one_known = any(even and not lost for even, lost in zip(use.even, use.lost, strict=True))
    if one_known and use.exposes_dropped(cells):
        return [_without(row, AFTER) for row in rows]
    hidden = cells.to_pool(
        {
            level: use.kept(after) + (use.dropped(before, after) if one_known else [])
            for level, (before, after) in shares.items()
        }
    )
    if "rest" in hidden:
        return [_without(rows[0], AFTER)]
    if not one_known and any(use.exposes_dropped(cells, *pair) for pair in [(EVERY, EVERY), *shares.values()]):
        means = False
    # A weighted share is no count, but one this small would be read as one.
    if any(
        any(map(cells.splits_off_few, after, use.used)) for level, (_, after) in shares.items() if level not in hidden
    ):
        means = False
    return [
        _without(row, AFTER) if str(i) in hidden else row if means else _smd_only(row, AFTER)
        for i, row in enumerate(rows)
    ]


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
        if scope.cells.small(rows[0].exceptions or 0):
            rows = [_smd_only(rows[0], BEFORE + AFTER)]
        masked += rows if scope.detail else [_smd_only(row, BEFORE) for row in rows]
    return [row.model_copy(update={"exceptions": None}) for row in masked]


def mask_dropped(estimate: Estimate, balance: list[BalanceRow]) -> list[KeptAndDropped]:
    """Only for variables whose masked balance rows still show their means after adjustment."""
    if estimate.estimand not in ("att", "atc"):  # both arms' dropped rows together: their cells are unknown
        balance = [row for row in balance if not row.binary]
    shown = {(row.covariate, row.level) for row in balance if not row.suppressed and row.level != OTHER}
    return [row for row in estimate.dropped if (row.covariate, row.level) in shown]
