"""Backups, limits, logs and metrics."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ByteSize

from propensa.result import FORMAT_VERSION
from propensa_service.app import create_app
from propensa_service.runtime import Runtime
from propensa_store import tables
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from propensa_worker.child import Child, Died
from tests.service.servers import CHEAP, count_rows, embedded, jobs_held, problem, project_of, until_running
from tests.support.server import Client, until

VERSION_1 = Path(__file__).with_name("stored_version_1.sql")


def test_what_is_stored_carries_its_format_version(server, study):
    assert study.result["format_version"] == FORMAT_VERSION
    assert count_rows(server, tables.analyses, id=study.id, format_version=FORMAT_VERSION) == 1


@pytest.fixture
def inside(tmp_path):
    """The API in this process, with one finished analysis."""
    with closing(sqlite3.connect(tmp_path / "propensa.db")) as database:
        database.executescript(VERSION_1.read_text() + "DELETE FROM analyses WHERE status = 'queued';")
    runtime = Runtime(Settings(database_url=None, broker_url=None, data_dir=tmp_path, warm_up=False), tmp_path, "key")
    migrate(runtime.database)
    transport = httpx.ASGITransport(create_app(runtime))
    client = httpx.AsyncClient(transport=transport, base_url="http://api", headers={"Authorization": "Bearer key"})
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(runtime.running()):

        def ask(path, method="GET", **arguments):
            return portal.call(partial(client.request, method, path, **arguments))

        id = ask("/v1/analyses").json()["items"][0]["id"]
        yield SimpleNamespace(runtime=runtime, ask=ask, id=id, path=f"/v1/analyses/{id}")


@pytest.mark.parametrize("part", ["report", "rows?format=csv"])
def test_a_download_past_a_limit_names_the_setting(inside, monkeypatch, part):
    def die(*_, **__):
        raise Died(-9)

    for setting, value, code in [
        ("max_upload_seconds", 0.001, "out_of_time"),
        ("max_upload_memory", ByteSize(1), "out_of_memory"),
    ]:
        with monkeypatch.context() as limit:
            limit.setattr(inside.runtime.settings, setting, value)
            assert setting.upper() in problem(inside.ask(f"{inside.path}/{part}"), 413, code)["detail"]
    monkeypatch.setattr(Child, "call", die)
    problem(inside.ask(f"{inside.path}/{part}"), 503, "process_died")


def test_only_a_failed_status_poll_is_logged_by_default(server, client, study):
    client.get(study.path, params={"wait": -1})
    polls = {"route": "/v1/analyses/{id}", "project": client.project}
    until(lambda: server.events("request", status=422, **polls))
    assert not server.events("request", status=200, **polls)


def test_a_backup_of_a_running_service_restores_everything(request, server, client, study, tmp_path):
    """By the steps of the operations page."""
    if url := server.settings.get("database_url"):
        postgres = request.getfixturevalue("postgres")
        restored = embedded(tmp_path, database_url=postgres.new_database())
        dump = subprocess.check_output([postgres.programs / "pg_dump", "--format=custom", url])
        restore = [postgres.programs / "pg_restore", "--dbname", restored.settings["database_url"]]
        subprocess.run(restore, input=dump, check=True)
    else:
        server.command("backup", str(tmp_path / "backup.db"))
        assert (tmp_path / "backup.db").stat().st_mode & 0o777 == 0o600
        restored = embedded(tmp_path)
        restored.data_dir.mkdir(0o700)
        shutil.copy(tmp_path / "backup.db", restored.data_dir / "propensa.db")
    with restored, Client(restored.url, client.headers["authorization"].split()[1]) as again:
        for path in ("/v1/audit", "/v1/datasets", f"{study.path}/result", f"{study.path}/rows"):
            assert again.fetch(path) == client.fetch(path)
        assert again.analyze(study.dataset, CHEAP)["outcomes"] == study.result["outcomes"]


def test_metrics_tell_the_operator_of_all_projects_and_a_project_of_its_own(server, client, study, runner):
    prometheus = Client(server.url, server.settings["metrics_key"])

    def metrics(reader=prometheus):
        families = text_string_to_metric_families(reader.get("/metrics").text)
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    nobody = {"where": [{"column": "sat", "op": "gte", "value": 10**6}]}
    code = client.wait(client.submit(study.dataset, CHEAP | nobody))["error"]["code"]
    with jobs_held(runner):
        ids = [client.submit(study.dataset, CHEAP) for _ in range(3)]
        until_running(client, ids[1])
        busy, own, neighbours = metrics(), metrics(client), metrics(project_of(server))
    for id in ids:
        client.wait(id)
    assert (busy["propensa_queue_depth",], busy["propensa_analyses", "running"]) == (1, 2)
    assert busy["propensa_queue_oldest_wait_seconds",] > 0 and busy["propensa_job_duration_seconds", "0.5"] > 0
    assert busy["propensa_job_failures", code] >= 1
    assert busy["propensa_http_request_duration_seconds_count", "/v1/analyses", "202"] >= 5
    assert (own["propensa_queue_depth",], own["propensa_analyses", "succeeded"]) == (1, 1)
    assert set(neighbours.values()) == {0}
    problem(prometheus.get("/v1/analyses"), 401, "unauthorized")
    assert metrics()["propensa_queue_depth",] == metrics()["propensa_queue_oldest_wait_seconds",] == 0
