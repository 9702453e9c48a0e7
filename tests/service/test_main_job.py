"""From upload to result over HTTP, on SQLite with local processes and on Postgres with a Celery worker."""

import csv
import hashlib
from io import BytesIO, StringIO

import pandas as pd
import pyarrow.parquet as pq
import pytest

import propensa
from propensa_store.parquet import CHUNK_ROWS
from tests.service.servers import CHEAP, EFFECT, as_csv, student_table, students
from tests.support.record_shapes import QUICK, draw, terms


def test_the_result_is_the_librarys_and_near_the_truth(study):
    local = propensa.analyze(student_table(), CHEAP).model_dump(mode="json")
    assert study.result["outcomes"] == local["outcomes"]
    assert study.result["outcomes"][0]["headline"]["estimate"] == pytest.approx(EFFECT, abs=0.06)
    assert study.result["provenance"]["dataset_sha256"] == hashlib.sha256(students()).hexdigest()


def test_an_upload_answers_with_how_it_was_read(client):
    form = {"labels": '{"term": "fall"}', "column_types": '{"sat": "text"}', "name": "Autumn"}
    answer = client.post("/v1/datasets", files={"file": ("a.csv", students())}, data=form)
    dataset = answer.json()
    assert answer.status_code == 201
    assert (dataset["name"], dataset["labels"], dataset["rows"]) == ("Autumn", {"term": "fall"}, 400)
    types = {column["name"]: column["type"] for column in dataset["columns"]}
    assert (types["gpa"], types["sat"], types["major"]) == ("number", "text", "text")
    assert client.fetch(answer.headers["location"]) == dataset
    assert client.fetch("/v1/datasets") == {"items": [dataset], "next_cursor": None}


@pytest.mark.parametrize("name", ["semicolons.csv", "students.parquet"])
def test_another_format_gives_the_same_result(client, study, name):
    table = student_table()
    content = table.to_parquet() if "parquet" in name else table.to_csv(sep=";", decimal=",", index=False).encode()
    assert client.analyze(client.upload(content, name), CHEAP)["outcomes"] == study.result["outcomes"]


def test_columns_are_found_whatever_their_case(client, study):
    result = client.analyze(study.dataset, CHEAP | {"covariates": ["HS_GPA", " sat", "Major"]})
    assert result["outcomes"][0]["headline"] == study.result["outcomes"][0]["headline"]


def test_a_stray_word_among_numbers_is_still_known_when_the_job_reads_the_stored_column(client):
    table = student_table().astype({"hs_gpa": object})
    table.loc[4, "hs_gpa"] = "withdrawn"
    spec = CHEAP | {"where": [{"column": "sat", "op": "not_missing"}]}  # so that only the job can judge
    assert "withdrawn" in client.wait(client.submit(client.upload(as_csv(table)), spec))["error"]["message"]


def test_a_submission_points_to_its_status(client, dataset):
    answer = client.post("/v1/analyses", json=CHEAP | {"dataset_id": dataset, "name": "Tutoring"})
    assert (answer.status_code, answer.json()["status"]) == (202, "queued")
    ended = client.fetch(answer.headers["location"], params={"wait": 55})
    assert (ended["status"], ended["progress"]["fraction"], ended["name"]) == ("succeeded", 1, "Tutoring")
    assert ended["created_at"] <= ended["started_at"] <= ended["finished_at"] == ended["updated_at"]


def test_rows_are_the_same_in_every_format_and_across_chunks(client):
    table = student_table(CHUNK_ROWS + 10)
    id = client.submit(client.upload(as_csv(table)), CHEAP)
    client.wait(id)
    path = f"/v1/analyses/{id}/rows"
    stored = pq.read_table(BytesIO(client.get(path, params={"format": "parquet"}).content))
    assert stored["id"].to_pylist() == list(table["student_id"])
    assert stored["row"].to_pylist() == list(range(1, len(table) + 1))

    text = pd.read_csv(BytesIO(client.get(path, params={"format": "csv"}).content), dtype={"id": str})
    assert list(text["id"]) == list(table["student_id"])
    assert list(text["weight_weighting"]) == pytest.approx(stored["weight_weighting"].to_pylist())

    across = client.fetch(path, params={"cursor": CHUNK_ROWS - 4, "limit": 7})
    last = client.fetch(path, params={"cursor": across["next_cursor"], "limit": 7})
    assert across["items"] + last["items"] == stored.slice(CHUNK_ROWS - 4).to_pylist()
    assert last["next_cursor"] is None
    assert client.fetch(path, params={"cursor": 10**9}) == {"items": [], "next_cursor": None}


def test_balance_is_the_results_as_one_list(client, study):
    expected = study.result["outcomes"][0]["estimates"][0]["balance"]
    items = client.fetch(f"{study.path}/balance")["items"]
    assert [{key: item[key] for key in expected[0]} for item in items] == expected
    table = pd.read_csv(BytesIO(client.get(f"{study.path}/balance", params={"format": "csv"}).content))
    assert list(table["smd_after"]) == pytest.approx([row["smd_after"] for row in expected])
    assert set(table["outcome"]) == {"gpa"}


def test_a_users_text_stays_text(client):
    formula, markup = "=HYPERLINK(A1)", "<script>alert(1)</script>"
    table = student_table().rename(columns={"sat": formula}).replace({"Arts": markup, "0000000": "@SUM(A1)"})
    dataset = client.upload(as_csv(table), 'a"\r\nSet-Cookie: b.csv')
    id = client.submit(dataset, CHEAP | {"covariates": [formula, "major"], "name": markup})
    client.wait(id)
    for part, defused in (("rows", "'@SUM(A1)"), ("balance", f"'{formula}")):
        answer = client.get(f"/v1/analyses/{id}/{part}", params={"format": "csv"})
        assert defused in {cell for row in csv.reader(StringIO(answer.text)) for cell in row}
        assert answer.headers["content-disposition"] == f'attachment; filename="{part}-{id}.csv"'
    report = client.get(f"/v1/analyses/{id}/report")
    assert "&lt;script&gt;" in report.text and markup not in report.text
    assert report.headers["content-security-policy"].startswith("default-src 'none'")


def test_lists_are_filtered_and_paged_newest_first(client, dataset):
    other = client.upload(students(seed=1))
    places = [(dataset, "North"), (dataset, "South: East"), (other, "North")]
    ids = [client.submit(data, CHEAP | {"labels": {"campus": campus, "term": "fall"}}) for data, campus in places]
    latest = max(client.wait(id)["updated_at"] for id in ids)

    def found(**search):
        return [item["id"] for item in client.fetch("/v1/analyses", params=search)["items"]]

    assert found() == found(status="succeeded") == found(updated_after="2020-01-01T00:00:00+02:00") == ids[::-1]
    assert found(status="queued") == found(updated_after=latest) == found(label="campus:West") == []
    assert found(dataset_id=other) == [ids[2]]
    assert found(label=["campus:North", "term:fall"]) == [ids[2], ids[0]]
    assert found(label="campus:South: East") == [ids[1]]
    first = client.fetch("/v1/analyses", params={"limit": 2})
    assert found(limit=2, cursor=first["next_cursor"]) == [ids[0]]


def test_estimates_fill_a_dashboard_in_one_call(client, dataset):
    methods = [{"type": "weighting"}, {"type": "weighting", "name": "plain", "adjustment": "none"}]
    spec = CHEAP | {"methods": methods, "subgroups": ["major"]}
    ids = [client.submit(dataset, spec | {"labels": {"campus": campus}}) for campus in ("North", "South")]
    headline = [client.result(id) for id in ids][0]["outcomes"][0]["headline"]

    (row,) = client.fetch("/v1/estimates", params={"label": "campus:North", "headline": True})["items"]
    assert {key: row[key] for key in headline} == headline
    assert (row["analysis_id"], row["treated"] + row["control"]) == (ids[0], 400)

    everything = client.fetch("/v1/estimates")["items"]
    assert len(everything) == 2 * 2 * (1 + 3)  # analyses, methods, and the whole sample with each major
    pages = [client.fetch("/v1/estimates", params={"limit": 5})]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(client.fetch("/v1/estimates", params={"limit": 5, "cursor": cursor}))
    assert [row for page in pages for row in page["items"]] == everything


def test_terms_placebos_and_left_out_columns_reach_the_result_and_the_flat_rows(client):
    table, _, spec = draw(terms, 0, **QUICK, subgroups=[], period={"column": "term"}, covariates=["age", "pell"])
    spec["outcomes"] = [{"column": "y"}, {"column": "sat", "role": "placebo"}]
    id = client.submit(client.upload(as_csv(table)), spec)
    warnings = client.result(id)["outcomes"][0]["warnings"]
    assert [each["columns"] for each in warnings if each["code"] == "left_out_columns"] == [["hs_gpa"]]
    rows = [row for row in client.fetch("/v1/estimates")["items"] if row["name"] == "weighting"]
    assert [row["subgroup_level"] for row in rows[1:5]] == ["Fall 2023", "Spring 2024", "Fall 2024", "Spring 2025"]
    assert [(row["role"], row["headline"]) for row in (rows[0], rows[5])] == [("outcome", True), ("placebo", False)]
    assert "placebo_effect" in rows[0]["warning_codes"] and not rows[1]["reliable"]
    refused = client.post(
        "/v1/analyses",
        json=spec | {"dataset_id": rows[0]["dataset_id"], "period": {"column": "term", "order": ["Fall 2023"]}},
    )
    assert (refused.status_code, refused.json()["code"]) == (422, "period_order_needed")
