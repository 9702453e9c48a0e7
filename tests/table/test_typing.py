"""What a column's cells are read as."""

import csv
import io
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from propensa.table.describe import profile_table, retype

pytestmark = pytest.mark.filterwarnings("ignore:Parsing dates in")
SCORES = [*range(900, 1200, 10)] * 2
DAYS = [date(2024, 1, 31), date(1999, 5, 3), date(2024, 12, 1)]


@pytest.fixture(params=[1, 400], ids=["short", "long"])
def column(request, read):
    """Reads cells as the column 'x'. Long columns take shortcuts, which must give the same answer."""

    def column(cells, delimiter=",", beside="a", **options):
        text = io.StringIO()
        rows = [[beside, cell] for cell in cells] * request.param
        csv.writer(text, delimiter=delimiter).writerows([["other", "x"], *rows])
        table, profile = read(text.getvalue(), header_row=1, **options)
        return table["x"].to_pylist()[: len(cells)], profile.columns[1]

    return column


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "", "0", "20"], "integer", [1, None, 0, 20]),
        (["-1", "+2", "3.0", "1e2"], "integer", [-1, 2, 3, 100]),
        (["1.5", "N/A", "NULL", ".", "#N/A", "NA", "nan", "#DIV/0!"], "number", [1.5, *[None] * 7]),
        (["3.250", "2.125"], "number", [3.25, 2.125]),
        (["1,5", "1.234,5", "2,125"], "number", [1.5, 1234.5, 2.125]),
        (["1,234.5", "12,345", "1,23,456", "1'000"], "number", [1234.5, 12345, 123456, 1000]),
        (["1\u202f234,5", "−2", "３"], "number", [1234.5, -2, 3]),
        (["$1,200", "($300)", "-$5", "$ (7)", "$ -"], "integer", [1200, -300, -5, -7, 0]),
        (["1.200,50 €", "3 €"], "number", [1200.5, 3]),
        (["85%", "92.5 %", "0"], "number", [85, 92.5, 0]),
        (["TRUE", "false", "NA"], "boolean", [True, False, None]),
        (["007", "123"], "text", ["007", "123"]),
        (['="007"', '="123"'], "text", ["007", "123"]),
        (["1234567890123456789", "1234567890123456788"], "text", ["1234567890123456789", "1234567890123456788"]),
        (["1234567890123456789", "-1"], "text", ["1234567890123456789", "-1"]),
        (["None", "NA", "Pell", "NULL", " "], "text", ["None", "NA", "Pell", None, None]),
        (["2023-24", "2024-25"], "text", ["2023-24", "2024-25"]),
        (["A", "B", "C", "4"], "text", ["A", "B", "C", "4"]),
        (["2024-01-31 08:30", "2024-02-01"], "date", [datetime(2024, 1, 31, 8, 30), datetime(2024, 2, 1)]),
        (["1/31/2024 2:05 PM", "2/1/2024 9:00 AM"], "date", [datetime(2024, 1, 31, 14, 5), datetime(2024, 2, 1, 9)]),
        (["1/31/24", "5/3/99", "12/1/24"], "date", DAYS),
        (["31-JAN-24", "03-MAY-99", "01-DEC-24"], "date", DAYS),
        *[
            ([day.strftime(form) for day in DAYS], "date", DAYS)
            for form in ("%F", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d%b%Y")
        ],
    ],
)
def test_a_spelling_gives_its_value(column, cells, kind, values):
    found, profile = column(cells)
    assert (profile.type, found, profile.stray, profile.ambiguity) == (kind, values, None, None)


@pytest.mark.parametrize("word", ["3.2*", "3.2¹", "withdrawn", "inf", "<2", "1,5", "0x1F"])
@pytest.mark.parametrize("numbers", [("3.1", "2.25"), ("3", "2.5")])
def test_a_stray_word_is_marked_with_its_row(column, numbers, word):
    _, profile = column([*numbers, word, "2.75", "NA"])
    assert (profile.type, profile.stray.row, profile.stray.value) == ("text", 3, word)


@pytest.mark.parametrize("number", ["{}", "{}.25"])
@pytest.mark.parametrize("word", ["withdrawn", "0x1F", "inf"])
def test_a_stray_word_is_found_far_down(read, number, word):
    cells = [number.format(i) for i in range(30_000)]
    cells[23_456] = word
    stray = read("\n".join(["x", *cells]))[1].columns[0].stray
    assert (stray.row, stray.value, stray.rows) == (23_457, word, 1)


@pytest.mark.parametrize("odd", ["00042", "12345678901234567890"])
def test_an_id_far_down_keeps_its_digits(read, odd):
    cells = [str(i) for i in range(10_000, 40_000)]
    cells[23_456] = odd
    assert read("\n".join(["x", *cells]))[0]["x"].to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "layout", "fix", "values"),
    [
        (["1,234", "5"], {}, {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {"delimiter": ";"}, {"decimal": ","}, [1234, 5]),
        (["1,2", "3"], {"beside": "2.5"}, {"column_types": {"x": "number"}}, [1.2, 3]),
        (["07", "112"], {}, {"column_types": {"x": "integer"}}, [7, 112]),
        ([f"{sat:04}" for sat in SCORES], {}, {"column_types": {"x": "integer"}}, SCORES),
        (["01/02/2024"], {}, {"column_types": {"x": "date_dmy"}}, [date(2024, 2, 1)]),
        (["01/02/2024"], {}, {"column_types": {"x": "date_mdy"}}, [date(2024, 1, 2)]),
    ],
)
def test_two_readings_are_marked_until_one_is_chosen(column, cells, layout, fix, values):
    found, profile = column(cells, **layout)
    assert found == cells
    assert f"row 1 holds '{cells[0]}'" in profile.ambiguity
    assert f"'{next(iter(fix))}'" in profile.ambiguity
    found, profile = column(cells, **layout, **fix)
    assert (found, profile.ambiguity) == (values, None)


@pytest.mark.parametrize(
    "cells", [["85%", "0.9"], ["$5", "€5"], ["2024-01-31", "unknown"], ["31/01/2024", "01/31/2024"]]
)
def test_mixed_spellings_are_marked(column, cells):
    assert "row 2 holds" in column(cells)[1].ambiguity


@pytest.mark.parametrize(("beside", "value"), [("2,5", 1234), ("2.5", 1.234)])
def test_other_columns_settle_the_decimal_mark(column, beside, value):
    assert column(["1.234"], delimiter=";", beside=beside)[0] == [value]


def test_marks_survive_storage_and_go_with_their_rows(read):
    table, profile = read("gpa;code\n2,5;01\nwithdrawn;10\n3,125;11\n")
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    stored = pq.read_table(pa.BufferReader(sink.getvalue()))
    assert profile_table(stored).columns == profile.columns
    assert retype(stored.take([2])).to_pydict() == {"gpa": [3.125], "code": ["11"]}
    assert profile_table(retype(stored.take([0, 2]))).columns[0].stray is None
    assert profile_table(retype(stored.take([1, 2]))).columns[0].stray.row == 1
