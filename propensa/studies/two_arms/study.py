"""One set of rows, with what all outcomes on them share: the sample, its scores, designs and balance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.diagnostics.balance import Balance
from propensa.diagnostics.outcome_checks import refuse_copies
from propensa.diagnostics.overlap import common_support, describe_overlap
from propensa.errors import InputError
from propensa.learners.propensity.fit import fit_scores
from propensa.methods.check import check_method
from propensa.methods.design import Design, MethodFit
from propensa.methods.outcome_models.task import Task
from propensa.methods.registry import DESIGNS, MODELS
from propensa.methods.regression import fit_regression
from propensa.result import PropensityFit
from propensa.run import Run
from propensa.sample.arrays import Outcome, Sample
from propensa.sample.prepare import prepare
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec import Spec
from propensa.spec.methods import DesignMethod, Method


@dataclass(frozen=True)
class Scored:
    sample: Sample
    index: Ints  # into the roles, in the sample's order
    score: Floats


class Study:
    """`whole` is every row that was scored; `kept` is those that the methods get."""

    def __init__(self, roles: Roles, index: Ints, spec: Spec, run: Run, weights: Floats | None = None) -> None:
        """`weights` are row weights, over all rows of `roles`."""
        self._run = run
        self._designs: dict[str | None, Design] = {}
        run.part(0, 0.05, "preparing").report(0)
        sample, index = prepare(roles, index, run, weights)
        scoring = run.part(0.05, 1, "scoring")
        scoring.report(0)
        scores = fit_scores(sample, spec.propensity, scoring)
        overlap = describe_overlap(scores.values, sample.treated)
        self.propensity: PropensityFit = scores.fit.model_copy(update={"overlap": overlap})
        self.whole = self.kept = Scored(sample, index, scores.values)
        self._positions: Ints | None = None  # of the kept rows among the whole
        if spec.common_support:
            self._restrict(roles, weights)

    def _restrict(self, roles: Roles, weights: Floats | None) -> None:
        whole = self.whole
        _, _, inside = common_support(whole.score, whole.sample.treated)
        if not inside.any():
            raise InputError("no_overlap", "The arms' scores share no range, so no two rows are comparable.")
        if not inside.all():
            sample, index = prepare(roles, np.sort(whole.index[inside]), self._run, weights)
            by_index = np.argsort(whole.index)
            self._positions = by_index[np.searchsorted(whole.index, index, sorter=by_index)]
            self.kept = Scored(sample, index, whole.score[self._positions])

    @cached_property
    def balance(self) -> Balance:
        return Balance(self.whole.sample, self._run)

    def fit(self, method: Method, outcome: Outcome, run: Run) -> MethodFit:
        sample, score, estimand = self.kept.sample, self.kept.score, str(method.estimand)
        covariates, kind = len({term.covariate for term in sample.terms}), "binary" if outcome.binary else "continuous"
        check_method(method, len(sample), covariates, kind, weighted=sample.weights is not None)
        if isinstance(method, DesignMethod):
            if method.name not in self._designs:
                self._designs[method.name] = DESIGNS[method.type](sample, score, method, run)
            fit = fit_regression(sample, outcome, self._designs[method.name], estimand, method.adjustment)
        else:
            fit = MODELS[method.type](Task(sample, outcome, score, estimand), method, run)
        if not np.isfinite([*fit.means.values, *fit.means.covariance.ravel()]).all():
            raise FloatingPointError
        return fit

    def outcome(self, column: OutcomeColumn) -> Outcome:
        y = column.y[self.kept.index]
        if np.ptp(y) == 0:
            message = f"'{column.column}' is the same in all these rows, so there is no effect to find."
            raise InputError("constant_outcome", message, columns=[column.column])
        treated = self.kept.sample.treated
        if np.ptp(y[treated]) == 0 and np.ptp(y[~treated]) == 0:
            message = f"'{column.column}' is the same within each arm, so it only repeats the treatment."
            raise InputError("constant_outcome", message, columns=[column.column])
        outcome = Outcome(column.column, y, binary=column.event is not None)
        refuse_copies(self.kept.sample, outcome)
        return outcome

    def over_whole(self, weights: Floats) -> Floats:
        """The kept rows' weights, with 0 for the others."""
        if self._positions is None:
            return weights
        return np.bincount(self._positions, weights, len(self.whole.sample)).astype(float)
