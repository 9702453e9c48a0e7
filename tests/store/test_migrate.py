"""The schema, and what earlier and later releases stored."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import update

from propensa.result import FORMAT_VERSION
from propensa.spec import Spec
from propensa_store import formats, tables
from propensa_store.migrate import migrate
from tests.service.servers import CHEAP, client_for, database_of, embedded, problem, students

STORED = Path(__file__).parents[1] / "service"


def test_the_migrations_give_exactly_the_models_schema(database):
    migrate(database)
    with database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, tables.metadata) == []
        # Alembic does not compare primary keys.
        keys = {name: context.impl.dialect.get_pk_constraint(connection, name) for name in tables.metadata.tables}
    for name, table in tables.metadata.tables.items():
        assert keys[name]["constrained_columns"] == table.primary_key.columns.keys()


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    """A server on a database of release 0.1.0, which holds a dataset, a result with rows, and a queued job."""
    server = embedded(tmp_path_factory.mktemp("upgraded"))
    if request.param == "sqlite":
        server.data_dir.mkdir()
        with closing(sqlite3.connect(server.data_dir / "propensa.db")) as database:
            database.executescript((STORED / "stored_version_1.sql").read_text())
    else:
        server.settings["database_url"] = request.getfixturevalue("postgres").new_database()
        with psycopg.connect(server.settings["database_url"]) as database:
            database.execute((STORED / "stored_version_1_postgres.sql").read_text())
    with server:
        server.queued, server.finished = (each["id"] for each in server.client.fetch("/v1/analyses")["items"])
        yield server


def test_a_database_of_the_first_release_opens_whole(upgraded):
    client, path = upgraded.client, f"/v1/analyses/{upgraded.finished}"
    for reader in (client, client_for(upgraded, "default", "viewer")):
        for place in (f"{path}/result", f"{path}/balance", "/v1/estimates", "/v1/datasets"):
            assert reader.get(place).status_code == 200
    assert client.get(f"{path}/report").status_code == 200
    assert len(client.fetch(f"{path}/rows")["items"]) == 120
    # The queued one has the same spec, and runs on the stored dataset.
    then, now = (client.result(id)["outcomes"][0] for id in (upgraded.finished, upgraded.queued))
    assert now["unadjusted"]["estimate"] == pytest.approx(then["unadjusted"]["estimate"])
    assert [event["type"] for event in client.fetch("/v1/events")["items"]] == [
        "analysis.running",
        "analysis.succeeded",
    ]


def test_a_submission_from_before_the_upgrade_can_be_repeated(upgraded):
    body = CHEAP | {"dataset_id": upgraded.client.analysis(upgraded.queued)["dataset_id"]}
    headers = {"Idempotency-Key": "night run"}
    assert upgraded.client.fetch("/v1/analyses", "POST", json=body, headers=headers)["id"] == upgraded.queued
    problem(upgraded.client.post("/v1/analyses", json=body | {"seed": 5}, headers=headers), 409, "idempotency_conflict")


def test_an_upload_from_before_the_upgrade_can_be_repeated(upgraded):
    def post(**form):
        files = {"file": ("students.csv", students(120))}
        return upgraded.client.post("/v1/datasets", files=files, data=form, headers={"Idempotency-Key": "export"})

    with database_of(upgraded).write() as connection:
        id = connection.scalar(update(tables.datasets).values(idempotency_key="export").returning(tables.datasets.c.id))
    assert post().json().get("id") == id
    for other in ({"skip_rows": "[1]"}, {"decimal": "."}):
        problem(post(**other), 409, "idempotency_conflict")


def test_what_a_later_release_stored_is_refused_and_not_misread(upgraded):
    client, id = upgraded.client, upgraded.queued
    later = client.result(id) | {"format_version": FORMAT_VERSION + 1}
    with database_of(upgraded).write() as connection:
        connection.execute(update(tables.results).filter_by(analysis_id=id).values(document=json.dumps(later)))
    for part in ("result", "report"):
        problem(client.get(f"/v1/analyses/{id}/{part}"), 409, "newer_format")
    with database_of(upgraded).write() as connection:
        connection.execute(update(tables.analyses).filter_by(id=id).values(format_version=FORMAT_VERSION + 1))
    problem(client.get(f"/v1/analyses/{id}"), 409, "newer_format")


def test_an_earlier_format_goes_through_each_upgrade_in_turn(monkeypatch):
    monkeypatch.setattr(formats, "FORMAT_VERSION", 3)
    monkeypatch.setattr(formats, "SPEC_UPGRADES", {n: lambda d, n=n: d | {"seed": 10 * d["seed"] + n} for n in (1, 2)})
    monkeypatch.setattr(formats, "RESULT_UPGRADES", {2: lambda result: result | {"summary": "new"}})
    spec = CHEAP | {"seed": 7}
    assert formats.read_spec(json.dumps(spec), 1) == Spec(**CHEAP, seed=712)
    result = formats.read_result(json.dumps({"format_version": 2, "provenance": {"spec": spec}}))
    assert json.loads(result) == {"format_version": 3, "summary": "new", "provenance": {"spec": spec | {"seed": 72}}}
