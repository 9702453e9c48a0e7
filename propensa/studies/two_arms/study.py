"""One set of rows, with what all outcomes on them share: the sample, its scores, designs and balance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.diagnostics.balance import Balance
from propensa.diagnostics.outcome_checks import refuse_copies
from propensa.diagnostics.overlap import common_support, describe_overlap
from propensa.errors import InputError
from propensa.inference.clusters import cluster_covariance
from propensa.inference.joint import ARMS, JointEstimate, rubins_rules
from propensa.learners.propensity.fit import fit_scores
from propensa.methods.check import check_method
from propensa.methods.design import Design, MethodFit
from propensa.methods.outcome_models.task import Task, variance_of_difference
from propensa.methods.registry import DESIGNS, MODELS
from propensa.methods.regression import fit_regression
from propensa.methods.strata import crossed
from propensa.result import PropensityFit
from propensa.run import Run
from propensa.sample.arrays import Outcome, Sample
from propensa.sample.prepare import prepare
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.spec import Spec
from propensa.spec.methods import DesignMethod, Method
from propensa.studies.missing.selection import Selection


@dataclass(frozen=True)
class Scored:
    sample: Sample
    index: Ints  # into the roles, in the sample's order
    score: Floats


class Study:
    """`whole` is every row that was scored; `kept` is those that the methods get."""

    def __init__(self, roles: Roles, selection: Selection, spec: Spec, run: Run, weights: Floats | None = None) -> None:
        """`weights` are row weights, over all rows of `roles`."""
        self.roles, self.selection, self._run = roles, selection, run
        self.imputations: list[Study] = []  # the further ones
        self._stand_ins: dict[str, tuple[Floats | None, float]] = {}
        self._designs: dict[str | None, Design] = {}
        run.part(0, 0.05, "preparing").report(0)
        sample, index = prepare(roles, selection.index, run, weights)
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

    def stand_ins(self, estimand: str) -> tuple[Floats | None, float]:
        if estimand not in self._stand_ins:
            self._stand_ins[estimand] = self.selection.stand_in_weights(self.roles, estimand)
        return self._stand_ins[estimand]

    def fit(self, method: Method, column: OutcomeColumn, run: Run) -> MethodFit:
        """Pooled over the imputations, if there are several. All but the means are then the first's."""
        studies = [self, *self.imputations]
        runs = run.split([1] * len(studies))
        fits = [study._fit(method, column, part) for study, part in zip(studies, runs, strict=True)]
        return replace(fits[0], means=rubins_rules([fit.means for fit in fits], *ARMS)) if fits[1:] else fits[0]

    def _fit(self, method: Method, column: OutcomeColumn, run: Run) -> MethodFit:
        sample, score, estimand = self.kept.sample, self.kept.score, str(method.estimand)
        outcome = Outcome(column.column, column.y[self.kept.index], binary=column.event is not None)
        covariates, kind = len({term.covariate for term in sample.terms}), "binary" if outcome.binary else "continuous"
        check_method(method, len(sample), covariates, kind, weighted=sample.weights is not None)
        # These weights depend on the covariates alone, so they disturb no score, match or prediction.
        if (stand_ins := self.stand_ins(estimand)[0]) is not None:
            weights = sample.row_weights * stand_ins[self.kept.index]
            sample = replace(sample, weights=weights / weights.mean())
        if isinstance(method, DesignMethod):
            fit = fit_regression(sample, outcome, self._design(method, sample, run), estimand, method.adjustment)
        else:
            fit = MODELS[method.type](Task(sample, outcome, score, estimand), method, run)
        if not np.isfinite([*fit.means.values, *fit.means.covariance.ravel()]).all():
            raise FloatingPointError
        return replace(fit, means=_also_by_student(fit.means, sample))

    def _design(self, method: Method, sample: Sample, run: Run) -> Design:
        if method.name not in self._designs:
            build = DESIGNS[method.type]
            design = build(sample if method.serves_weights else self.kept.sample, self.kept.score, method, run)
            weights = design.weights if method.serves_weights else design.weights * sample.row_weights
            self._designs[method.name] = replace(design, weights=weights)
        return self._designs[method.name]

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


def _also_by_student(means: JointEstimate, sample: Sample) -> JointEstimate:
    """Two-way clustering, after Cameron, Gelbach and Miller: add what a student's rows in different clusters share."""
    if sample.students is None or sample.cluster is None or sample.cluster is sample.students:
        return means
    by_row = np.argsort(sample.rows)
    used = by_row[np.searchsorted(sample.rows, means.rows, sorter=by_row)]
    students = sample.students[used]
    both = crossed([students, sample.cluster[used]], len(used))
    shared = cluster_covariance(means.influence, students) - cluster_covariance(means.influence, both)
    return replace(means, covariance=means.covariance + shared) if variance_of_difference(shared) else means


def open_study(roles: Roles, selection: Selection, columns: Sequence[OutcomeColumn], spec: Spec, run: Run) -> Study:
    if spec.missing_covariates != "impute":
        return Study(roles, selection, spec, run)
    from propensa.studies.missing.imputation import imputed  # slow to import

    versions = list(imputed(roles, selection.index, columns, run))
    runs = run.split([1] * len(versions))
    study, *further = (Study(each, selection, spec, part) for each, part in zip(versions, runs, strict=True))
    study.imputations = further
    for each in (study, *further):
        each.roles = roles  # only the rows used are imputed, so a gap would tell who left
    return study
