"""No column of a data frame is too odd to be read."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from propensa.table.describe import profile_table
from propensa.table.frame import from_frame

ODD = {
    "lists": [[1], [2, 3]],
    "dicts with any keys": [{"a": 1}, {(1, 2): 3}],
    "bytes": [b"\xff", b"a"],
    "complex": [1j, 2],
    "gaps": [None, None],
    "infinities": [np.inf, 1],
    "infinite decimals": [Decimal("Infinity"), Decimal(1)],
    "time zones": pd.date_range("2020", periods=2, tz="Asia/Tokyo"),
    "far dates": np.array([2**50, 0], "M8[s]"),
    "long durations": np.array([2**60, 0], "m8[s]"),
    "huge integers": pd.Series([10**30, 10**5000], dtype=object),
    "surrogates": pd.Series(["a\udc80", "b"], dtype=object),
    "categories of tuples": pd.Categorical([(1, 2), (2, 3)]),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_column_is_read_with_its_values_apart(kind):
    frame = pd.concat([pd.DataFrame({"gpa": [2.5, 3.25], "odd": ODD[kind]})] * 10)
    table = from_frame(frame, ["gpa", "odd"])
    assert table["gpa"].to_pylist() == frame.gpa.tolist()
    assert profile_table(table).columns[1].distinct == (0 if kind == "gaps" else 2)
