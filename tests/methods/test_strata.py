import numpy as np
import pytest

from propensa.errors import InputError
from propensa.methods.coarsened_exact import coarsen_and_match
from propensa.methods.strata import crossed
from propensa.methods.subclassification import subclassify
from propensa.run import Run
from propensa.spec.methods import CoarsenedExact, Subclassification
from tests.methods.samples import sample_of, synthetic


def test_rows_that_differ_in_the_first_of_many_columns_stay_apart():
    columns = [np.array([0, 1, 0, 1])] + [np.array([0, 0, 255, 255])] * 40
    assert len(set(crossed(columns, 4))) == 4


@pytest.mark.parametrize("estimand", ["att", "atc", "ate"])
def test_subclasses_that_lack_an_arm_are_merged_so_that_no_row_is_lost(estimand):
    sample, score = synthetic(np.random.default_rng(0), 200, share=0.15)
    design = subclassify(sample, score, Subclassification(estimand=estimand, subclasses=80), Run())
    assert [warning.code for warning in design.warnings] == ["subclasses_merged"]
    assert np.all(design.weights > 0)
    assert np.all(np.diff(design.sets[np.argsort(score)]) >= 0)
    target = {"att": sample.treated, "atc": ~sample.treated, "ate": np.ones(200, bool)}[estimand]
    for arm in (sample.treated, ~sample.treated):
        spread = np.bincount(design.sets[arm], design.weights[arm]) / arm.sum()
        assert spread == pytest.approx(np.bincount(design.sets[target]) / target.sum())


def test_equal_scores_make_one_subclass():
    sample, _ = synthetic(np.random.default_rng(1), 50)
    design = subclassify(sample, np.full(50, 0.3), Subclassification(estimand="att"), Run())
    assert set(design.sets) == {0}
    assert design.weights == pytest.approx(1)


@pytest.mark.parametrize(
    ("form", "method"),
    [(subclassify, Subclassification(estimand="ate")), (coarsen_and_match, CoarsenedExact(estimand="att"))],
)
def test_arms_that_share_no_stratum_are_refused(form, method):
    sample = sample_of(np.r_[0:10, 90:100] * 1.0, np.arange(20) >= 10)
    with pytest.raises(InputError) as refusal:
        form(sample, np.linspace(0.1, 0.9, 20), method, Run())
    assert refusal.value.code == "no_matches"


@pytest.mark.parametrize("estimand", ["att", "atc", "ate"])
def test_coarsened_matching_balances_categories_jointly_and_never_bins_them(estimand):
    rng = np.random.default_rng(2)
    major, campus = rng.choice(list("abcdefg"), 400), rng.choice(list("xyz"), 400)
    sample = sample_of({"major": major, "campus": campus}, rng.random(400) < np.where(major == "b", 0.6, 0.15))
    design = coarsen_and_match(sample, np.full(400, 0.5), CoarsenedExact(estimand=estimand, bins=2), Run())
    cells = np.unique(np.char.add(major, campus), return_inverse=True)[1]
    treated, control = (np.bincount(cells, design.weights * arm) for arm in (sample.treated, ~sample.treated))
    assert treated / treated.sum() == pytest.approx(control / control.sum())
