"""Rows that are no students are left out and reported, and no student is."""

import numpy as np
import pandas as pd
import pytest

from propensa.errors import InputError
from propensa.table.frame import from_frame
from tests.table.test_formats import workbook

LAYOUTS = {
    "numeric ids": ["number", "campus", "tutored", "hs_gpa", "sat", "gpa"],
    "text ids": ["id", "name", "campus", "yes_no", "hs_gpa", "rating", "gpa"],
    "names": ["name", "tutored", "hs_gpa", "sat", "gpa"],
    "numbers": ["tutored", "hs_gpa", "sat", "gpa"],
    "binary": ["id", "tutored", "pell", "passed"],
    "ratings": ["name", "ticked", "rating", "effort", "mood"],
}
MEASURES = ["tutored", "pell", "passed", "hs_gpa", "sat", "gpa", "rating", "effort", "mood"]


def roster(layout, rows=60, seed=0):
    """Synthetic students, sorted by campus."""
    rng = np.random.default_rng(seed)
    ability, flags = rng.normal(size=rows), rng.random((3, rows)) < [[0.4], [0.3], [0.7]]

    def around(center, spread, low, high, digits):
        values = np.clip(center + spread * (0.8 * ability + 0.6 * rng.normal(size=rows)), low, high).round(digits)
        return values if digits else values.astype(int)

    columns = {
        "number": 1000 + np.cumsum(rng.integers(1, 4, rows)),
        "id": [f"S{n:05}" for n in rng.permutation(10 * rows)[:rows]],
        "name": [" ".join("".join(rng.choice(list("aeiklmnorst"), 5)).title() for _ in "ab") for _ in range(rows)],
        "campus": np.sort(rng.choice(["East", "North", "South"], rows)),
        "yes_no": np.where(flags[0], "yes", "no"),
        "ticked": np.where(flags[0], "Y", None),
        **dict(zip(MEASURES[:3], flags.astype(int), strict=True)),
        **{name: around(2.9, 0.6, 0, 4, 2) for name in ("hs_gpa", "gpa")},
        "sat": around(1100, 150, 400, 1600, -1).astype(int),
        **{name: around(3, 1.2, 1, 5, 0) for name in MEASURES[-3:]},
    }
    return pd.DataFrame(columns)[LAYOUTS[layout]].astype(object)


def summary(frame, figure, label):
    numbers = frame[frame.columns.intersection(MEASURES)].astype(float).agg(figure).round(2)
    return {frame.columns[0]: label} | numbers.to_dict()


def as_csv(*parts):
    frames = [pd.DataFrame([part], dtype=object) if isinstance(part, dict) else part for part in parts]
    return pd.concat(frames)[max(frames, key=len).columns].to_csv(index=False)


def left_out(profile):
    return {entry.row: entry.reason for entry in profile.reading.left_out}


def clean_tables(layout, seed):
    """A roster, and the same with a first and a last student who stand out in some way."""
    frame = roster(layout, [6, 12, 30, 100, 400][seed % 5], seed)
    numbers, ends = frame.columns.intersection(MEASURES[3:]), [0, len(frame) - 1]
    yield frame
    yield frame.sort_values(frame.columns[-1], ascending=False)
    yield frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.08).dropna(thresh=3)
    for figure in ("mean", "max", "min"):
        odd = frame.copy()
        for end in ends if layout != "names" or figure != "max" else ends[1:]:
            odd.loc[end, numbers] = frame[numbers][1:-1].astype(float).agg(figure).round(2 * (layout != "ratings"))
        yield odd
        if "campus" in frame and len(frame) > 6:
            yield odd.assign(**{frame.columns[0]: odd.iloc[:, 0].mask(odd.index.isin(ends) | (odd.index % 9 == 4))})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_student_is_left_out(read, layout):
    for seed in range(5):
        for frame in clean_tables(layout, seed):
            assert left_out(read(frame.to_csv(index=False))[1]) == {}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("figure", "label"), [("sum", "Totals for Fall 2025"), ("sum", None), ("mean", "Class Average"), ("mean", None)]
)
def test_a_last_row_of_sums_or_means_is_left_out(read, layout, figure, label):
    frame = roster(layout)
    table, profile = read(as_csv(frame, summary(frame, figure, label)))
    assert left_out(profile) == {61: "summary"} and profile.reading.footer_rows == 1
    assert table.equals(read(as_csv(frame))[0])


@pytest.mark.parametrize("rows", [20, 2000])
def test_a_block_of_statistics_and_a_note_are_left_out(read, rows):
    frame = roster("text ids", rows)
    block = [summary(frame, figure, figure.title()) for figure in ("mean", "median", "std", "min", "max", "count")]
    _, profile = read(as_csv(frame, *block, {"id": "Source: the registrar"}) + '\n"Printed today, at noon"\n')
    assert list(left_out(profile).values()) == ["summary"] * 6 + ["note"] * 2
    assert (profile.rows, profile.reading.footer_rows) == (rows, 8)


@pytest.mark.parametrize("layout", ["numeric ids", "text ids"])
@pytest.mark.parametrize("figure", ["sum", "mean"])
@pytest.mark.parametrize(("rows", "above", "overall"), [(30, False, True), (900, False, False), (60, True, False)])
def test_subtotals_are_left_out(read, layout, figure, rows, above, overall):
    frame, parts = roster(layout, rows), []
    for campus, group in frame.groupby("campus"):
        parts += [group, summary(group, figure, "Subtotal") | {"campus": campus}][:: -1 if above else 1]
    table, profile = read(as_csv(*parts, *[summary(frame, figure, "Overall")] * overall))
    assert table.equals(read(as_csv(frame))[0])
    assert list(left_out(profile).values()) == ["summary"] * (3 + overall)


@pytest.mark.parametrize("figure", ["sum", "mean"])
def test_subtotals_of_ratings_and_a_lone_subtotal_are_left_out(read, figure):
    frame = roster("ratings", 70)
    parts = [part for group in (frame[:33], frame[33:]) for part in (group, summary(group, figure, "All above"))]
    assert left_out(read(as_csv(*parts))[1]) == {34: "summary", 72: "summary"}
    frame = roster("numeric ids", 900)
    text = as_csv(frame[:440], summary(frame[:440], figure, "So far"), frame[440:])
    assert left_out(read(text)[1]) == {441: "summary"}


@pytest.mark.parametrize("layout", ["names", "ratings"])
@pytest.mark.parametrize("figure", ["sum", "mean"])
def test_a_lone_subtotal_among_names_is_left_out(read, layout, figure):
    frame = roster(layout, 900)
    text = as_csv(frame[:440], summary(frame[:440], figure, "So far"), frame[440:])
    assert left_out(read(text)[1]) == {441: "summary"}


@pytest.mark.parametrize("layout", ["numeric ids", "text ids"])
def test_the_titles_of_groups_are_left_out_but_not_a_student_with_only_an_id(read, layout):
    frame = roster(layout)
    frame.iloc[10, 1:], first = None, frame.columns[0]
    text = as_csv({first: "Section A"}, frame[:25], {first: "Section B"}, frame[25:], {first: "End of report"})
    assert left_out(read(text)[1]) == {1: "heading", 27: "heading", 63: "note"}


def test_points_possible_are_left_out_of_a_gradebook(read):
    frame = roster("numeric ids").assign(name=roster("names").name)
    points = {"name": "    Points Possible", "tutored": 1, "hs_gpa": 4, "sat": 1600, "gpa": "(read only)"}
    table, profile = read(as_csv({"hs_gpa": "Manual Posting"}, points, frame))
    assert left_out(profile) == {1: "heading", 2: "summary"}
    assert table.equals(read(as_csv(frame))[0])


@pytest.mark.parametrize("lowest", [0, 50])
def test_points_possible_above_a_single_score_are_no_student(refusal, lowest):
    frame = roster("text ids")[["id"]].assign(
        name=roster("names").name, quiz=lambda rows: 100 - rows.index % (101 - lowest)
    )
    error = refusal(as_csv({"name": "Points Possible", "quiz": 100}, frame))
    assert error.code == "summary_row" and "Data row 1 " in error.message


def test_a_row_that_may_be_a_student_is_refused_until_the_user_decides(read, refusal):
    text = as_csv({"name": "Points Possible", "tutored": 1, "hs_gpa": 4, "sat": 1600, "gpa": 4}, roster("names", 200))
    error = refusal(text)
    assert error.code == "summary_row" and "Data row 1 " in error.message and "'skip_rows' to [1]" in error.message
    assert left_out(read(text, skip_rows=[1])[1]) == {1: "skipped"}
    assert read(text, keep_rows=[1])[1].rows == 201


def test_a_total_that_does_not_add_up_is_refused(refusal):
    assert refusal(as_csv(roster("text ids"), {"id": "Overall", "gpa": 2.2})).code == "summary_row"


@pytest.mark.parametrize("write", [lambda rows: "\n".join(map(",".join, rows)), lambda rows: workbook(Data=rows)])
def test_units_and_a_surveys_further_headers_are_left_out(read, write):
    frame = roster("text ids")
    names, students = list(frame), frame.astype(str).to_numpy().tolist()
    questions, imports = [f"What is your {name}?" for name in names], [f"{{ImportId:QID{n}}}" for n in range(7)]
    for headings in ([questions, imports], [["", "", "", "", "points", "stars", "points"]]):
        table, profile = read(write([names, *headings, *students]))
        assert table.equals(read(as_csv(frame))[0])
        assert left_out(profile) == dict.fromkeys(range(1, len(headings) + 1), "heading")


def test_a_first_student_with_words_for_grades_is_no_heading(read):
    frame = roster("text ids")
    frame.loc[0, ["hs_gpa", "rating", "gpa"]] = "absent"
    assert read(as_csv(frame))[1].rows == 60


def test_a_repeated_header_is_left_out(read):
    table, profile = read(2 * as_csv(roster("numeric ids")))
    assert left_out(profile) == {61: "heading"} and table["gpa"].type == "double"


def test_skipped_rows_count_from_the_header_in_any_format_and_the_report_is_bounded(read, refusal):
    frame = roster("numbers", 1500).infer_objects()
    for content in (as_csv(frame, summary(frame[1200:], "sum", None)), frame.to_parquet()):
        table, profile = read(content, skip_rows=list(range(1, 1201)))
        assert table["sat"].to_pylist() == frame.sat[1200:].tolist()
        assert len(profile.reading.left_out) == 1000 and profile.reading.left_out_rows >= 1200
    assert refusal(frame.to_parquet(), skip_rows=[1501]).code == "unknown_row"


def test_a_data_frame_with_a_total_is_refused_since_nothing_would_report_it():
    frame = roster("text ids")
    totalled = pd.concat([frame, pd.DataFrame([summary(frame, "mean", "Overall")])])
    with pytest.raises(InputError, match=r"'skip_rows' to \[61\]"):
        from_frame(totalled, ["hs_gpa", "gpa"])
    assert from_frame(totalled, ["gpa"], skip_rows=[61]).equals(from_frame(frame, ["gpa"]))
