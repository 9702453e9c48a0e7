import pytest

from propensa import InputError, Spec, analyze
from propensa.pipeline.cost import estimate_cost, refuse_too_large
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa.table.describe import profile_table
from propensa.table.frame import from_frame
from propensa.table.profile import ColumnProfile, TableProfile
from tests.support.studies import QUICK

LIMITS = {"seconds": 4 * 3600, "result_bytes": 200 * 2**20, "threads": None}


def wide(rows, outcomes=1, methods=None, subgroups=0, **more):
    kinds = {"y": ("number", rows), "x": ("number", rows), "g": ("text", 5), "t": ("integer", 2)}
    columns = [
        ColumnProfile(name=f"{letter}{i}", type=type, missing=0, distinct=distinct, minimum=0, maximum=1)
        for letter, (type, distinct) in kinds.items()
        for i in range(50)
    ]
    spec = Spec(
        treatment={"column": "t0"},
        outcomes=[{"column": f"y{i}"} for i in range(outcomes)],
        covariates=[f"x{i}" for i in range(30)],
        methods=methods and [{"type": type, "name": f"m{i}"} for i, type in enumerate(methods)],
        subgroups=[f"g{i}" for i in range(subgroups)],
        **more,
    )
    return spec, TableProfile(rows=rows, columns=columns)


@pytest.mark.parametrize(
    ("rows", "method", "words"), [(100_000, "doubly_robust", "days; the limit is 4 hours"), (500, "weighting", "MiB")]
)
def test_what_cannot_finish_is_refused_with_what_to_cut(rows, method, words):
    with pytest.raises(InputError, match=words) as caught:
        refuse_too_large(*wide(rows, 50, [method] * 30, 20), **LIMITS)
    assert (caught.value.code, caught.value.pointer) == ("analysis_too_large", "/subgroups")
    assert "50 outcomes x 30 methods x 101 set(s) of rows" in caught.value.message


def test_the_largest_table_takes_the_default_job_and_a_filter_lowers_the_cost():
    refuse_too_large(*wide(10_000_000), **LIMITS)
    with pytest.raises(InputError):
        refuse_too_large(*wide(10_000_000, 10, subgroups=2), **LIMITS)
    where = [{"column": name, "op": "in", "values": ["a"]} for name in ("g8", "g9")]
    refuse_too_large(*wide(10_000_000, 10, subgroups=2, where=where), **LIMITS)


def test_bounds_that_keep_every_row_do_not_lower_the_cost():
    where = [{"column": f"x{i}", "op": "gte", "value": -1e9} for i in range(4)]
    assert estimate_cost(*wide(100_000, where=where)) == estimate_cost(*wide(100_000))


def test_the_results_size_is_foreseen():
    spec, table = Spec(**EXAMPLE_SPEC | QUICK | {"subgroups": ["campus", "pell"]}), example_table()
    foreseen = estimate_cost(spec, profile_table(from_frame(table))).result_bytes
    assert foreseen == pytest.approx(len(analyze(table, spec).model_dump_json()), rel=0.25)
