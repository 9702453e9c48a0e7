"""The viewer's copy holds what each field declares, and still tells the finding."""

import re
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, create_model

import propensa
from propensa.errors import Notice
from propensa.privacy import mask_result
from propensa.privacy.projection import declared
from propensa.result import Result
from propensa.result.disclosure import Kind
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa_service.report import render_report
from tests.privacy.results import LOGISTIC, OUTLIER, RARE, awkward_result, leaves

SEEDS = range(40)
COUNTS = re.compile(
    r"/((sample|effective_sample_size|used|unmatched|outside_support|levels/\d+)/(treated|control)|rows|sets|capped|(treated|control)/\d+)$"
)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in models_in(part)]


def undeclared(model):
    for name, kind in declared(model).items():
        inner = models_in(model.model_fields[name].annotation)
        if not kind and not inner:
            yield f"{model.__name__}.{name}"
        if kind is not Kind.NEVER:
            yield from (each for part in inner if part is not Notice for each in undeclared(part))


def test_every_field_of_a_result_declares_what_a_viewer_gets_of_it():
    assert list(undeclared(Result)) == []
    assert list(undeclared(create_model("Later", __base__=Result, deciles=(list[float], [])))) == ["Later.deciles"]


@cache
def with_marker(model):
    return create_model(model.__name__, __base__=model, marker=(str | None, None), markers=(list[float], []))


def planted(value, types):
    if isinstance(value, list):
        return [planted(item, types) for item in value]
    if not isinstance(value, BaseModel) or isinstance(value, propensa.Spec):
        return value
    types.add(type(value))
    parts = {name: planted(part, types) for name, part in value}
    return with_marker(type(value)).model_construct(**parts, marker="planted", markers=[0.424242])


@cache
def example(**more):
    methods = [{"type": "doubly_robust"}, {"type": "weighting"}, {"type": "matching", "caliper": 0.01}]
    spec = {"methods": methods, "subgroups": ["pell"], "explain": True}
    return propensa.analyze(
        example_table(), EXAMPLE_SPEC | spec | {"propensity": {"learners": ["logistic", "boosting"]}}
    )


def test_a_field_that_declares_nothing_is_withheld_from_every_part():
    types = set()
    full = planted(example(), types)
    assert len(types) >= 33 and "planted" in full.model_dump_json(serialize_as_any=True)
    shown = mask_result(full, 10).model_dump_json(serialize_as_any=True)
    assert "planted" not in shown and "0.424242" not in shown


@pytest.mark.parametrize("least", [5, 10, 25])
def test_counts_are_rounded_and_no_figure_extreme_or_rare_name_is_exact(least):
    for seed in SEEDS:
        full = awkward_result(seed)
        text = mask_result(full, least).model_dump_json()
        assert RARE not in text
        for path, value in leaves(Result.model_validate_json(text).model_dump()["outcomes"]):
            if COUNTS.search(path):
                assert value % least == 0, (seed, path)
            elif isinstance(value, float):
                assert float(f"{value:.7g}") == value and (abs(value - OUTLIER) > 100 or "ratio" in path), (
                    seed,
                    path,
                )
            assert not re.search("minimum$|maximum|common_support/|exceptions", path)


def estimates(result):
    for outcome in result.outcomes:
        for group in [outcome, *(level for subgroup in outcome.subgroups for level in subgroup.levels)]:
            for estimate in group.estimates:
                yield (outcome.column, getattr(group, "level", None), estimate.name), estimate


@pytest.mark.parametrize("least", [1, 10, 100])
def test_rounding_never_changes_a_verdict_a_sign_or_whether_an_interval_holds_zero(least):
    seen = 0
    for seed in SEEDS:
        exact = dict(estimates(awkward_result(seed)))
        for place, shown in estimates(mask_result(awkward_result(seed), least)):
            if shown.estimate is None:
                continue
            full, seen = exact[place], seen + 1
            assert shown.reliable == full.reliable and shown.estimate * full.estimate >= 0
            assert shown.interval.lower <= min(shown.estimate, full.estimate)
            assert shown.interval.upper >= max(shown.estimate, full.estimate)
            assert (shown.interval.lower <= 0 <= shown.interval.upper) == (full.p_value > 0.05)
            assert shown.p_value is None or (shown.p_value < 0.05) == (full.p_value < 0.05)
    assert seen > 30


def test_an_ordinary_result_is_told_to_within_half_a_standard_error():
    full = example()
    masked = mask_result(full, 10)
    assert [warning.code for warning in masked.warnings] == ["small_cells_masked"]
    for (_, shown), (_, whole) in zip(estimates(masked), estimates(full), strict=True):
        near = lambda value, errors=0.5, whole=whole: pytest.approx(value, abs=errors * whole.std_error)  # noqa: E731
        assert (shown.estimate, shown.interval.lower) == (near(whole.estimate), near(whole.interval.lower, 0.55))
        assert shown.means.control == near(whole.means.control, 1.2)
        assert shown.std_error == pytest.approx(whole.std_error, rel=0.06)
        assert shown.effect_size.improvement_index == pytest.approx(whole.effect_size.improvement_index, abs=2.5)
        assert shown.sensitivity.e_value == pytest.approx(whole.sensitivity.e_value, rel=0.12)
        assert shown.sensitivity.robustness_value == pytest.approx(whole.sensitivity.robustness_value, abs=0.03)
        for ours, theirs in zip(shown.balance, whole.balance, strict=True):
            assert ours.suppressed or ours.smd_after == pytest.approx(theirs.smd_after, abs=0.06)
    first = masked.outcomes[0]
    assert first.headline.estimate == first.estimates[0].estimate
    assert not any(row.suppressed for row in first.estimates[0].balance)
    assert sum(first.propensity.overlap.histogram.treated) == first.sample.treated
    assert f"about {first.sample.treated:,} students" in masked.summary


def test_masking_leaves_the_result_that_it_was_given_alone():
    before = awkward_result(1).model_dump_json()
    mask_result(awkward_result(1), 10)
    assert awkward_result(1).model_dump_json() == before


def test_a_report_is_drawn_whatever_is_withheld():
    for seed in SEEDS[:8]:
        page = render_report(awkward_result(seed), title=None, min_cell=10)
        assert RARE not in page and "None" not in page


def analysed(table, **spec):
    return propensa.analyze(table, EXAMPLE_SPEC | LOGISTIC | {"methods": [{"type": "weighting"}]} | spec, threads=1)


def test_a_level_with_a_small_arm_is_withheld_with_the_test_that_holds_it():
    table = example_table()
    table.loc[:54, "major"] = RARE
    full = analysed(table, subgroups=["major"])
    assert RARE in full.outcomes[0].subgroups[0].tests[0].levels
    subgroup = mask_result(full, 25).outcomes[0].subgroups[0]
    assert [(level.level, level.estimates) for level in subgroup.levels if level.suppressed] == [(RARE, [])]
    assert subgroup.tests[0].p_value is None


def test_an_outcome_with_a_small_arm_is_withheld():
    masked = mask_result(analysed(example_table().head(200)), 100)
    assert masked.outcomes[0].headline is None and "withheld" in masked.summary
    assert not any(isinstance(value, float) for _, value in leaves(masked.model_dump()["outcomes"]))


def test_a_students_several_rows_count_as_one():
    table = example_table()
    few = table[table.tutoring == "yes"].head(6).index.union(table[table.tutoring == "no"].head(60).index)
    terms = table.loc[few.repeat(8)].assign(gpa=table.gpa.dropna().to_numpy()[: 8 * 66])
    spec = {"covariates": ["age"], "outcomes": [{"column": "gpa"}]}
    assert mask_result(analysed(terms, **spec, id_column=None), 10).outcomes[0].headline
    assert not mask_result(analysed(terms, **spec, id_column="student_id"), 10).outcomes[0].headline


def test_one_student_with_many_rows_is_no_group():
    table = example_table().head(800)
    again = table.loc[[0] * 12].assign(major=RARE, gpa=table.gpa.head(12).to_numpy(), tutoring=["yes", "no"] * 6)
    full = analysed(pd.concat([table[1:], again]), id_column="student_id", explain=True, subgroups=["major"])
    assert RARE in full.model_dump_json() and RARE not in mask_result(full, 10).model_dump_json()


def test_a_levels_rare_events_are_counted_and_a_clear_effect_stays_off_zero():
    table = example_table().assign(retained=lambda table: np.where(table.index % 3 == 0, "no", "yes"))
    level = (table.campus == "North") & (table.tutoring == "yes")
    table.loc[level, "retained"] = ["no"] * 4 + ["yes"] * (level.sum() - 4)
    masked = mask_result(analysed(table, subgroups=["campus"]), 10).outcomes[1]
    shown = {level.level: level.estimates[0] for level in masked.subgroups[0].levels}
    assert [name for name, estimate in shown.items() if estimate.std_error is None] == ["North"]
    assert 0 < shown["North"].interval.lower < shown["North"].estimate
