"""The synthetic datasets, and the benchmark that reruns the paper's study."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit

import propensa
from propensa.simulation.example import EXAMPLE_FILE, EXAMPLE_SPEC, TRUE_EFFECT, TRUE_RETENTION_EFFECT, example_table
from propensa.simulation.students import generate_students, students_csv
from tests.learners.samples import ENSEMBLE, score_error
from tests.support.assignments import prepared

# Equations 18.9 to 18.15 and Table 18.1, written out.
MAIN = "-0.5 - 0.5*x1 - 1.2*x2 - 1.2*x3 - 0.72*x4 + 0.7*x5 + 0.4*x6 + 0.6*x7 + 0.2*x8"
LOG_ODDS = {
    "A": "-0.5 - 0.5*x1 + 1.2*x2 - x3 - 0.62*x4 - 0.7*x5 - 0.4*x6 + 0.6*x7 + 0.2*x8",
    "B": f"{MAIN} + 0.3*x3**2 - 0.4*x5**2 + 1.1*x7**2",
    "C": f"{MAIN} + 0.3*x3*x4 - 0.4*x4*x5 + 1.1*x5*x6 + 0.46*x6*x7",
    "D": f"{MAIN} + 0.1*x4 + 0.3*x3**2 - 0.4*x5**2 + 1.1*x7**2 - 0.2*x3*x4 + 0.42*x4*x5 - 0.8*x5*x6 + 0.9*x6*x7"
    " - x7*x8 + 0.32*x3*x8 - 0.45*x5*x7 + 0.36*x4*x8 - 0.47*x3*x5 + 0.35*x6*x8",
    "E": f"{MAIN} + 0.3*x4**2 - 0.4*x6**2 + 1.1*x8**0.5 - 0.2*x3*x4 + 0.42*x4*x5 - 0.8*x5*x6 + 0.9*x6*x7"
    " - x7*x8 - 0.32*x3*x8 - 0.45*x3*x5*x7 - 0.36*x4*x6*x8 + 0.47*x3*x4*x5 + 0.35*x6*x7*x8",
}
OUTCOME_TERMS = {
    1: "x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8",
    2: "x1 + x2 + I(x3**2) + I(x4**2) + np.log(x5) + np.sqrt(x6) + I(x7*x8) + I(x3*x7)",
}


def as_numbers(table):
    return table.assign(x2=table["x2"].map({"A": 0.2, "B": 0.4, "C": 0.6, "D": 0.8, "E": 1.0}))


@pytest.mark.parametrize("model", LOG_ODDS)
def test_assignment_follows_the_papers_formula(model):
    table = as_numbers(propensa.simulate(model, rows=50_000))
    np.testing.assert_allclose(logit(table["true_propensity"]), table.eval(LOG_ODDS[model]), atol=1e-9)
    assert 0.21 < table["treatment"].mean() < 0.27
    assert table["treatment"].mean() == pytest.approx(table["true_propensity"].mean(), abs=0.006)


@pytest.mark.parametrize("model", OUTCOME_TERMS)
def test_outcomes_follow_the_papers_formula(model):
    table = as_numbers(propensa.simulate("E", model, rows=100_000))
    fit = smf.ols(f"outcome ~ treatment + {OUTCOME_TERMS[model]}", table).fit()
    assert (abs(fit.params - [0.5, 1.5, 0.5, 0.3, 0.7, 0.6, 0.1, -1.2, -0.5, -1]) < 4 * fit.bse).all()
    assert fit.scale == pytest.approx(1, abs=0.02)
    assert (table["true_effect"] == 1.5).all()


def test_a_seed_names_one_dataset():
    assert propensa.simulate(seed=3).equals(propensa.simulate(seed=3))
    assert not propensa.simulate(seed=3).equals(propensa.simulate(seed=4))


@pytest.mark.parametrize(
    ("name", "value"),
    [("treatment_model", "F"), ("outcome_model", 3), ("rows", 0), ("rows", 10**9), ("rows", 2.5), ("seed", -1)],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(propensa.InputError, match=f"{name} must be"):
        propensa.simulate(**{name: value})


def test_the_ensemble_is_three_times_as_close_to_the_true_score_as_the_papers():
    errors = []
    for seed in range(40):
        table = propensa.simulate("ABCDE"[seed % 5], seed=seed)
        sample = prepared(table)
        errors.append(score_error(sample, table["true_propensity"].to_numpy()[sample.rows], ENSEMBLE))
    assert np.mean(errors) < 0.0055


def test_the_bundled_example_is_what_its_generator_writes():
    assert EXAMPLE_FILE.read_text(encoding="utf-8") == students_csv()


def test_the_examples_true_effects_are_true_and_hidden_by_self_selection():
    table = generate_students(100_000, seed=1)
    spec = EXAMPLE_SPEC | {"propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}]}
    outcomes = propensa.analyze(table, spec).outcomes
    for outcome, truth in zip(outcomes, (TRUE_EFFECT, TRUE_RETENTION_EFFECT), strict=True):
        assert outcome.headline.estimate == pytest.approx(truth, abs=0.012)
        assert outcome.unadjusted.estimate < 0


def test_on_the_example_two_matches_each_balance_only_with_a_caliper():
    matching = {"type": "matching", "ratio": 2}
    methods = [matching | {"name": "first", "caliper": None}, matching | {"name": "mended"}]
    spec = EXAMPLE_SPEC | {"propensity": {"model": "logistic"}, "methods": methods}
    first, mended = propensa.analyze(example_table(), spec).outcomes[0].estimates
    assert not first.reliable and mended.reliable
    assert mended.interval.lower < TRUE_EFFECT < mended.interval.upper
