"""The balance table, by cobalt's conventions."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.diagnostics.effect_sizes import baseline_effect_size, baseline_verdict
from propensa.diagnostics.overlap import arm_counts
from propensa.diagnostics.rare_values import described_groups, fewest_exceptions, has_dominant_row
from propensa.result import BalanceRow, KeptAndDropped
from propensa.run import Run
from propensa.sample.arrays import PRESENT, Covariate, Sample
from propensa.sample.covariates import is_two_valued

DENOMINATORS = {"att": "treated", "atc": "control", "ate": "pooled", "ato": "weighted"}


@dataclass(frozen=True)
class Groups:
    """Weights of several groups of rows, each summing to 1: groups x rows."""

    weights: Floats
    spare: Floats  # 1 - sum(w^2): what n - 1 is to n

    @classmethod
    def of(cls, *weights: Floats) -> "Groups":
        shares = np.array(weights, dtype=float)
        with np.errstate(invalid="ignore"):  # a group in which nobody has the value
            shares /= shares.sum(axis=1, keepdims=True)
        return cls(shares, 1 - np.einsum("ij,ij->i", shares, shares))


class Variable:
    """A covariate as its rows of the table: one for a number, one a level for a category."""

    def __init__(self, covariate: Covariate, treated: Bools) -> None:
        self.name, self.values, self.gaps = covariate.name, covariate.values, covariate.gaps
        self.levels: tuple[str | None, ...] = covariate.levels or (None,)
        self.categorical = covariate.levels is not None
        self.binary = self.categorical or is_two_valued(self.values, 0, 1)
        if not self.binary:
            self.dominated = has_dominant_row(self.values, treated)
            self.order = np.argsort(self.values).astype(np.int32)
            steps = np.diff(self.values[self.order]) != 0
            self.steps = slice(None) if steps.all() else np.append(steps, True)

    def observed(self, groups: Groups) -> Groups:
        """Filled values would make the arms look more alike than they are."""
        return groups if self.gaps is None else Groups.of(*groups.weights * ~self.gaps)

    def moments(self, groups: Groups) -> tuple[Floats, Floats]:
        """Means and variances: groups x levels."""
        if self.categorical:
            codes = self.values.astype(np.int64)
            means = np.array([np.bincount(codes, weights, len(self.levels)) for weights in groups.weights], float)
        else:
            means = (groups.weights @ self.values)[:, None]
        if self.binary:
            means = np.where(means > 1 - 1e-12, 1.0, means)
            return means, means * (1 - means)
        center = means.mean()
        squares = groups.weights @ np.square(self.values - center)
        spread = squares - (means[:, 0] - center) ** 2
        spread = np.where(spread > 1e-12 * squares, spread, 0)
        return means, (spread / np.where(groups.spare > 1e-12, groups.spare, np.nan))[:, None]

    def ks(self, means: Floats, signed: Floats) -> Floats:
        """`signed` is the treated arm's weights minus the control arm's."""
        if self.binary:
            return np.abs(means[0] - means[1])
        gaps = np.cumsum(signed.take(self.order))[self.steps]
        return np.array([max(gaps.max(), -gaps.min())])

    def shown(self) -> list[tuple[int, str | None]]:
        return [(i, level) for i, level in enumerate(self.levels) if level != PRESENT]


class Balance:
    """Holds what every method's table shares: the sorted covariates and the figures before adjustment."""

    def __init__(self, sample: Sample, run: Run) -> None:
        self.treated, self.run = sample.treated, run if len(sample) > 20_000 else Run()
        self.variables = self.run.map(lambda covariate: Variable(covariate, sample.treated), sample.covariates)
        self.row_weights = sample.row_weights
        self.before = self._measure(Groups.of(self.row_weights * self.treated, self.row_weights * ~self.treated))

    def _measure(self, groups: Groups) -> list[tuple[Floats, Floats, Floats]]:
        signed = groups.weights[0] - groups.weights[1]

        def measure(variable: Variable) -> tuple[Floats, Floats, Floats]:
            own = variable.observed(groups)
            means, variances = variable.moments(own)
            return means, variances, variable.ks(means, signed if own is groups else own.weights[0] - own.weights[1])

        return self.run.map(measure, self.variables)

    def table(self, weights: Floats, estimand: str, groups: list[Ints] | None = None) -> list[BalanceRow]:
        """Pass `described_groups` if they are known."""
        arms = [weights * self.treated, weights * ~self.treated]
        used = [int(np.count_nonzero(arm)) for arm in arms]
        after = self._measure(Groups.of(*arms, *([weights] if estimand == "ato" else [])))
        groups = groups or described_groups(self.treated, weights > 0)
        rows = []
        for variable, *stages in zip(self.variables, self.before, after, strict=True):
            (_, raw, _), (means, variances, _) = stages
            pooled = np.sqrt(raw.mean(axis=0))
            scale = np.sqrt({"att": raw[0], "atc": raw[1], "ato": variances[-1]}.get(estimand, pooled**2))
            scale = np.where(scale > 0, scale, pooled)  # a level that the target arm lacks
            figures = _figures("before", stages[0], scale, pooled, variable.binary)
            figures |= _figures("after", stages[1], scale, pooled, variable.binary)
            gaps = {} if variable.gaps is None else dict(arm_counts(self.treated, variable.gaps))
            for i, level in variable.shown():
                size = baseline_effect_size(means[:2, i], variances[:2, i], used, variable.binary)
                rows.append(
                    BalanceRow(
                        covariate=variable.name,
                        level=level,
                        binary=variable.binary,
                        gaps_treated=gaps.get("treated"),
                        gaps_control=gaps.get("control"),
                        effect_size_after=size,
                        baseline_equivalence=baseline_verdict(size),
                        exceptions=None
                        if variable.binary
                        else 1
                        if variable.dominated
                        else fewest_exceptions(variable.values, groups),
                        **{name: values[i] for name, values in figures.items()},
                    )
                )
        return rows

    def kept_and_dropped(self, kept: Bools, dropped: Bools) -> list[KeptAndDropped]:
        groups = Groups.of(*self.row_weights * [kept, dropped, kept | dropped])
        rows = []
        for variable in self.variables:
            means, variances = variable.moments(variable.observed(groups))
            smd = (means[0] - means[1]) / np.sqrt(np.where(variances[2] > 0, variances[2], np.inf))
            rows += [
                KeptAndDropped(
                    covariate=variable.name,
                    level=level,
                    binary=variable.binary,
                    mean_kept=means[0, i],
                    mean_dropped=means[1, i],
                    smd=smd[i],
                )
                for i, level in variable.shown()
            ]
        return rows


def _figures(
    stage: str, measured: tuple[Floats, Floats, Floats], scale: Floats, pooled: Floats, binary: bool
) -> dict[str, Floats]:
    means, variances, ks = measured
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = {
            "mean_treated": means[0],
            "mean_control": means[1],
            "sd_treated": np.sqrt(variances[0]),
            "sd_control": np.sqrt(variances[1]),
            "smd": (means[0] - means[1]) / scale,
            "smd_pooled": (means[0] - means[1]) / pooled,
            "ks": ks,
        }
        if not binary:
            figures["variance_ratio"] = variances[0] / variances[1]
    return {f"{name}_{stage}": values for name, values in figures.items()}
