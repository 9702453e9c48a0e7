import json
import subprocess
import sys

import pandas as pd
import pytest

import propensa
from propensa.errors import Notice
from propensa.privacy import mask_notice, mask_profile, mask_result, mask_spec
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa.table.describe import profile_table
from propensa.table.frame import from_frame
from tests.privacy.results import LOGISTIC, RARE


def test_a_profile_shows_no_value_and_no_small_count():
    table = pd.DataFrame({"id": range(1000, 1042), "major": [RARE] * 42, "sat": [None] * 3 + list(range(900, 939))})
    masked = mask_profile(profile_table(from_frame(table)), 10)
    assert [(column.missing, column.distinct) for column in masked.columns] == [(0, 40), (0, 1), (None, 40)]
    assert masked.rows == 40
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
    assert not {"numba", "sklearn", "pandas", "scipy", "matplotlib"} & set(loaded)
