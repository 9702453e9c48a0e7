"""Codes for gaps are spotted, real extremes are not, and named codes become gaps."""

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from propensa.table.describe import profile_table
from propensa.table.missing import sentinels
from propensa.table.options import ReadOptions

SCALES = {
    "grade": lambda rng, n: rng.normal(2.9, 0.7, n).clip(0, 4).round(2),
    "rating": lambda rng, n: rng.integers(1, 6, n),
    "flag": lambda rng, n: rng.integers(0, 2, n),
    "standard score": lambda rng, n: rng.normal(size=n),
    "age": lambda rng, n: (17 + rng.gamma(2, 2, n)).round(),
    "sat": lambda rng, n: rng.normal(1100, 150, n).round(-1),
}
REAL = SCALES | {
    "score out of 100": lambda rng, n: np.r_[99, rng.normal(70, 10, n).round().clip(0, 99)],
    "percentile": lambda rng, n: rng.integers(1, 100, n),
    "zero-inflated aid": lambda rng, n: np.r_[9999, (rng.random(n) < 0.4) * rng.uniform(500, 9000, n).round()],
    "flat award": lambda rng, n: 999 * rng.integers(0, 2, n),
    "top-coded income": lambda rng, n: np.r_[999_999, rng.lognormal(11, 1, n).round().clip(0, 999_999)],
    "top-coded visits": lambda rng, n: rng.geometric(0.25, n).clip(0, 9),
    "absences": lambda rng, n: rng.negative_binomial(0.7, 0.1, n),
    "credits": lambda rng, n: 3 * rng.integers(0, 4, n),
    "change": lambda rng, n: rng.integers(-9, 10, n),
    "direction": lambda rng, n: rng.integers(-1, 2, n),
    "id": lambda rng, n: 999 - np.arange(n),
}


def found(values):
    return sentinels(np.sort(values), len(np.unique(values)))


@pytest.mark.parametrize("kind", REAL)
def test_real_values_are_no_codes(kind):
    for seed in range(60):
        assert found(REAL[kind](np.random.default_rng(seed), [50, 300, 2000][seed % 3])) == [], seed


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        *[("grade", [code]) for code in (999, -99, -9, -1, 9, 99, 9999, 99.9)],
        ("grade", [-99, 998, 999]),
        ("rating", [9]),
        ("rating", [-1]),
        ("rating", [77, 88, 99]),
        ("flag", [-9]),
        ("standard score", [-99]),
        ("age", [99]),
        ("sat", [-99, 9999]),
    ],
)
@pytest.mark.parametrize("share", [0.02, 0.08, 0.3])
def test_codes_are_found(scale, codes, share):
    assert found(np.r_[SCALES[scale](np.random.default_rng(0), 500), codes * int(500 * share)]) == codes


def test_one_row_of_nines_is_found_in_a_table_without_marks_as_0_1_0_stored_it():
    (column,) = profile_table(pa.table({"gpa": [2.5, 3.0, 3.5, 999.0]})).columns
    assert column.type == "number" and """'missing_values' to {"gpa": [999]}""" in column.ambiguity


@pytest.mark.parametrize(
    ("cells", "codes", "values"),
    [
        (["2.5", "999", "3.25", "-99.0"], [999, -99], [2.5, None, 3.25, None]),
        (["2,5", "999,00", " 999", "3"], [999.0], [2.5, None, None, 3]),
        (["2", "99.9", "3"], [99.9], [2, None, 3]),
        (["2", "Withdrawn", "3"], ["withdrawn"], [2, None, 3]),
        (["Art", "unknown", "Law"], ["Unknown"], ["Art", None, "Law"]),
        (["1", "2", "3", "999"], [], [1, 2, 3, 999]),
    ],
)
def test_named_codes_become_gaps_in_any_spelling(read, cells, codes, values):
    table, profile = read("b;X\n" + "".join(f"a;{cell}\n" for cell in cells), missing_values={"x": codes})
    assert table["X"].equals(pa.chunked_array([values]))
    assert profile.columns[1].ambiguity is None


def test_a_code_that_was_not_named_is_still_found(read, refusal):
    text = "x\n1\n2\n3\n999\n-99\n"
    assert "holds -99," in read(text, missing_values={"x": [999]})[1].columns[0].ambiguity
    assert refusal(text, missing_values={"y": [999]}).pointer == "/missing_values"


def test_options_may_be_json_text():
    options = ReadOptions(missing_values='{"a": [9, "x"]}', skip_rows=["[1, 2]"], keep_rows=["3,4", "5"])
    assert (options.missing_values, options.skip_rows, options.keep_rows) == ({"a": ["9", "x"]}, [1, 2], [3, 4, 5])
    for wrong in ("[0]", "[1.5]", "1,2", "[" * 10**5):
        with pytest.raises(ValidationError):
            ReadOptions(skip_rows=wrong)
