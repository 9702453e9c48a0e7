"""Real faults, with Postgres, Redis and two Celery workers. Each job ends once, with undisturbed numbers."""

import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace

import httpx
import psycopg
import pytest
import redis

from propensa_store import tables
from propensa_store.settings import Settings
from propensa_worker.broker import QUEUE_NAMES, TASK, celery_app
from propensa_worker.upkeep import BEAT_SECONDS
from tests.conftest import started
from tests.service.servers import (
    CHEAP,
    count_rows,
    embedded,
    is_gone,
    jobs_held,
    problem,
    students,
    until_running,
)
from tests.support.cluster import Postgres, Redis, cluster, free_port
from tests.support.server import CELERY, Command, environment, until

SETTINGS = {"warm_up": False, "slots": 1, "lease_seconds": 3, "log_level": "debug"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        started(Postgres) as postgres,
        started(Redis) as broker,
        cluster(tmp_path_factory.mktemp("faults"), postgres, broker, workers=2, **SETTINGS) as parts,
    ):
        dataset = parts.api.client.upload(students())
        undisturbed = parts.api.client.analyze(dataset, CHEAP)["outcomes"]
        yield SimpleNamespace(**vars(parts), client=parts.api.client, dataset=dataset, undisturbed=undisturbed)


def holder(site, id, attempt=1):
    """The worker that runs this attempt, and its child."""

    def found():
        for worker in site.workers:
            if worker.events("job started", analysis_id=id, attempt=attempt):
                return next(((worker, child) for child in worker.children() if not is_gone(child)), None)
        return None

    return until(found)


@contextmanager
def a_running_job(site):
    with jobs_held(*site.workers):
        id = site.client.submit(site.dataset, CHEAP)
        yield id, *holder(site, id)


def ends_well(site, id, attempts=None):
    assert site.client.result(id, 120)["outcomes"] == site.undisturbed

    def recordings():
        ended = {"analysis_id": id, "ending": "succeeded", "recorded": True}
        return [event for worker in site.workers for event in worker.events("job ended", **ended)]

    assert len(until(recordings)) == 1
    assert attempts in (None, site.client.analysis(id)["attempts"])


def lost_attempts(site, id):
    return next(n for n in range(10) if count_rows(site.api, tables.analyses, id=id, lost_attempts=n))


def test_a_killed_child_costs_one_attempt(site):
    with a_running_job(site) as (id, _, child):
        child.kill()
    ends_well(site, id, attempts=2)


def test_a_job_that_keeps_killing_its_process_fails_with_a_reason(site):
    with a_running_job(site) as (id, _, _):
        for attempt in (1, 2, 3):
            holder(site, id, attempt)[1].kill()
        analysis = site.client.wait(id)
    assert (analysis["status"], analysis["error"]["code"], analysis["attempts"]) == ("failed", "worker_lost", 3)


def test_a_killed_workers_job_moves_to_the_other_and_its_child_dies(site):
    with a_running_job(site) as (id, worker, child):
        worker.kill()
    worker.launch()
    ends_well(site, id, attempts=2)
    until(lambda: is_gone(child))
    worker.expect(worker.ready)


def test_a_worker_frozen_past_its_lease_records_nothing_when_it_wakes(site):
    with a_running_job(site) as (id, worker, _):
        worker.process.send_signal(signal.SIGSTOP)
    try:
        ends_well(site, id, attempts=2)
        before = site.client.analysis(id)
    finally:
        worker.process.send_signal(signal.SIGCONT)
    until(lambda: worker.events("job ended", analysis_id=id, recorded=False))
    assert site.client.analysis(id) == before


def test_sigterm_gives_the_job_back_without_spending_an_attempt(site):
    with a_running_job(site) as (id, worker, child):
        assert worker.stop() == 0
        assert is_gone(child) and worker.events("job ended", analysis_id=id, ending="released")
    worker.launch()
    ends_well(site, id, attempts=2)
    assert lost_attempts(site, id) == 0
    worker.expect(worker.ready)


def test_a_cancel_ends_the_jobs_process(site):
    with a_running_job(site) as (id, _, child):
        assert site.client.fetch(f"/v1/analyses/{id}/cancel", "POST")["status"] == "cancelled"
        until(lambda: is_gone(child), 10)


def test_celerys_tools_and_flower_show_the_analysis_that_runs(site, tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")  # another program's
    monkeypatch.setenv("FLOWER_UNAUTHENTICATED_API", "true")
    port, app = free_port(), ["-A", "propensa_worker"]
    flower = Command(tmp_path, *app, "flower", "--address=127.0.0.1", f"--port={port}", **site.api.settings)
    flower.program = CELERY

    def shown(path):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/api/{path}", trust_env=False).json()
        return {}

    def states():
        return {task["state"] for task in shown("tasks").values() if id in (task["args"] or "")}

    flower.launch()
    try:
        until(lambda: sum(shown("workers?status=1").values()) == 2)
        with a_running_job(site) as (id, _, _):
            command = [CELERY, *app, "inspect", "active", "--json", "--timeout", "2"]
            active = json.loads(subprocess.check_output(command, env=environment(**site.api.settings)))
            assert len(active) == 2
            assert [(task["name"], task["args"]) for tasks in active.values() for task in tasks] == [(TASK, [id])]
            until(lambda: "STARTED" in states())
        until(lambda: states() == {"SUCCESS"})
    finally:
        flower.stop()


def test_a_message_that_comes_many_times_starts_the_job_once(site):
    with a_running_job(site) as (id, _, _), celery_app(Settings(**site.api.settings)) as app:
        for _ in range(20):
            app.send_task(TASK, [id], queue=QUEUE_NAMES["quick"])
        until(lambda: sum(len(worker.events("task skipped", analysis_id=id)) for worker in site.workers) >= 20)
    ends_well(site, id, attempts=1)


def test_jobs_outlive_a_flushed_a_stopped_and_a_restarted_redis(site):
    client, broker = site.client, redis.Redis.from_url(site.api.settings["broker_url"])
    with jobs_held(*site.workers):
        ids = [client.submit(site.dataset, CHEAP) for _ in range(3)]
        until_running(client, ids[1])
        for _ in range(2):
            until(lambda: any(ids[2].encode() in each for each in broker.lrange(QUEUE_NAMES["quick"], 0, -1)))
            broker.flushall()
        site.redis.stop()
    try:
        ids.append(client.submit(site.dataset, CHEAP))
        assert client.fetch("/readyz") == {"status": "ok", "broker": "unavailable"}
        ends_well(site, ids[0], attempts=1)
    finally:
        site.redis.start()
    until(lambda: client.fetch("/readyz") == {"status": "ok", "broker": "ok"})
    for id in ids:
        ends_well(site, id, attempts=1)
    with jobs_held(*site.workers):  # both workers take tasks again
        ids = [client.submit(site.dataset, CHEAP) for _ in range(2)]
        until_running(client, ids[1])
    for id in ids:
        ends_well(site, id, attempts=1)


def test_jobs_outlive_a_crash_of_postgres(site):
    client = site.client
    with jobs_held(*site.workers):
        ids = [client.submit(site.dataset, CHEAP) for _ in range(3)]
        until_running(client, ids[1])
        site.postgres.stop()
    try:
        problem(client.get("/readyz"), 503, "database_unavailable")
        problem(client.post("/v1/analyses", json=CHEAP | {"dataset_id": site.dataset}), 503, "database_unavailable")
        assert client.get("/healthz").status_code == 200
        until(lambda: all(worker.events("database unavailable") for worker in site.workers))
    finally:
        site.postgres.start()
    assert client.get("/readyz").status_code == 200
    for id in ids:
        ends_well(site, id)


def test_a_database_that_reads_but_cannot_write_is_not_hammered(site):
    def refusals():
        return sum(len(worker.events("database unavailable", task="claim")) for worker in site.workers)

    with psycopg.connect(site.api.settings["database_url"], autocommit=True) as connection:
        connection.execute(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER refuse BEFORE UPDATE ON analyses FOR EACH ROW EXECUTE FUNCTION refuse()"
        )
        before, began = refusals(), time.monotonic()
        id = site.client.submit(site.dataset, CHEAP)
        until(lambda: refusals() >= before + 10)
        tries, beats = refusals() - before, (time.monotonic() - began) / BEAT_SECONDS
        connection.execute("DROP FUNCTION refuse CASCADE")
    assert tries <= 1 + len(site.workers) * (beats + 2)  # the API publishes once, and each worker once a beat
    ends_well(site, id, attempts=1)


def test_an_api_killed_during_uploads_keeps_nothing_of_them(site):
    api, before = site.api, site.client.fetch("/v1/datasets")
    request = site.client.build_request("POST", "/v1/datasets", files={"file": ("a.csv", students())})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    whole = f"POST /v1/datasets HTTP/1.1\r\n{head}\r\n".encode() + request.read()
    address, scratch = ("127.0.0.1", site.client.base_url.port), api.data_dir / "propensa-scratch"
    with jobs_held(api), socket.create_connection(address) as arriving, socket.create_connection(address) as parsing:
        arriving.sendall(whole[:-1000])
        parsing.sendall(whole)
        until(lambda: any(scratch.glob("*/*")) and len(list(scratch.iterdir())) == 2)
        children = api.children()
        api.kill()
    until(lambda: all(map(is_gone, children)))
    api.start()
    assert site.client.fetch("/v1/datasets") == before
    assert list(scratch.iterdir()) == []


def test_the_embedded_server_finishes_its_jobs_after_a_kill_and_after_a_stop(tmp_path):
    with embedded(tmp_path, **SETTINGS) as server:
        client = server.client
        dataset = client.upload(students())
        undisturbed = client.analyze(dataset, CHEAP)["outcomes"]
        for interrupt in (server.kill, server.stop):
            with jobs_held(server):
                ids = [client.submit(dataset, CHEAP) for _ in range(2)]
                until_running(client, ids[0])
                children = server.children()
                interrupt()
            server.start()
            assert [client.result(id)["outcomes"] for id in ids] == [undisturbed] * 2
            assert [client.analysis(id)["attempts"] for id in ids] == [2, 1]
            assert all(map(is_gone, children))


@pytest.mark.parametrize(
    ("limit", "code"), [({"max_job_seconds": 0.5}, "out_of_time"), ({"max_job_memory": "60MB"}, "out_of_memory")]
)
def test_a_job_past_a_limit_fails_once_and_names_the_setting(tmp_path, limit, code):
    with embedded(tmp_path, **limit) as server:
        dataset = server.client.upload(students())
        with jobs_held(server) if code == "out_of_time" else nullcontext():
            analysis = server.client.wait(server.client.submit(dataset, CHEAP))
        assert (analysis["status"], analysis["error"]["code"], analysis["attempts"]) == ("failed", code, 1)
        assert f"PROPENSA_{next(iter(limit))}".upper() in analysis["error"]["message"]
        assert server.client.get("/readyz").status_code == 200
