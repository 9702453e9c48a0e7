"""Levels, profiles and CSV export."""

import csv
import io
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from propensa.table.describe import profile_table
from propensa.table.export import write_csv
from propensa.table.levels import encode_levels
from propensa.table.values import value_key


@pytest.mark.parametrize(
    "same",
    [(1, "1", 1.0, " 1.00"), ("Yes", "yes", "YES ", "yes."), (True, "TRUE"), ("é a", "e\u0301\u00a0a"), (2.5, "2.50")],
)
def test_spellings_of_one_value_share_a_key(same):
    assert len(set(map(value_key, same))) == 1


def test_different_values_do_not():
    values = ["7", "007", "70", "0.7", "1E3", "1000", "1234567890123456789", 1234567890123456788, "A", "A-"]
    assert len(set(map(value_key, values))) == len(values)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.none() | st.text("aA10. É\u0301\t", max_size=4), max_size=30))
def test_levels_are_the_keys_in_any_row_order(cells):
    codes, labels = encode_levels(pa.chunked_array([cells[:3], cells[3:]], pa.string()))
    keys = [value_key(label) for label in labels]
    assert keys == sorted(set(keys))
    assert [None if code < 0 else keys[code] for code in codes] == [cell and value_key(cell) for cell in cells]
    backwards, same_labels = encode_levels(pa.chunked_array([cells[::-1]], pa.string()))
    assert (list(backwards[::-1]), same_labels) == (list(codes), labels)


def test_a_level_is_named_by_its_commonest_spelling():
    column = pa.chunked_array([["YES", "Yes", "Yes", "no"]])
    assert encode_levels(column)[1] == ["no", "Yes"]
    assert encode_levels(column, fold_case=False)[1] == ["YES", "Yes", "no"]
    assert encode_levels(pa.chunked_array([[10.0, 2.5, 2.0]]))[1] == ["2", "2.5", "10"]


@pytest.mark.parametrize(
    "cells",
    [
        [3, 1, None, 3, -2],
        [0.5, -0.0, 0.0],
        [i / 7 for i in range(60)],
        ["b", "a", "B", None],
        [None, None],
        [f"student {i}" for i in range(2000)],
        [f"student {i}" for i in range(2000)] + ["STUDENT 7", None],
    ],
)
def test_a_profile_counts_what_python_counts(cells):
    (profile,) = profile_table(pa.table({"x": cells})).columns
    counts = Counter(value_key(cell) for cell in cells if cell is not None)
    assert (profile.missing, profile.distinct) == (cells.count(None), len(counts))
    listed = None if profile.values is None else {value_key(entry.value): entry.rows for entry in profile.values}
    assert listed == (counts if len(counts) <= 50 else None)


def test_exported_text_is_never_a_formula():
    risky = ["=1+1", "+1", "-1+2", "@A1", " =1", "\t1", "\r=1", "＝1"]
    safe = ["007", "-2.5", "a=b", 'say "x", then\ny']
    sink = io.BytesIO()
    write_csv(pa.table({"=name": risky + safe, "effect": [-1.5] * 12}), sink)
    header, *rows = csv.reader(io.StringIO(sink.getvalue().decode(), newline=""))
    assert header == ["'=name", "effect"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in risky] + safe]
