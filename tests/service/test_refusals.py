"""Bad input and input past a limit: a 4xx that names the cause, and nothing stored."""

import gzip
import json
import socket

import numpy as np
import psutil
import pytest

from propensa_store import tables
from tests.service.servers import CHEAP, count_rows, embedded, problem, student_table, students
from tests.support.server import until

JSON = {"Content-Type": "application/json"}


def pointers(document):
    return [fault["pointer"] for fault in document["errors"]]


@pytest.mark.parametrize(
    ("changes", "code", "pointer", "words"),
    [
        ({"covariates": ["hs_gpa", "satt"]}, "unknown_column", "/covariates/1", "Did you mean 'sat'"),
        ({"covariates": ["gpa"]}, "conflicting_roles", "/covariates/0", "'gpa' is an outcome"),
        ({"covariates": []}, "invalid_request", "/covariates", "at least 1"),
        ({"covariates": ["a\0"]}, "invalid_request", "/covariates/0", "NUL"),
        ({"covariates": ["\ud800"]}, "invalid_request", "/covariates/0", "string"),
        ({"covariats": ["sat"]}, "invalid_request", "/covariats", "Unknown field"),
        ({"treatment": {}}, "invalid_request", "/treatment/column", "required"),
        ({"seed": float("nan")}, "invalid_request", "/seed", "nan"),
        ({"labels": {"a:b": "c"}}, "invalid_request", "/labels", "colon"),
        ({"methods": [{"type": "magic"}]}, "invalid_request", "/methods/0", "'weighting'"),
        ({"methods": [{"type": "matching", "ratio": 0}]}, "invalid_request", "/methods/0/ratio", "got 0"),
        ({"propensity": {"model": "logistic", "penalty": -1}}, "invalid_request", "/propensity/penalty", "got -1"),
        (
            {"methods": [{"type": "matching"}], "estimand": "ate"},
            "unsupported_estimand",
            "/methods/0/estimand",
            "not ate",
        ),
    ],
)
def test_a_bad_spec_is_refused_at_once(client, dataset, changes, code, pointer, words):
    body = json.dumps(CHEAP | {"dataset_id": dataset} | changes)
    document = problem(client.post("/v1/analyses", content=body, headers=JSON), 422, code)
    assert pointers(document) == [pointer] and words in document["detail"]
    assert client.fetch("/v1/analyses")["items"] == []


@pytest.mark.parametrize("value", [10**400, -1e308, "", "\n", True, "1e999"])
def test_an_odd_value_in_a_spec_is_never_the_servers_fault(client, dataset, value):
    for changes in (
        {"treatment": {"column": "tutoring", "treated": value}},
        {"outcomes": [{"column": "gpa", "event": value}]},
        {"where": [{"column": "sat", "op": "gte", "value": value}]},
        {"where": [{"column": "sat", "op": "in", "values": [value]}]},
    ):
        answer = client.post("/v1/analyses", json=CHEAP | {"dataset_id": dataset} | changes)
        assert answer.status_code in (202, 422), changes
        if answer.status_code == 202:
            assert (client.wait(answer.json()["id"])["error"] or {}).get("code") != "internal_error", changes


@pytest.mark.parametrize(
    ("body", "headers", "words"),
    [
        (b"{'treatment'", JSON, "not JSON"),
        (b"[]", JSON, "object"),
        (b"", JSON, "required"),
        (b"\xff\xfe\xfd", JSON, "body"),
        (b"[" * 100_000, JSON, "body"),
        (b"{}", {"Content-Type": "application/x-www-form-urlencoded"}, "Content-Type: application/json"),
    ],
    ids=["broken", "list", "empty", "binary", "deep", "form"],
)
def test_a_body_that_is_no_spec_is_refused(client, body, headers, words):
    answer = client.post("/v1/analyses", content=body, headers=headers)
    assert answer.status_code in (400, 422) and words in answer.json()["detail"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.csv", b""),
        ("header.csv", b"a,b\n"),
        ("noise.csv", np.random.default_rng(0).bytes(5000)),
        ("cut.parquet", student_table().to_parquet()[:-100]),
        ("cut.csv.gz", gzip.compress(students())[:-100]),
        ("cut.xlsx", b"PK\x03\x04" + bytes(100)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_leaves_nothing(server, client, name, content):
    before = count_rows(server, tables.dataset_chunks)
    answer = client.post("/v1/datasets", files={"file": (name, content)})
    assert answer.status_code == 422, answer.text
    assert client.fetch("/v1/datasets")["items"] == client.fetch("/v1/audit")["items"] == []
    assert count_rows(server, tables.dataset_chunks) == before
    assert list((server.data_dir / "propensa-scratch").iterdir()) == []


@pytest.mark.parametrize(
    ("form", "pointer"),
    [({"labels": "campus"}, "/labels"), ({"header_row": "0"}, "/header_row"), ({"shet": "1"}, "/shet")],
)
def test_a_bad_form_field_is_named(client, form, pointer):
    answer = client.post("/v1/datasets", files={"file": ("a.csv", students())}, data=form)
    assert pointers(problem(answer, 422, "invalid_request")) == [pointer]


def test_an_upload_needs_a_multipart_file(client):
    for request in ({"content": students()}, {"json": {}}, {"data": {"file": "students.csv"}}):
        assert pointers(problem(client.post("/v1/datasets", **request), 422, "invalid_request")) == ["/file"]


def test_a_broken_form_and_a_form_with_two_files_are_refused(client):
    unbounded = {"Content-Type": "multipart/form-data"}
    problem(client.post("/v1/datasets", content=students(), headers=unbounded), 400, "bad_request")
    twice = client.post("/v1/datasets", files=[("file", ("a.csv", students()))] * 2)
    assert "several files" in problem(twice, 422, "invalid_request")["detail"]
    request = client.build_request("POST", "/v1/datasets", files={"file": ("a.csv", students())})
    cut = {"content": request.read()[:-1000], "headers": {"Content-Type": request.headers["content-type"]}}
    assert pointers(problem(client.post("/v1/datasets", **cut), 422, "invalid_request")) == ["/file"]


def test_unknown_places_and_bad_parameters_get_problem_documents(client):
    for path in ("/nowhere", "/v1/analyses/1", f"/v1/datasets/{'0' * 32}", "/v1/analyses/%00/result"):
        problem(client.get(path), 404, "not_found")
    problem(client.put("/v1/analyses"), 405, "method_not_allowed")
    assert client.put("/v1/analyses").headers["allow"] == "GET, POST"
    problem(client.get("/v1/analyses", params={"updated_after": "2026"}), 422, "invalid_request")
    for name, value in {"limit": 0, "cursor": "x", "label": "a", "status": "done", "dataset_id": "\0"}.items():
        assert pointers(problem(client.get("/v1/analyses", params={name: value}), 422, "invalid_request")) == [
            f"/{name}"
        ]


def test_an_unknown_query_parameter_is_refused(client):
    document = problem(client.get("/v1/estimates?labels=campus:North&limit=5"), 422, "invalid_request")
    assert pointers(document) == ["/labels"] and "takes label, dataset_id" in document["detail"]
    upload = client.post("/v1/datasets?sheet=2", files={"file": ("a.csv", students())})
    assert pointers(problem(upload, 422, "invalid_request")) == ["/sheet"]
    assert client.fetch("/v1/datasets")["items"] == []


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {"upload_bytes": "1MB", "unpacked_bytes": "2MB", "rows": 500, "columns": 10, "spec_bytes": 2000}
    with embedded(tmp_path_factory.mktemp("tight"), **{f"max_{name}": n for name, n in limits.items()}) as server:
        yield server


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("large.csv", b"a,b\n" + b"x" * 10**6, "upload_too_large"),
        ("packed.csv.gz", gzip.compress(b"a,b\n" + (b"x" * 10**5 + b",1\n") * 100), "unpacked_too_large"),
        ("long.csv", students(501), "too_many_rows"),
        ("wide.csv", b"a,b,c,d,e,f,g,h,i,j,k\n" + b"1,2,3,4,5,6,7,8,9,0,1\n" * 5, "too_many_columns"),
    ],
    ids=["bytes", "unpacked", "rows", "columns"],
)
def test_a_file_past_a_limit_is_refused(tight, name, content, code):
    problem(tight.client.post("/v1/datasets", files={"file": (name, content)}), 413, code)
    assert count_rows(tight, tables.datasets) == 0


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(tight):
    start = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    upload = tight.client.post("/v1/datasets", content=iter([start, *[bytes(10**5)] * 20]), headers=headers)
    problem(upload, 413, "upload_too_large")
    problem(tight.client.post("/v1/analyses", content=iter([b" " * 1000] * 3), headers=JSON), 413, "spec_too_large")


@pytest.mark.parametrize(("valid_key", "length", "status"), [(False, 1000, b"401"), (True, 10**12, b"413")])
def test_an_upload_is_refused_before_its_body_is_sent(tight, valid_key, length, status):
    head = (
        f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {tight.key if valid_key else 'no'}\r\n"
        f"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: {length}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", tight.client.base_url.port), 60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).split()[1] == status


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs another process's limits")
def test_a_full_disk_is_named_and_its_cause_logged(tight):
    def upload(content):
        return tight.client.post("/v1/datasets", files={"file": ("a.csv", content)})

    def limit_files(size):
        for process in (psutil.Process(tight.process.pid), *tight.children()):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    tight.client.delete(f"/v1/datasets/{tight.client.upload(students())}")  # starts a child, and empties the journal
    limit_files(50_000)
    try:
        answers = [upload(students(10_000)), upload(students())]
    finally:
        limit_files(psutil.RLIM_INFINITY)
    assert all("disk is full" in problem(answer, 507, "disk_full")["detail"] for answer in answers)
    assert tight.events("disk full", errno="EFBIG") and tight.events("disk full", sqlite_errorname="SQLITE_IOERR_WRITE")
    assert count_rows(tight, tables.datasets) == 0 and not any((tight.data_dir / "propensa-scratch").iterdir())


def test_a_file_that_takes_too_much_memory_is_refused_and_the_api_lives(tmp_path):
    with embedded(tmp_path, max_upload_memory="40MB") as server:
        problem(server.client.post("/v1/datasets", files={"file": ("a.csv", students())}), 413, "out_of_memory")
        assert server.client.fetch("/v1/datasets")["items"] == []
        until(lambda: not server.children())
