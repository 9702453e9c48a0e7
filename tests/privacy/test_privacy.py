import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

import propensa
from propensa.errors import Notice
from propensa.privacy import mask_notice, mask_profile, mask_result, mask_spec
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa.table.describe import profile_table
from propensa.table.frame import from_frame
from propensa_service.report import render_report
from tests.privacy.audit import extremes, numbers, small_counts

RARE = "Heraldry"  # a major of three students
OUTLIER = 987.654
SEEDS = range(60)
LOGISTIC = {"propensity": {"model": "logistic"}}


def awkward_table(rng):
    """Groups of every size around the limit: rare levels, gaps, rare events and small arms."""
    rows = int(rng.choice([60, 150, 400, 1200]))

    def some(values, counts=(0, 0, 3, 8, 14, 45)):
        return pd.Series(values).mask(rng.permutation(rows) < min(rng.choice(counts), rows // 4))

    ability = rng.normal(size=rows)
    treated = rng.random(rows) < 1 / (1 + np.exp(rng.choice([0, 1, 2]) + rng.choice([0.2, 1]) * ability))
    major = rng.choice(list("ABCDE"), rows, p=rng.dirichlet(np.full(5, 1.5))).astype(object)
    major[:3] = RARE
    return pd.DataFrame(
        {
            "tutoring": some(np.where(treated, "yes", "no")),
            "ability": ability,
            "income": some(np.append(OUTLIER, rng.normal(50, 10, rows - 1))),
            "veteran": (rng.random(rows) < rng.choice([0.03, 0.1, 0.5])).astype(int),
            "major": major,
            "campus": some(rng.choice(["North", "South", "East"], rows, p=rng.dirichlet(np.full(3, 2)))),
            "gpa": some(ability + 0.3 * treated + rng.normal(size=rows)),
            "dropout": some((rng.random(rows) < rng.choice([0.04, 0.3])).astype(int)),
        }
    )


@cache
def awkward_result(seed):
    rng = np.random.default_rng(seed)
    methods = [
        {"type": "matching", "caliper": float(rng.choice([0.03, 0.2]))},
        {"type": "matching", "name": "again", "caliper": 0.1, "replace": bool(seed % 2), "adjustment": "none"},
        {"type": "weighting", "estimand": str(rng.choice(["att", "ate", "atc", "ato"]))},
        {"type": "outcome_model", "learner": "ols"},
    ]
    spec = {
        "treatment": {"column": "tutoring"},
        "outcomes": [{"column": str(name)} for name in rng.permutation(["gpa", "dropout"])],
        "covariates": ["ability", "income", "veteran", "major", "campus"],
        "methods": list(rng.permutation(methods)),
        "subgroups": [str(rng.choice(["major", "campus"]))],
        "common_support": bool(rng.random() < 0.25),
        "explain": True,
    }
    try:
        return propensa.analyze(awkward_table(rng), spec | LOGISTIC, threads=1)
    except propensa.InputError:
        return awkward_result(seed + 1000)


@pytest.mark.parametrize("least", [5, 10, 25])
def test_no_small_count_can_be_read_or_worked_out(least):
    for seed in SEEDS:
        masked = mask_result(awkward_result(seed), least)
        document = masked.model_dump()
        assert (seed, small_counts(document, least), extremes(document)) == (seed, set(), [])
        assert RARE not in masked.model_dump_json()
        assert not any(abs(number - OUTLIER) < 1 for number in numbers(document))


def test_the_audit_finds_every_kind_of_small_count_in_unmasked_results():
    found = set().union(*(small_counts(awkward_result(seed).model_dump(), 10) for seed in SEEDS))
    assert found >= {"bin", "rows", "level", "level used", "level dropped", "not used", "events", "between outcomes"}
    assert extremes(awkward_result(0).model_dump())


def test_masking_leaves_the_result_that_it_was_given_alone():
    before = awkward_result(1).model_dump_json()
    mask_result(awkward_result(1), 10)
    assert awkward_result(1).model_dump_json() == before


def test_a_report_is_drawn_whatever_is_masked():
    for seed in SEEDS[:8]:
        page = render_report(awkward_result(seed), title=None, min_cell=10)
        assert RARE not in page and "None" not in page


@cache
def analysed(rows=3000, **changes):
    table = example_table().head(rows)
    table.loc[: changes.get("rare", 0) - 1, "major"] = RARE
    spec = {"methods": [{"type": "weighting"}, {"type": "matching"}], "subgroups": ["major"]}
    return propensa.analyze(table, EXAMPLE_SPEC | LOGISTIC | spec, threads=1)


def test_an_ordinary_result_keeps_its_finding_counts_and_balance():
    full = analysed()
    masked = mask_result(full, 10)
    assert masked.summary == full.summary
    assert [warning.code for warning in masked.warnings] == ["small_cells_masked"]
    for shown, whole in zip(masked.outcomes, full.outcomes, strict=True):
        assert (shown.headline, shown.sample, shown.unadjusted) == (whole.headline, whole.sample, whole.unadjusted)
        rows = [row.model_copy(update={"exceptions": None}) for row in whole.estimates[0].balance]
        assert shown.estimates[0].balance == rows
        matched = zip(shown.estimates[1].balance, whole.estimates[1].balance, strict=True)
        assert all(ours.smd_after == pytest.approx(theirs.smd_after, abs=0.005) for ours, theirs in matched)
        assert len(shown.propensity.overlap.histogram.treated) >= 10
        levels = zip(shown.subgroups[0].levels, whole.subgroups[0].levels, strict=True)
        assert all((a.sample, a.estimates[0].interval) == (b.sample, b.estimates[0].interval) for a, b in levels)


def test_a_rare_level_is_pooled_with_the_next_smallest():
    table = example_table()
    table.loc[:2, "major"] = RARE
    pooled = table.major.isin(table.major.value_counts().index[-2:])
    treated, control = (pooled[table.tutoring == arm].mean() for arm in ("yes", "no"))

    balance = mask_result(analysed(rare=3), 10).outcomes[0].estimates[0].balance
    [row] = [row for row in balance if row.level == "(other)"]
    assert (row.mean_treated_before, row.mean_control_before) == pytest.approx((treated, control))
    assert row.smd_before == pytest.approx((treated - control) / np.sqrt(treated * (1 - treated)))


def test_a_small_level_costs_its_neighbour_only_its_size_and_leaves_the_test():
    full = analysed(rare=55)
    assert RARE in full.outcomes[0].subgroups[0].tests[0].levels
    subgroup = mask_result(full, 25).outcomes[0].subgroups[0]
    levels = {level.level: level for level in subgroup.levels}
    assert levels[RARE].suppressed and not levels[RARE].estimates
    assert levels["Undeclared"].sample.treated is None and levels["Undeclared"].estimates[0].estimate is not None
    assert RARE not in subgroup.tests[0].levels and subgroup.tests[0].degrees_of_freedom == 5


def test_an_outcome_with_a_small_arm_is_withheld():
    masked = mask_result(analysed(rows=200), 100)
    assert masked.outcomes[0].headline is None and "withheld" in masked.summary
    assert list(numbers(masked.model_dump())) == []


def test_a_profile_shows_no_value_and_no_small_count():
    table = pd.DataFrame({"id": range(1000, 1040), "major": [RARE] * 40, "sat": [None] * 3 + list(range(900, 937))})
    masked = mask_profile(profile_table(from_frame(table)), 10)
    assert [(column.missing, column.distinct) for column in masked.columns] == [(0, 40), (0, 1), (None, None)]
    assert not any(cell in masked.model_dump_json() for cell in (RARE, "900", "936", "1039"))


@pytest.mark.parametrize("code", ["stray_value", "a_code_of_tomorrow"])
def test_a_notice_keeps_its_code_and_columns_but_no_word_of_its_message(code):
    masked = mask_notice(Notice(code=code, message=f"Row 7 holds '{RARE}'.", columns=["sat"]))
    assert (masked.code, masked.columns) == (code, ["sat"])
    assert RARE not in masked.message and "7" not in masked.message


def test_a_filter_names_no_student():
    where = [{"column": "student_id", "op": "not_in", "values": ["S00017"]}]
    where += [{"column": "campus", "op": "in", "values": ["North"]}]
    spec = propensa.Spec.model_validate(EXAMPLE_SPEC | LOGISTIC | {"where": where, "methods": [{"type": "weighting"}]})
    assert [test.values for test in mask_spec(spec).where] == [["(masked)"], ["(masked)"]]
    shown = mask_result(propensa.analyze(example_table(), spec), 10).provenance.spec
    assert [test.values for test in shown.where] == [["(masked)"], ["North"]]


def test_masking_imports_nothing_heavy():
    program = "import json, sys, propensa.privacy; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert not {"numba", "sklearn", "pandas", "matplotlib"} & set(loaded)
