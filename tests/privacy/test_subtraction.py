"""Subtractions that give one student back from an analyst's answers, tried on a viewer's."""

import numpy as np
import pytest

import propensa
from propensa.privacy import mask_result
from tests.privacy.results import LOGISTIC
from tests.support.studies import students

SPEC = LOGISTIC | {
    "treatment": {"column": "tutored"},
    "outcomes": [{"column": "gpa"}],
    "covariates": ["a", "b"],
    "methods": [{"type": "weighting"}],
}


def both_copies(table, **spec):
    full = propensa.analyze(table, SPEC | spec, threads=1)
    return {"analyst": full, "viewer": mask_result(full, 10)}


def treated_means(result):
    outcome = result.outcomes[0]
    return np.array(
        [outcome.unadjusted.means.treated, *(row.mean_treated_before for row in outcome.estimates[0].balance)]
    )


@pytest.mark.parametrize("rows", [80, 400, 2000])
def test_two_answers_that_differ_by_one_student_tell_no_more_than_the_groups_mean(rows):
    errors = {"analyst": [], "viewer": [], "viewer who knows the size": [], "guess": []}
    for seed in range(25):
        table = students(rows, seed)
        student = table.index[table.tutored == 1][0]
        truth, size = table.loc[student, ["gpa", "a", "b"]].to_numpy(float), table.tutored.sum()
        whole, less = both_copies(table), both_copies(table.assign(gpa=table.gpa.drop(student)))
        for who in whole:
            totals = [each[who].outcomes[0].sample.treated * treated_means(each[who]) for each in (whole, less)]
            errors[who].append(totals[0] - totals[1] - truth)
        means = treated_means(whole["viewer"]), treated_means(less["viewer"])
        errors["viewer who knows the size"].append(size * means[0] - (size - 1) * means[1] - truth)
        errors["guess"].append(means[0] - truth)
    error = {who: np.sqrt(np.mean(np.square(each))) for who, each in errors.items()}
    assert error["analyst"] < 1e-9
    assert min(error["viewer"], error["viewer who knows the size"]) >= error["guess"]


def rest_of_the_rates(groups):
    first, second = (group.estimates[0] if group and group.estimates else None for group in groups)
    return 1 - first.means.treated - second.means.treated if first and second and first.means and second.means else 0


def test_two_events_rates_do_not_give_the_one_student_who_had_neither():
    found = {"analyst": 0, "viewer": 0}
    for seed in range(12):
        table = students(900, seed).assign(status=lambda table: np.where(table.passed, "Retained", "Dropout"))
        student = table.index[table.tutored == 1][0]
        table.loc[student, "status"] = "Expelled"
        events = [{"column": "status", "event": event} for event in ("Retained", "Dropout")]
        for who, result in both_copies(table, outcomes=events, subgroups=["major"]).items():
            assert all(outcome.headline for outcome in result.outcomes)
            levels = [
                {level.level: level for group in each.subgroups for level in group.levels} for each in result.outcomes
            ]
            own = [each.get(table.major[student]) for each in levels]
            effects = sum(level.estimates[0].estimate for level in own) if all(own) else 0
            found[who] += max(rest_of_the_rates(result.outcomes), rest_of_the_rates(own), abs(effects)) > 1e-9
    assert found == {"analyst": 12, "viewer": 0}


def test_a_rare_events_count_is_in_no_fit_rate_or_error():
    shown = {}
    for events in (2, 3, 4):
        table = students(1000).assign(expelled=0)
        table.loc[table.index[table.tutored == 1][:events], "expelled"] = 1
        methods = [{"type": "outcome_model", "learner": "ols"}, {"type": "weighting", "adjustment": "none"}]
        copies = both_copies(table, outcomes=[{"column": "expelled"}], methods=methods, explain=True)
        fit = copies["analyst"].outcomes[0].estimates[0].model
        assert 1000 * fit.rmse**2 / (1 - fit.r_squared) == pytest.approx(events, abs=0.1)
        shown[events] = copies["viewer"].outcomes[0].model_dump(exclude={"estimates": {"__all__": {"interval"}}})
        assert shown[events]["headline"]["interval"]["upper"] * table.tutored.sum() >= 5
        shown[events]["headline"] = None
    assert shown[2] == shown[3] == shown[4]


def test_the_one_student_whom_matching_left_out_is_not_the_mean_before_less_the_mean_after():
    errors = {"analyst": [], "viewer": [], "guess": []}
    for seed in range(25):
        table = students(600, seed, intercept=-2, selection=0.2).assign(campus="North")
        student = table.index[table.tutored == 1][0]
        table.loc[student, "campus"] = "Abroad"
        methods = [{"type": "matching", "caliper": None, "exact": ["campus"]}]
        size = table.tutored.sum()
        for who, result in both_copies(table, methods=methods).items():
            estimate = result.outcomes[0].estimates[0]
            row = estimate.balance[0]
            errors[who].append(size * row.mean_treated_before - (size - 1) * row.mean_treated_after - table.a[student])
        errors["guess"].append(row.mean_treated_before - table.a[student])
        assert estimate.dropped == [] and estimate.unmatched.treated is None
    error = {who: np.sqrt(np.mean(np.square(each))) for who, each in errors.items()}
    assert error["analyst"] < 1e-9 and error["viewer"] >= error["guess"] - 1e-9


def test_an_answer_without_one_student_seldom_shows_whether_they_had_a_rare_event():
    moved = {True: [], False: []}
    for seed in range(20):
        table = students(1500, seed).assign(event=lambda table: (table.index % 4 == 0) * (1 - table.tutored))
        treated = table.index[table.tutored == 1]
        table.loc[treated[: 12 + seed], "event"] = 1
        whole = both_copies(table, outcomes=[{"column": "event"}])["viewer"].outcomes[0].unadjusted
        assert whole.risk_ratio is None
        for had_it, student in ((True, treated[0]), (False, treated[-1])):
            less = both_copies(table.drop(student), outcomes=[{"column": "event"}])["viewer"].outcomes[0].unadjusted
            moved[had_it].append(less != whole)
    assert np.mean(moved[True]) - np.mean(moved[False]) < 0.4


def test_one_far_out_value_is_not_the_sd_times_the_root_of_the_size():
    table = students(2000).assign(income=lambda table: 50 + 10 * np.sin(table.index))
    table.loc[table.index[table.tutored == 1][0], "income"] = 7e6
    rows = {
        who: each.outcomes[0].estimates[0].balance[-1]
        for who, each in both_copies(table, covariates=["a", "income"]).items()
    }
    assert rows["analyst"].sd_treated_before * table.tutored.sum() ** 0.5 == pytest.approx(7e6, rel=0.01)
    assert rows["viewer"].suppressed and rows["viewer"].sd_treated_before is None
