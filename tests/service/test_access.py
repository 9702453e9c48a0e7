"""Who may see what, and what is left on disk and in logs."""

import secrets
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from propensa_service.app import routes
from propensa_store import tables
from tests.service.servers import (
    CHEAP,
    as_csv,
    client_for,
    count_rows,
    embedded,
    jobs_held,
    problem,
    project_of,
    student_table,
    students,
)
from tests.support.server import Client, until

OPERATIONS = [(method.upper(), path) for path, methods in routes().openapi()["paths"].items() for method in methods]
OPEN = {("GET", "/healthz"), ("GET", "/readyz")}
ANALYSTS_ONLY = {("GET", "/v1/analyses/{id}/rows"), ("GET", "/v1/audit")}


def call(client, method, path, study):
    """A request that would work with the right key."""
    bodies = {
        ("POST", "/v1/datasets"): {"files": {"file": ("a.csv", students())}},
        ("POST", "/v1/analyses"): {"json": CHEAP | {"dataset_id": study.dataset}},
    }
    id = study.dataset if path.startswith("/v1/datasets") else study.id
    return client.request(method, path.format(id=id), **bodies.get((method, path), {}))


@pytest.mark.parametrize("key", [None, "propensa_unknown"])
def test_every_route_but_health_needs_a_key(server, study, key):
    with Client(server.url, key) as stranger:
        for operation in OPERATIONS:
            answer = call(stranger, *operation, study)
            if operation in OPEN:
                assert answer.status_code == 200
            else:
                problem(answer, 401, "unauthorized")
                assert answer.headers["www-authenticate"] == "Bearer"


def test_another_project_sees_and_changes_nothing(server, client, study):
    neighbour = project_of(server)
    for method, path in OPERATIONS:
        answer = call(neighbour, method, path, study)
        if "{id}" in path or (method, path) == ("POST", "/v1/analyses"):
            problem(answer, 404, "not_found")
        else:
            assert answer.is_success and study.id not in answer.text and study.dataset not in answer.text
    for path in ("/v1/analyses", "/v1/estimates"):
        assert neighbour.fetch(path, params={"dataset_id": study.dataset})["items"] == []
    assert client.fetch(f"{study.path}/result") == study.result
    assert len(client.fetch(f"{study.path}/rows")["items"]) == 400
    client.delete(study.path)
    problem(neighbour.delete(study.path), 404, "not_found")


def test_a_viewer_reads_aggregates_and_nothing_else(server, client, study):
    viewer = client_for(server, client.project, "viewer")
    for method, path in OPERATIONS:
        answer = call(viewer, method, path, study)
        if method == "GET" and (method, path) not in ANALYSTS_ONLY:
            assert answer.status_code == 200, path
        else:
            problem(answer, 403, "forbidden")
    exact, rounded = (each["outcomes"][0]["headline"] for each in (study.result, viewer.fetch(f"{study.path}/result")))
    margin = exact["interval"]["upper"] - exact["estimate"]
    assert 0 < abs(rounded["estimate"] - exact["estimate"]) < margin / 4


def test_a_viewer_sees_no_cell_and_no_small_count(server, client):
    table = student_table()
    table["group"] = ["small"] * 7 + ["large"] * 393
    table["note"] = ["confidential"] + ["none"] * 399
    table.loc[0, "sat"] = 1777
    dataset = client.upload(as_csv(table))
    good = client.submit(dataset, CHEAP | {"subgroups": ["group"]})
    quoting = {"treatment": {"column": "note"}, "where": [{"column": "gpa", "op": "not_missing"}]}
    bad = client.submit(dataset, CHEAP | quoting)
    client.wait(good), client.wait(bad)
    viewer = client_for(server, client.project, "viewer")

    for path in ("/v1/datasets", f"/v1/datasets/{dataset}", "/v1/analyses", f"/v1/analyses/{bad}"):
        assert "confidential" in client.get(path).text
        assert "confidential" not in viewer.get(path).text and "1777.0" not in viewer.get(path).text

    assert viewer.fetch(f"/v1/datasets/{client.upload(students(9))}")["rows"] is None

    def arms(reader):
        rows = [row for row in reader.fetch("/v1/estimates")["items"] if row["subgroup"] and row["treated"] is not None]
        return {row["subgroup_level"]: (row["treated"], row["control"]) for row in rows}

    exact = arms(client)
    assert sum(exact["small"]) == 7
    assert arms(viewer) == {"large": tuple(round(count, -1) for count in exact["large"])}


def test_keys_are_stored_hashed_and_stop_working_when_revoked(server):
    secret = server.command("keys", "create", "--project", "registrar", "--role", "viewer", "--name", "dean")
    holder = Client(server.url, secret)
    assert holder.get("/v1/analyses").status_code == 200
    listing = server.command("keys", "list")
    assert secret not in listing and count_rows(server, tables.api_keys, digest=secret) == 0
    (line,) = (line for line in listing.splitlines() if line.endswith("dean"))
    server.command("keys", "revoke", line.split()[0])
    problem(holder.get("/v1/analyses"), 401, "unauthorized")


def test_the_audit_log_says_who_did_what(server, client, study):
    colleague = client_for(server, client.project, name="colleague")
    colleague.get(f"{study.path}/rows")
    colleague.get(f"{study.path}/rows", params={"format": "csv"})
    for _ in range(2):
        client.delete(study.path)
        client.delete(f"/v1/datasets/{study.dataset}")
    events = client.fetch("/v1/audit")["items"][::-1]
    assert [(event["key_name"], event["action"], event["target_id"]) for event in events] == [
        ("tester", "dataset.uploaded", study.dataset),
        ("tester", "analysis.submitted", study.id),
        ("colleague", "rows.exported", study.id),
        ("colleague", "rows.exported", study.id),
        ("tester", "analysis.deleted", study.id),
        ("tester", "dataset.deleted", study.dataset),
    ]


def test_only_the_listed_origins_may_call_from_a_browser(server):
    def allowed(origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        answer = Client(server.url, None).options("/v1/analyses", headers={"Origin": origin, **asking})
        return answer.headers.get("access-control-allow-origin") == origin

    assert allowed("https://dashboard.example.edu") and not allowed("https://elsewhere.example.com")


def test_logs_hold_ids_and_no_cells(server, runner, client):
    table = student_table().rename(columns={"major": "private_name"}).replace("Arts", "private_value")
    dataset = client.upload(as_csv(table), "private_file.csv")
    spec = CHEAP | {"treatment": {"column": "private_name"}, "covariates": ["sat"], "dataset_id": dataset}
    refused = client.post("/v1/analyses", json=spec, headers={"X-Request-Id": client.project})
    assert "private_value" in refused.text
    failed = client.wait(client.submit(dataset, spec | {"where": [{"column": "sat", "op": "not_missing"}]}))
    assert "private_value" in failed["error"]["message"]
    client.get("/v1/private_path?label=private:query", headers={"X-Request-Id": 'private_"id'})

    until(lambda: runner.events("job ended", analysis_id=failed["id"], project=client.project))
    until(lambda: server.events("request", request_id=client.project, status=422, route="/v1/analyses"))
    until(lambda: server.events("request", project=client.project, status=404))
    assert "private_" not in server.output + runner.output
    assert client.headers["authorization"].split()[1] not in server.output


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """No settings but the test's."""
    with embedded(tmp_path_factory.mktemp("plain")) as server:
        yield server


def test_by_default_no_origin_is_allowed(plain):
    answer = plain.client.get("/v1/analyses", headers={"Origin": "https://dashboard.example.edu"})
    assert answer.is_success and "access-control-allow-origin" not in answer.headers


def test_the_data_folder_is_private_and_keeps_no_deleted_row(plain):
    table = student_table(2000)
    table["student_id"] = marks = [secrets.token_urlsafe(18) for _ in range(len(table))]
    dataset = plain.client.upload(as_csv(table))
    id = plain.client.submit(dataset, CHEAP)
    plain.client.wait(id)
    assert marks[0] in plain.client.get(f"/v1/analyses/{id}/rows", params={"format": "csv"}).text

    def marks_on_disk():
        stored = b"".join(path.read_bytes() for path in plain.data_dir.rglob("*") if path.is_file())
        return sum(mark[4:-4].encode() in stored for mark in marks[::10])  # compression may take the ends

    assert marks_on_disk() > 100
    plain.client.delete(f"/v1/datasets/{dataset}")
    assert marks_on_disk() == 0
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [plain.data_dir, *plain.data_dir.rglob("*")]}
    assert modes == {0o600, 0o700}
    assert (plain.data_dir / "api-key").read_text().strip() == plain.key


def test_polling_goes_on_while_a_file_is_parsed(plain):
    with ThreadPoolExecutor(1) as pool:
        with jobs_held(plain):
            upload = pool.submit(plain.client.upload, students())
            until(lambda: any((plain.data_dir / "propensa-scratch").glob("*/*")))
            assert plain.client.get("/v1/analyses").status_code == 200 and not upload.done()
        assert upload.result()


def test_retention_erases_old_datasets(tmp_path):
    with embedded(tmp_path, retention_days=1 / 86400) as server:
        dataset = server.client.upload(students())
        until(lambda: server.client.get(f"/v1/datasets/{dataset}").status_code == 404)
        event = server.client.fetch("/v1/audit")["items"][0]
        assert (event["action"], event["key_name"]) == ("dataset.deleted", "retention")
        assert count_rows(server, tables.dataset_chunks) == 0
