"""Each way of saving a table gives the table that was saved."""

import errno
import gzip
import io
import json
import re
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from propensa.table.frame import from_frame

TRUTH = {
    "id": ["007", "012", "113", "214"],
    "name": ["Muñoz, José", "O’Brien", 'Ann "Al" Lee', "Søren; Crème"],
    "tutored": ["yes", "no", "no", "yes"],
    "gpa": [3.25, None, 2.5, 3.125],
    "sat": [1180, 990, None, 1420],
    "start": [date(2024, 1, 31), date(2024, 2, 1), date(2023, 9, 15), None],
}
FRAME = pd.DataFrame(TRUTH)
CSV = FRAME.to_csv(index=False)
HEADER, *ROWS = CSV.splitlines(keepends=True)
BODY = "".join(ROWS)
RECORDS = pa.table(TRUTH).to_pylist()
GRID = [list(TRUTH), *map(list, zip(*TRUTH.values(), strict=True))]


def zipped(**members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def workbook(merge=None, **sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(sink)
    return sink.getvalue()


TWINS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "end-of-file mark": CSV + "\x1a",
    "title": "Tutoring, fall 2024\n\n" + CSV,
    "padded title": "Tutoring,,,,,\nYear:,2024,,,,\n,,,,,\n" + CSV,
    "title of several cells": "Report:,Maths support,Term:,Autumn,By:,Registry\n" + CSV,
    "title as wide as the table": "Report,Maths support,Term,Autumn,By,Registry\n\n" + CSV,
    "group names": "Student,,,Marks,,\n" + CSV,
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": HEADER + "\n,,,,,\n  \n" + BODY + ",,,,,\n\n",
    "ruled header": HEADER + "--,----,---,---,---,---\n" + BODY,
    "totals": CSV + "Total,,,8.875,3590,\n",
    "footer": CSV + "\n(4 rows affected)\n",
    "quoted footer": CSV + '"Source: registry, autumn"\n',
    "padded": FRAME.map(lambda v: "" if pd.isna(v) else f" {v}\u00a0").add_suffix(" ").to_csv(index=False),
    "space after delimiter": FRAME.to_csv(index=False, quoting=1).replace('","', '", "'),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "trailing delimiter in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in header": HEADER.replace("\n", ",\n") + BODY,
    "trailing delimiters in one row": HEADER + BODY.replace("\n", ",, \r\n", 1),
    "trailing delimiters in most rows": CSV.replace("\n", ",\n", 4),
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "zip": zipped(students=CSV),
    "parquet": FRAME.set_axis([5, 1, 9, 2]).to_parquet(),
    "json": json.dumps(RECORDS, default=str, indent=1),
    "json in utf-16": json.dumps(RECORDS, default=str, ensure_ascii=False).encode("utf-16"),
    "json envelope": json.dumps({"count": 4, "data": RECORDS}, default=str),
    "json columns": json.dumps(TRUTH, default=str),
    "pandas json": FRAME.to_json(date_format="iso"),
    "json lines": "\r\n".join(json.dumps(record, default=str) for record in RECORDS) + "\n\n",
    "excel": workbook(Data=GRID),
    "excel with notes": workbook(Notes=[["Read me"], ["By the registrar"]], Data=GRID),
    "excel offset": workbook(Data=[[], [None, "Tutoring"], *([None, *row] for row in GRID), [], [None, "Total"]]),
}


@pytest.mark.parametrize("twin", TWINS)
def test_a_file_gives_its_clean_twin(read, twin):
    table, profile = read(TWINS[twin])
    assert table.to_pydict() == TRUTH
    assert [column.type for column in profile.columns] == ["text", "text", "text", "number", "integer", "date"]
    assert not any(column.stray or column.ambiguity for column in profile.columns)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta, pyreadstat.write_xport])
def test_statistical_files_give_their_clean_twin(read, tmp_path, write):
    write(FRAME, tmp_path / "saved")
    assert read((tmp_path / "saved").read_bytes())[0].to_pydict() == TRUTH


def test_a_data_frame_is_typed_as_its_upload(read):
    assert from_frame(FRAME).equals(read(CSV)[0])
    assert from_frame(FRAME.astype(object).add_suffix(" "), ["sat"]).to_pydict() == {"sat": TRUTH["sat"]}


def test_a_data_frame_may_hold_anything():
    frame = pd.DataFrame(
        {
            "mixed": [1, "2.5", None],
            "code": pd.Categorical([10, 20, 10]),
            "band": pd.cut([1, 5, 1], [0, 2, 9]),
            "term": pd.period_range("2024-01", periods=3, freq="M"),
            "single": np.float32([2.95, np.nan, 1]),
            "flag": pd.array([True, None, False]),
            "long": [2**63 + 1, 2**70, 1],
            "list": [[1], [2, 3], None],
        }
    )
    assert from_frame(frame).slice(0, 2).to_pydict() == {
        "mixed": [1, 2.5],
        "code": [10, 20],
        "band": ["(0, 2]", "(2, 9]"],
        "term": ["2024-01", "2024-02"],
        "single": [2.95, None],
        "flag": [True, None],
        "long": [str(2**63 + 1), str(2**70)],
        "list": ["[1]", "[2, 3]"],
    }
    assert from_frame(frame[:0]).num_rows == 0


def test_value_labels_stand_for_their_codes(read, tmp_path):
    frame = pd.DataFrame({"arm": [1, 2, 1], "scale": [1, 4, 7], "age": [19, 99, 21]})
    labels = {"arm": {1: "Tutored", 2: "Not"}, "scale": {1: "low", 7: "high"}, "age": {99: "Refused"}}
    pyreadstat.write_sav(frame, tmp_path / "saved", variable_value_labels=labels)
    table, profile = read(saved := (tmp_path / "saved").read_bytes())
    assert table["arm"].to_pylist() == ["Tutored", "Not", "Tutored"]
    assert table["scale"].to_pylist() == [1, 4, 7]
    assert (profile.columns[2].stray.row, profile.columns[2].stray.value) == (2, "Refused")
    assert read(saved, column_types={"arm": "integer"})[0]["arm"].to_pylist() == [1, 2, 1]


def test_the_profile_says_how_the_file_was_read(read):
    text = "Title\n\n" + FRAME.to_csv(index=False, sep=";", decimal=",") + "Total;;;8,875;3590;\n"
    assert read(text.encode("cp1252"))[1].reading.model_dump(exclude_defaults=True) == {
        "format": "csv",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "header_row": 3,
        "footer_rows": 1,
        "left_out": [{"row": 5, "reason": "summary"}],
        "left_out_rows": 1,
    }


def test_options_overrule_the_reader(read):
    text = "a:b:c\nŁódź:2021:2022\nx:1,234:5\n".encode("cp1250")
    table, _ = read(
        text, encoding="windows-1250", delimiter=":", header_row=2, decimal=",", column_types={"2022": "text"}
    )
    assert table.to_pydict() == {"Łódź": ["x"], "2021": [1.234], "2022": ["5"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("word", ["Muñoz", "José", "JOSÉ", "Größe", "Conceição", "O’Brien", "€5 fee", "Þórður", "“à”"])
def test_one_accented_word_is_read_wherever_it_stands(read, encoding, word):
    for before, after in [(0, 40), (40, 0), (60_000, 0)]:
        text = "a,b\n" + "x,1.5\n" * before + f"{word},2.5\n" + "x,1.5\n" * after
        assert read(text.encode(encoding))[0]["a"][before].as_py() == word


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "да"),
        ("cp1253", "Μαρία"),
        ("gb18030", "男"),
        ("cp932", "タナカ"),
        ("cp932", "数学"),
        ("cp949", "서울"),
    ],
)
def test_another_script_is_refused_until_its_encoding_is_named(read, refusal, encoding, word):
    content = ("a,b\n" + "x,1.5\n" * 300 + f"{word},2.5\n").encode(encoding)
    error = refusal(content)
    assert error.code == "wrong_encoding" and "'encoding'" in error.message
    assert read(content, encoding=encoding)[0]["a"][300].as_py() == word


def test_files_joined_from_two_encodings_are_refused(read, refusal):
    content = "a,b\nPeña,1\n".encode() + "Peña,2\n".encode("cp1252")
    assert refusal(content).code == "wrong_encoding"
    assert read(content, encoding="cp1252")[1].rows == 2


def test_columns_may_be_aligned_with_spaces(read):
    assert read(' a    b\n 1  "x  y"\n22    z\n', delimiter=" ")[0].to_pydict() == {"a": [1, 22], "b": ["x  y", "z"]}


def test_years_and_a_columns_own_value_may_be_names(read):
    rows = "".join(f"S{n},{'Pell' * (n % 2)},{n % 4}.5,{n % 3}.25\n" for n in range(30))
    assert read("id,Pell,2023,2024\n" + rows)[0].column_names == ["id", "Pell", "2023", "2024"]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("id,major,1,2,3,total", lambda n: "2,4,1,7"),
        ("id,major,Pell,Honors", lambda n: f"{'Pell' * (n % 2)},{'Honors' * (n < 9)}"),
    ],
)
def test_numbered_items_and_columns_ticked_with_their_name_have_a_header(read, refusal, names, cells):
    rows = "".join(f"S{n},{['Art', 'Law'][n % 2]},{cells(n)}\n" for n in range(1, 30))
    assert read(f"{names}\n{rows}")[0].column_names == names.split(",")
    assert refusal(f"S0,Art,{names.split(',', 2)[2].replace('total', '6')}\n{rows}").code == "no_header"


def test_a_stata_float_is_the_number_that_was_typed(read):
    sink = io.BytesIO()
    pd.DataFrame({"gpa": np.float32([3.3, 2.95, np.nan]), "n": [1, 2, 3]}).to_stata(sink, write_index=False)
    assert read(sink.getvalue())[0]["gpa"].to_pylist() == [3.3, 2.95, None]


@pytest.mark.parametrize(
    ("labels", "options", "values"),
    [
        ({0: "None", 1: "1", 2: "2"}, {}, [0, 1, 2]),
        ({1: "Never", 2: "2", 3: "3 or more"}, {}, [1, 2, 3]),
        ({1: "None", 2: "1", 3: "2"}, {}, ["None", "1", "2"]),
        ({1: "Low", 2: "High", 99: "Refused"}, {"missing_values": {"x": [99]}}, ["Low", "High", None]),
        ({1: "Low", 2: "High", 99: "Refused"}, {"missing_values": {"x": ["refused"]}}, ["Low", "High", None]),
    ],
)
def test_labels_lose_no_answer(read, tmp_path, labels, options, values):
    pyreadstat.write_sav(pd.DataFrame({"x": list(labels)}), tmp_path / "saved", variable_value_labels={"x": labels})
    assert read((tmp_path / "saved").read_bytes(), **options)[0]["x"].to_pylist() == values


@pytest.mark.parametrize(("saved", "unclear"), [("", True), ("0", True), ("7", False)])
def test_formulas_without_values_make_their_column_unclear(read, saved, unclear):
    rows = [[None, f"S{n}", n % 3, n if n < 5 else f"=C{n + 2}*2"] for n in range(9)]
    book = workbook(Notes=[["=1+1"]], Data=[[None, "id", "a", "b"], *rows, [None, "Total", "=SUM(C2:C10)"]])
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        parts = {
            name: re.sub("<v ?/>|<v></v>", f"<v>{saved}</v>", archive.read(name).decode())
            for name in archive.namelist()
        }
    _, profile = read(zipped(**parts), skip_rows=[] if unclear else [10])
    assert [column.ambiguity for column in profile.columns[:2]] == [None, None]
    assert ("row 6 holds a formula that was saved without" in (profile.columns[2].ambiguity or "")) == unclear


def test_a_fault_of_the_system_is_not_blamed_on_the_file(read, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("propensa.table.read.unpack", full)
    with pytest.raises(OSError, match="No space"):
        read(CSV)


def test_one_of_several_sheets_must_be_chosen(read, refusal):
    book = workbook(Fall=GRID, Spring=GRID[:3])
    assert "'Fall', 'Spring'" in refusal(book).message
    assert [read(book, sheet=sheet)[1].rows for sheet in ("Fall", "spring", "2")] == [4, 2, 2]
    assert refusal(book, sheet="Summer").code == "unknown_sheet"


def test_a_merged_cell_fills_its_rows(read):
    rows = [[], [None, "campus", "a", "b"], [None, "North", 1, 2], [None, None, 3, 4], [None, None, 5, 6]]
    table, profile = read(workbook(merge="B3:B4", Data=rows))
    assert table["campus"].to_pylist() == ["North", "North", None]
    assert profile.reading.header_row == 2


def test_a_stored_number_is_not_read_as_thousands(read):
    _, profile = read(workbook(Data=[["gpa"], ["2,95"], [3.125], ["1,5"]]))
    assert profile.columns[0].stray.row == 2


def test_json_may_be_nested_mixed_and_incomplete(read):
    records = [{"id": 1234567890123456789, "home": {"city": "Leeds"}, "gpa": 3}] * 5000
    table, _ = read(json.dumps([*records, {"id": 2, "home": None, "gpa": "2.5", "late": True}]))
    assert table.slice(4999).to_pydict() == {
        "id": ["1234567890123456789", "2"],
        "home.city": ["Leeds", None],
        "gpa": [3, 2.5],
        "late": [None, True],
    }


def test_names_are_kept_and_namesakes_numbered(read):
    table, _ = read(',weights,a b,"GPA\n(4.0)",学号,x,x,same,same\n0,1,2,3,4,5,6,7,7\n')
    assert table.column_names == ["column 1", "weights", "a b", "GPA (4.0)", "学号", "x (1)", "x (2)", "same"]


def test_a_cell_may_hold_lines_and_delimiters(read):
    assert read('a,b\n1,"x,\ny"\n2,z\n')[0]["b"].to_pylist() == ["x,\ny", "z"]


def test_a_last_student_is_no_footer(read):
    assert read("rating,a,b\nAverage,1,2\nGood,3,4\nAverage,5,6\n")[1].rows == 3
    assert read("rating,a,b\nLow,1,2\nGood,3,4\nAverage,5,6\n")[1].rows == 3


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        ("", "empty_file", "no rows"),
        ("\n \n", "empty_file", "no rows"),
        ("a,b,c", "empty_file", "no rows"),
        ("[]", "empty_file", "no rows"),
        ("1,2,3\n4,5,6\n", "no_header", "Row 1"),
        ("Ann Lee,North,yes,3.2\nBo Chan,South,no,2.75\nCy Dunn,East,no,3\n", "no_header", "Row 1"),
        ("Ann Lee,Art,yes,B\nBo Chan,Law,no,A\nCy Dunn,Law,yes,A\nDi Ek,Art,no,C\n", "no_header", "Row 1"),
        ("Roster\nAnn Lee,al@example.edu,NA\nBo Chan,bc@example.edu,2.5\n", "no_header", "Row 2"),
        (workbook(Data=GRID[1:]), "no_header", "Row 1"),
        ("a,b,c\n" + "1,2,3\n" * 49 + "1,2,34,5,6\n" + "1,2,3\n" * 9, "ragged_row", "Line 51 has 5"),
        ("a,b,c,d\n" + "1,2,3,4\n" * 49 + "1,2,3,4,5,6,7,8\n" + "1,2,3,4\n" * 9, "ragged_row", "Line 51 has 8"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "ragged_row", "Line 3 has 2"),
        ("a,b,c\n1,2,3\n4\n6,7,8\n", "ragged_row", "Line 3 has 1"),
        ("a,b,c\n1,2,3\nLee, Ann,5,6\n", "ragged_row", "Line 3 has 4"),
        ("a,b,c\n1,2,3,\n4,5,6\nLee, Ann,5,\n", "ragged_row", "Line 4 has 4"),
        ('a,b,c\n1,2,x\n4,5,"y\n6,7,z\n', "unclosed_quote", "Line 3"),
        ('{"a": 1}\n{"a": 2}\n{"a": }\n', "invalid_json", "line 3"),
        ("[[1, 2]]", "unreadable_file", "no records"),
        ("<html><table>", "unreadable_file", "web page"),
        (zipped(a=CSV, b=CSV), "unreadable_file", "'a', 'b'"),
        *[(TWINS[twin][:-30], "unreadable_file", "cut short") for twin in ("gzip", "parquet", "excel")],
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "unreadable_file", "known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_its_cause(refusal, content, code, cause):
    error = refusal(content)
    assert error.code == code
    assert cause in error.message


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"encoding": "utf-8"}, "wrong_encoding"),
        ({"encoding": "zlib"}, "unknown_encoding"),
        ({"header_row": 9}, "no_header"),
        ({"column_types": {"nothing": "text"}}, "unknown_column"),
        ({"column_types": {"gpa": "integer"}}, "wrong_column_type"),
        ({"column_types": {"name": "date"}}, "wrong_column_type"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(refusal, options, code):
    assert refusal(TWINS["cp1252"], **options).code == code


def test_a_column_may_be_empty_for_thousands_of_rows(read):
    table, _ = read(json.dumps([{"a": 1}] * 6000 + [{"a": 2, "late": "12"}]))
    assert (table["late"].null_count, table["late"][-1].as_py()) == (6000, 12)
