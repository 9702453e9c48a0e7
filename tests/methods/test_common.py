"""What must hold for every registered method."""

from functools import cache
from typing import get_args

import numpy as np
import pytest
from pydantic import TypeAdapter

from propensa import InputError
from propensa.inference.clusters import cluster_covariance
from propensa.methods.check import check_methods
from propensa.methods.outcome_models.learners import LEARNERS
from propensa.methods.registry import DESIGNS, MODELS
from propensa.spec.methods import Estimand, Method, Weighting
from tests.methods.studies import TRUE_SCORE, ask, model, output_of, spec_of, study, truth

METHODS = {kind: {"type": kind} for kind in DESIGNS | MODELS if kind != "outcome_model"}
METHODS |= {learner: model(learner) for learner in LEARNERS}
# So that each serves all target rows, and allows for an uneven effect.
METHODS["matching"] |= {"replace": True}
METHODS["coarsened_exact"] |= {"bins": 3}
METHODS["ols"] |= {"per_arm": True}
DECLARED = {name: TypeAdapter(Method).validate_python(method) for name, method in METHODS.items()}
SERVED = [(name, estimand) for name in METHODS for estimand in DECLARED[name].estimands]
REFUSED = [(name, estimand) for name in METHODS for estimand in get_args(Estimand) if (name, estimand) not in SERVED]
WEIGHTED = [name for name in METHODS if DECLARED[name].serves_weights]
SAMPLED = ("doubly_robust", "aipw", "bart", "mlp")  # a last digit turns these into other draws

TABLE = study(1000)
every_method = pytest.mark.parametrize("name", METHODS)


@cache
def usual(name, estimand):
    return output_of(TABLE, METHODS[name], estimand=estimand)


def figures(estimate):
    return estimate.estimate, estimate.std_error


def test_every_method_of_the_spec_is_registered_once():
    types = [kind().type for kind in get_args(get_args(Method)[0])]
    assert sorted(types) == sorted([*DESIGNS, *MODELS])


@pytest.mark.parametrize(("name", "estimand"), SERVED)
def test_a_declared_estimand_is_found_within_error(name, estimand):
    found, used = usual(name, estimand).estimate, TABLE.iloc[usual(name, estimand).means.rows]
    # The effect on the treated and that on the controls are 0.7 apart.
    assert abs(found.estimate - truth(used, estimand)) < 3 * found.std_error < 0.3


@every_method
def test_a_risk_difference_is_found_within_error(name):
    table = study(binary=True)
    found, _ = ask(table, METHODS[name])
    assert abs(found.estimate - truth(table, "att")) < 3 * found.std_error < 0.2
    assert found.risk_ratio.estimate > 1


@pytest.mark.parametrize(("name", "estimand"), REFUSED)
def test_any_other_estimand_is_refused_at_submission(name, estimand):
    with pytest.raises(InputError) as refusal:
        check_methods(spec_of(METHODS[name], estimand=estimand), rows=None)
    assert (refusal.value.code, refusal.value.pointer) == ("unsupported_estimand", "/methods/0/estimand")


def test_an_outcome_kind_that_is_not_declared_is_refused(monkeypatch):
    monkeypatch.setattr(Weighting, "outcome_kinds", ("continuous",))
    with pytest.raises(InputError, match="not binary"):
        check_methods(spec_of({"type": "weighting"}, outcomes=[{"column": "y", "event": 1}]), rows=None)
    assert output_of(study(binary=True), {"type": "weighting"}).estimate.error.code == "unsupported_method"


@every_method
def test_row_order_and_threads_change_nothing(name):
    assert output_of(TABLE[::-1], METHODS[name], threads=3).estimate == usual(name, "att").estimate


@every_method
def test_an_affine_change_of_the_outcome_carries_over(name):
    plain = usual(name, "att").estimate
    changed = output_of(TABLE.assign(y=1e6 - 1e3 * TABLE.y), METHODS[name]).estimate
    slack = 0.4 if name in SAMPLED else 1e-6
    assert changed.estimate / -1e3 == pytest.approx(plain.estimate, abs=slack * plain.std_error)
    assert changed.std_error / 1e3 == pytest.approx(plain.std_error, rel=slack / 2)


@every_method
def test_influence_values_account_for_the_error_and_follow_each_rows_noise(name):
    output = usual(name, "att")
    effect = output.means.contrast("treated", "control")
    assert (*effect.values, *effect.std_errors) == pytest.approx(figures(output.estimate))
    from_a_sampler = output.means.error_method in ("posterior", "posterior_and_residuals", "bootstrap")
    assert np.linalg.norm(effect.influence) == pytest.approx(effect.std_errors[0], rel=0.3 if from_a_sampler else 1e-9)
    rows = TABLE.iloc[effect.rows]
    noise = rows.y - rows.a - rows.b / 2 - rows.effect * rows.t
    assert np.corrcoef(effect.influence[:, 0], np.where(rows.t, noise, -noise))[0, 1] > 0.3


@every_method
def test_errors_allow_for_whole_sections_being_treated(name):
    rng = np.random.default_rng(3)
    table = study().assign(section=np.arange(600) % 30)
    table["t"] = table.section < 15
    luck = rng.normal(size=30)[table.section] + rng.normal(size=600)
    table["y"] = table.a + luck
    sections = luck.reshape(20, 30).mean(axis=0)
    expected = np.sqrt((sections[:15].var(ddof=1) + sections[15:].var(ddof=1)) / 15)
    effect = output_of(table, METHODS[name], cluster="section").means.contrast("treated", "control")
    summed = cluster_covariance(effect.influence, table.section.to_numpy()[effect.rows])
    assert [*effect.std_errors, summed.item() ** 0.5] == pytest.approx([expected] * 2, rel=0.25)
    assert effect.degrees_of_freedom == 29


@pytest.mark.parametrize("name", sorted(set(METHODS) - set(WEIGHTED)))
def test_row_weights_are_refused_unless_declared(name):
    assert output_of(TABLE, METHODS[name], weights=TABLE.score).estimate.error.code == "unsupported_method"


@pytest.mark.parametrize("estimand", ["att", "ate"])
@pytest.mark.parametrize("name", WEIGHTED)
def test_whole_number_weights_at_any_scale_give_the_estimate_and_balance_of_repeated_rows(name, estimand):
    table, fields = study(400), {"estimand": estimand, "propensity": TRUE_SCORE}
    counts = np.where(table.a > 0.5, 4, 1)
    weighted, rescaled = (output_of(table, METHODS[name], counts * by, **fields).estimate for by in (1, 0.037))
    repeated = output_of(
        table.loc[table.index.repeat(counts)].assign(id=range(counts.sum())), METHODS[name], id_column="id", **fields
    ).estimate
    assert figures(rescaled) == pytest.approx(figures(weighted))
    # Trees take a repeated row for more evidence, so they only come near.
    slack = 2 * weighted.std_error if name in SAMPLED else 1e-8
    assert weighted.estimate == pytest.approx(repeated.estimate, abs=slack)
    expected = truth(table.loc[table.index.repeat(counts)], estimand)
    assert weighted.estimate == pytest.approx(expected, abs=0.2)
    assert expected > truth(table, estimand) + 0.5
    for ours, theirs in zip(weighted.balance, repeated.balance, strict=True):
        for field in ("mean_treated_before", "mean_control_before", "mean_treated_after", "mean_control_after"):
            assert getattr(ours, field) == pytest.approx(getattr(theirs, field), abs=1e-8), field


@pytest.mark.parametrize("name", WEIGHTED)
def test_rows_of_next_to_no_weight_add_no_precision(name):
    counted = TABLE.index < 250
    weighted = output_of(TABLE, METHODS[name], np.where(counted, 1, 1e-6), propensity=TRUE_SCORE).estimate
    alone = output_of(TABLE[counted], METHODS[name], propensity=TRUE_SCORE).estimate
    assert weighted.std_error == pytest.approx(alone.std_error, rel=0.3)  # unweighted, it would be half
