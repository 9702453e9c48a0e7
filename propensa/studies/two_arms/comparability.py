"""How comparable a method left the arms, and which rows its estimate describes."""

import numpy as np

from propensa.arrays import Bools, Ints
from propensa.diagnostics.balance import DENOMINATORS
from propensa.diagnostics.distributions import distribution, histogram
from propensa.diagnostics.effect_sizes import study_verdict
from propensa.diagnostics.overlap import arm_counts, extreme_share, safe_scores
from propensa.diagnostics.verdict import Support, judge
from propensa.inference.clusters import clusters_in_smaller_arm
from propensa.inference.weights import effective_size
from propensa.methods.design import Design
from propensa.methods.weighting import target_rows
from propensa.result import ArmFigures, Estimate, MatchSummary, WeightSummary
from propensa.studies.two_arms.study import Study


def describe_design(estimate: Estimate, study: Study, design: Design, groups: list[Ints] | None) -> None:
    treated, weights = study.kept.sample.treated, design.weights
    arms = [weights[(weights > 0) & arm] for arm in (treated, ~treated)]
    sizes, shares = [effective_size(arm) for arm in arms], [arm.max() / arm.sum() for arm in arms]
    estimate.unmatched = arm_counts(treated, weights == 0)
    estimate.effective_sample_size = ArmFigures(treated=sizes[0], control=sizes[1])
    estimate.weights = WeightSummary(
        treated=distribution(arms[0]),
        control=distribution(arms[1]),
        largest_share=ArmFigures(treated=shares[0], control=shares[1]),
        capped=design.capped,
    )
    if design.sets is not None:
        estimate.matching = MatchSummary(
            sets=int(np.count_nonzero(np.bincount(design.sets[design.sets >= 0]))),
            caliper_width=design.caliper_width,
            total_distance=design.total_distance,
        )
    estimate.score_histogram = histogram(study.kept.score, treated, weights, limits=(0, 1))
    estimate.smd_denominator = DENOMINATORS[estimate.estimand]
    estimate.balance = study.balance.table(study.over_whole(weights), estimate.estimand, groups)
    estimate.baseline_equivalence = study_verdict(estimate.balance, adjusted=estimate.adjustment != "none")


def judge_population(estimate: Estimate, study: Study, used: Bools, design: Design | None) -> None:
    target = target_rows(study.whole.sample.treated, estimate.estimand)
    dropped = target & (study.over_whole(used.astype(float)) == 0)
    kept_target = target_rows(study.kept.sample.treated, estimate.estimand)
    if dropped.any():
        estimate.population = "common_support" if used[kept_target].all() else "matched"
        estimate.dropped = study.balance.kept_and_dropped(target & ~dropped, dropped)
    sample = study.kept.sample
    # With no weights to favour the rows that overlap, a model for `ato` leans on all rows.
    leaned_on = "ate" if estimate.estimand == "ato" and not design else estimate.estimand
    limits = safe_scores(leaned_on, sample.treated.mean())
    weights, arms = design.weights if design else sample.row_weights, (sample.treated, ~sample.treated)
    students = np.arange(len(sample)) if sample.students is None else sample.students
    sizes = [effective_size(np.bincount(students, weights * arm).astype(float)) for arm in arms]
    support = Support(
        sizes=(sizes[0], sizes[1]),
        clusters=None
        if sample.cluster is None
        else clusters_in_smaller_arm(sample.cluster[used], sample.treated[used]),
        dropped=int(dropped.sum()),
        targets=int(target.sum()),
        safe_scores=limits,
        extreme_share=extreme_share(study.kept.score[kept_target], limits),
        unrepresented=study.stand_ins(estimate.estimand)[1],
    )
    judge(estimate, support)
