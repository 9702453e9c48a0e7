"""Uploads and downloads whose client stalls or hangs up, or whose child process fails."""

import json
import socket
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPResponse
from types import SimpleNamespace

import httpx
import psutil
import pytest
from anyio.from_thread import start_blocking_portal

from propensa_service import reading
from propensa_service.api import datasets
from propensa_service.app import create_app
from propensa_service.runtime import Runtime
from propensa_store.settings import Settings
from tests.service import crashes
from tests.service.servers import CHEAP, client_for, database_of, embedded, is_gone, problem, project_of, students
from tests.support.server import until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("heavy"), max_stall_seconds=1, slots=1) as server:
        yield server


def sent(client, path, method="GET", cut=None, **arguments):
    """A connection that has sent a request, or all but its end."""
    request = client.build_request(method, path, **arguments)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), 120)
    connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + request.read()[:cut])
    return connection


def answer_on(connection):
    with connection:
        answer = HTTPResponse(connection)
        answer.begin()
        return answer.status, answer.read()


@pytest.fixture
def frozen():
    children = []
    yield children
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def next_child(server, known):
    """The next child to start, frozen long before it has imported what it needs."""

    def started():
        new = set(server.children()) - set(known)
        return next((child for child in new if "propensa_worker.child_main" in child.cmdline()), None)

    child = until(started)
    child.suspend()
    return child


def scratch(server):
    return list((server.data_dir / "propensa-scratch").iterdir())


def test_downloads_hold_up_no_upload_and_no_other_project_and_end_when_their_clients_go(server, client, study, frozen):
    other, before = project_of(server), server.children()
    theirs = other.submit(other.upload(students()), CHEAP)
    other.wait(theirs)
    with ExitStack() as clients:
        for part in ("report", "rows?format=csv"):
            for _ in range(25):  # more than the server has threads
                clients.enter_context(sent(client, f"{study.path}/{part}"))
            frozen.append(next_child(server, before + frozen))
        assert other.upload(students()) and client.upload(students())
        assert other.get(f"/v1/analyses/{theirs}/rows?format=csv").status_code == 200
    until(lambda: len(server.events("request", status=499, project=client.project)) == 50)
    until(lambda: all(map(is_gone, frozen)))
    assert scratch(server) == []
    assert "rows.exported" not in [event["action"] for event in client.fetch("/v1/audit")["items"]]


def test_a_report_is_drawn_once_for_all_who_ask(server, client, study):
    def without_children():
        for child in server.children():
            child.kill()
            until(partial(is_gone, child))
        return server.children()

    dead = without_children()
    answers = set(map(answer_on, [sent(client, f"{study.path}/report") for _ in range(4)]))
    assert len(set(server.children()) - set(dead)) == 1
    dead = without_children()
    assert answers == {(200, client.get(f"{study.path}/report").content)}
    assert set(server.children()) <= set(dead)
    client.delete(study.path)
    problem(client.get(f"{study.path}/report"), 404, "not_found")


@pytest.mark.parametrize(
    ("path", "body"),
    [("/v1/datasets", {"files": {"file": ("a.csv", students())}}), ("/v1/analyses", {"json": CHEAP})],
    ids=["upload", "spec"],
)
def test_a_stalled_body_times_out_and_leaves_nothing(server, client, path, body):
    status, document = answer_on(sent(client, path, "POST", -100, **body))
    assert (status, json.loads(document)["code"]) == (408, "request_timeout")
    assert scratch(server) == client.fetch(path)["items"] == []


def test_an_upload_that_is_broken_off_leaves_nothing(server, client):
    with sent(client, "/v1/datasets", "POST", -100, files={"file": ("a.csv", students())}):
        until(lambda: scratch(server))
    until(lambda: server.events("request", project=client.project))
    assert scratch(server) == client.fetch("/v1/datasets")["items"] == []


def test_a_fault_in_storing_is_not_blamed_on_the_file(server, client):
    def execute(statement):
        with database_of(server).write() as connection:
            connection.exec_driver_sql(statement)

    execute("CREATE TRIGGER fault BEFORE INSERT ON datasets BEGIN SELECT RAISE(ABORT, 'refused'); END")
    try:
        problem(client.post("/v1/datasets", files={"file": ("a.csv", students())}), 500, "internal_error")
    finally:
        execute("DROP TRIGGER fault")


@pytest.fixture
def inside(server, tmp_path):
    """A second API on the server's database, in this process."""
    settings = Settings(database_url=None, broker_url=None, data_dir=server.data_dir, warm_up=False)
    runtime = Runtime(settings, tmp_path, None)
    api = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(runtime)), base_url="http://api")
    with start_blocking_portal() as portal:

        def ask(client, path, method="GET", **arguments):
            key = {"Authorization": client.headers["authorization"]}
            return portal.call(partial(api.request, method, path, headers=key, **arguments))

        yield SimpleNamespace(ask=ask, runtime=runtime)
    runtime.children.stop()


@pytest.mark.parametrize(
    ("failure", "status", "code"),
    [
        ("reading SIGSEGV", 422, "unreadable_file"),
        ("reading SIGKILL", 503, "process_died"),
        ("reading bug", 500, "internal_error"),
        ("storing SIGSEGV", 503, "process_died"),
        ("storing outage", 503, "database_unavailable"),
        ("reading full", 507, "disk_full"),
    ],
)
def test_only_a_reader_that_crashes_is_blamed_on_the_file(inside, client, monkeypatch, failure, status, code):
    monkeypatch.setattr(datasets, "ingest", crashes.failing)
    problem(inside.ask(client, "/v1/datasets", "POST", files={"file": (failure, b"a,b")}), status, code)


def test_a_viewers_answers_are_worked_out_once_and_kept_apart_from_an_analysts(
    inside, server, client, study, monkeypatch
):
    masked, mask = [], reading.mask_result
    monkeypatch.setattr(reading, "mask_result", lambda *arguments: masked.append(1) or mask(*arguments))
    viewer = client_for(server, client.project, "viewer")
    paths = [f"{study.path}/result", f"{study.path}/balance", f"{study.path}/balance?format=csv", "/v1/estimates"]
    for path in paths * 2:
        assert [inside.ask(each, path).status_code for each in (client, viewer)] == [200, 200]
    assert len(masked) == len(paths)
    inside.runtime.cache.forget(study.id)
    inside.ask(viewer, paths[0])
    assert len(masked) == len(paths) + 1
