"""Datasets: their description, and their columns as Parquet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete, insert, select

from propensa.table.profile import TableProfile
from propensa_store import audit, events, jobs
from propensa_store.database import Database, Record, newest_first, now
from propensa_store.errors import not_found
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_store.tables import analyses, dataset_chunks, datasets, new_id, row_chunks

CHUNK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class NewDataset:
    name: str
    labels: dict[str, str]
    sha256: str
    bytes: int
    idempotency: Idempotency


def create(
    database: Database, actor: Actor, new: NewDataset, profile: TableProfile, columns: Sequence[memoryview]
) -> str:
    """Store a dataset whole or not at all. `columns` holds a Parquet file for each column of the profile."""
    id, described = new_id(), profile.model_dump_json()
    chunks = [
        {"dataset_id": id, "column_number": number, "position": at, "data": column[at : at + CHUNK_BYTES]}
        for number, column in enumerate(columns)
        for at in range(0, len(column), CHUNK_BYTES)
    ]
    with database.write() as connection:
        if earlier := new.idempotency.earlier(connection, datasets, actor.project):
            return earlier.id
        connection.execute(
            insert(datasets),
            {
                "id": id,
                "project": actor.project,
                "name": new.name,
                "labels": new.labels,
                "profile": described,
                "sha256": new.sha256,
                "bytes": new.bytes,
                "idempotency_key": new.idempotency.key,
                "fingerprint": new.idempotency.fingerprint,
                "created_at": now(connection),
            },
        )
        connection.execute(insert(dataset_chunks), chunks)
        audit.record(connection, actor, "dataset.uploaded", id)
        events.record(connection, actor.project, events.Change("dataset.uploaded", id))
    return id


def get(database: Database, project: str, id: str, pointer: str | None = None) -> Record:
    dataset = database.first(select(datasets).filter_by(id=id, project=project))
    if dataset is None:
        raise not_found("dataset", pointer)
    return dataset


def page(database: Database, project: str, cursor: str | None, limit: int) -> Sequence[Record]:
    return database.all(newest_first(select(datasets).filter_by(project=project), cursor, limit))


def column_files(database: Database, id: str, numbers: Sequence[int]) -> list[bytes]:
    """The Parquet files of the columns with these numbers."""
    pieces: dict[int, list[bytes]] = {number: [] for number in numbers}
    query = (
        select(*dataset_chunks.c["column_number", "data"])
        .where(dataset_chunks.c.dataset_id == id, dataset_chunks.c.column_number.in_(numbers))
        .order_by(dataset_chunks.c.column_number, dataset_chunks.c.position)
    )
    for number, data in database.all(query):
        pieces[number].append(data)
    if not all(pieces.values()):
        raise not_found("dataset")
    return [b"".join(pieces[number]) for number in numbers]


def erase(database: Database, actor: Actor, id: str) -> None:
    """Cancel the dataset's jobs and erase its rows and their row-level output. Aggregates stay."""

    def deletion(connection: Connection) -> None:
        # In this order: a submission in flight holds the dataset's row, and a finishing job its analysis's.
        # Each step waits for them and then sees what they wrote.
        if connection.execute(delete(datasets).filter_by(id=id, project=actor.project)).rowcount:
            cancelled = jobs.cancel_where(connection, analyses.c.dataset_id == id)
            its_analyses = select(analyses.c.id).filter_by(dataset_id=id)
            connection.execute(delete(row_chunks).where(row_chunks.c.analysis_id.in_(its_analyses)))
            audit.record(connection, actor, "dataset.deleted", id)
            jobs.announce(connection, cancelled)
            events.record(connection, actor.project, events.Change("dataset.deleted", id))
        elif not audit.happened(connection, actor.project, "dataset.deleted", id):
            raise not_found("dataset")

    database.write_with_reserve(deletion)
    database.scrub()


def erase_older_than(database: Database, days: float) -> None:
    with database.engine.connect() as connection:
        cutoff = now(connection) - timedelta(days=days)
    for id, project in database.all(select(*datasets.c["id", "project"]).where(datasets.c.created_at < cutoff)):
        erase(database, Actor(project, "analyst", "retention"), id)
