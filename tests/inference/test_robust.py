"""Clustered errors against statsmodels and brute force."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from tests.support.studies import analysis, codes, figures, outcome, refusal, students

FRAME = students(900)
MODEL = "gpa ~ tutored + a + b + major"
# Whole sections are treated, so that nothing is compared within them.
SECTIONS = FRAME.sort_values("tutored", kind="stable", ignore_index=True)
WEIGHTING = [{"type": "weighting", "truncate": {"upper": 0.95}}]


def weighted(frame, **fields):
    found = analysis(frame, methods=WEIGHTING, **fields)
    return found.result.outcomes[0], frame.assign(w=found.rows["weight_weighting"].to_numpy())


def test_many_clusters_get_the_sandwich():
    found, frame = weighted(SECTIONS.assign(section=FRAME.index // 10), cluster="section")
    fit = smf.wls(MODEL, frame, weights=frame.w).fit(cov_type="cluster", cov_kwds={"groups": frame.section})
    assert figures(found) == pytest.approx([fit.params["tutored"], fit.bse["tutored"]])
    assert (found.estimates[0].error_method, found.sample.clusters) == ("cluster", 90)


def test_few_clusters_get_the_jackknife_and_a_t_interval():
    found, frame = weighted(SECTIONS.assign(section=FRAME.index % 6 + 6 * SECTIONS.tutored), cluster="section")
    (estimate,) = found.estimates
    rests = [frame[frame.section != section] for section in range(12)]
    shifts = np.array([smf.wls(MODEL, r, weights=r.w).fit().params["tutored"] for r in rests]) - estimate.estimate
    assert estimate.std_error == pytest.approx(np.sqrt(11 / 12 * shifts @ shifts))
    assert estimate.interval.upper - estimate.estimate == pytest.approx(stats.t.ppf(0.975, 11) * estimate.std_error)


def test_a_student_in_several_terms_is_one_cluster():
    frame = FRAME.assign(who=FRAME.index)
    once, thrice = (outcome(rows, id_column="who", methods=WEIGHTING) for rows in (frame, pd.concat([frame] * 3)))
    assert "clustered_by_student" in codes(thrice) - codes(once)
    assert thrice.estimates[0].std_error == pytest.approx(once.estimates[0].std_error, rel=0.05)


def test_an_arm_inside_one_cluster_is_refused():
    frame = FRAME.assign(section=np.where(FRAME.tutored, 0, FRAME.index % 9))
    assert refusal(frame, cluster="section").code == "too_few_clusters"
