"""Analyses as a client sees them: submitted, listed, cancelled, read and deleted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from propensa.result import FORMAT_VERSION
from propensa.spec import Spec
from propensa_store import audit, events, formats, jobs
from propensa_store.database import Database, Record, lock, newest_first
from propensa_store.errors import Conflict, Gone, QueueFull, not_found
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_store.tables import analyses, analysis_labels, datasets, new_id, results, row_chunks


@dataclass(frozen=True)
class NewAnalysis:
    dataset_id: str
    name: str | None
    labels: dict[str, str]
    spec: Spec
    idempotency: Idempotency
    queue: jobs.Queue


@dataclass(frozen=True)
class Search:
    status: str | None = None
    dataset_id: str | None = None
    labels: Sequence[tuple[str, str]] = field(default_factory=list)
    updated_after: datetime | None = None


def create(database: Database, actor: Actor, new: NewAnalysis, max_queued: int) -> Record:
    project = actor.project
    with database.write() as connection:
        if earlier := new.idempotency.earlier(connection, analyses, project):
            return earlier
        # Held to the commit, so that the dataset's deletion cannot miss this job.
        dataset = select(datasets.c.id).filter_by(id=new.dataset_id, project=project)
        if connection.scalar(dataset.with_for_update(read=True)) is None:
            raise not_found("dataset", "/dataset_id")
        lock(connection, f"queue {project}")
        queued = select(func.count()).select_from(analyses).filter_by(status="queued", project=project)
        if connection.execute(queued).scalar_one() >= max_queued:
            raise QueueFull(
                "queue_full",
                f"The project already has {max_queued} analyses waiting, which is the limit. "
                "Submit again when some have run, or cancel some.",
            )
        id = new_id()
        moment = events.record(connection, project, events.Change("analysis.queued", new.dataset_id, id))
        created = connection.execute(
            insert(analyses).returning(analyses),
            {
                "id": id,
                "project": project,
                "dataset_id": new.dataset_id,
                "name": new.name,
                "labels": new.labels,
                "spec": new.spec.model_dump_json(include=set(Spec.model_fields)),
                "format_version": FORMAT_VERSION,
                "queue": new.queue,
                **jobs.WAITING,
                "attempt": 0,
                "lost_attempts": 0,
                "idempotency_key": new.idempotency.key,
                "fingerprint": new.idempotency.fingerprint,
                "created_at": moment,
                "updated_at": moment,
            },
        ).one()
        if new.labels:
            labels = [{"analysis_id": id, "key": key, "value": value} for key, value in new.labels.items()]
            connection.execute(insert(analysis_labels), labels)
        audit.record(connection, actor, "analysis.submitted", id)
    return created


_BY_ID = select(analyses).where(analyses.c.id == bindparam("id"))


def get(database: Database, project: str, id: str) -> Record:
    analysis = database.first(_BY_ID, id=id)
    if analysis is None or analysis.project != project:
        raise not_found("analysis")
    return analysis


def page(database: Database, project: str, search: Search, cursor: str | None, limit: int) -> Sequence[Record]:
    query = select(analyses).filter_by(project=project)
    if search.status:
        query = query.filter_by(status=search.status)
    if search.dataset_id:
        query = query.filter_by(dataset_id=search.dataset_id)
    if search.updated_after:
        query = query.where(analyses.c.updated_at > search.updated_after)
    for key, value in search.labels:
        labelled = select(analysis_labels.c.analysis_id).filter_by(key=key, value=value)
        query = query.where(analyses.c.id.in_(labelled))
    return database.all(newest_first(query, cursor, limit))


def cancel(database: Database, actor: Actor, id: str) -> Record:
    with database.write() as connection:
        own = (analyses.c.id == id) & (analyses.c.project == actor.project)
        if jobs.announce(connection, jobs.cancel_where(connection, own)):
            audit.record(connection, actor, "analysis.cancelled", id)
    return get(database, actor.project, id)


def erase(database: Database, actor: Actor, id: str) -> None:
    """Delete an analysis with all its output. A worker that runs it finds its lease gone, and stops."""

    def deletion(connection: Connection) -> None:
        deleting = delete(analyses).filter_by(id=id, project=actor.project).returning(analyses.c.dataset_id)
        if dataset_id := connection.scalar(deleting):
            audit.record(connection, actor, "analysis.deleted", id)
            events.record(connection, actor.project, events.Change("analysis.deleted", dataset_id, id))
        elif not audit.happened(connection, actor.project, "analysis.deleted", id):
            raise not_found("analysis")

    database.write_with_reserve(deletion)
    database.scrub()


def succeeded(database: Database, project: str, id: str) -> Record:
    """The analysis, if it has a result."""
    analysis = get(database, project, id)
    if analysis.status in jobs.ACTIVE:
        message = f"The analysis is {analysis.status}. Wait for it with GET /v1/analyses/{id}?wait=55."
        raise Conflict("not_finished", message)
    if analysis.status == "failed":
        message = f"The analysis failed ({analysis.error['code']}). GET /v1/analyses/{id} says why."
        raise Conflict("failed", message)
    if analysis.status == "cancelled":
        raise Conflict("cancelled", "The analysis was cancelled, so it has no result. Submit it again.")
    return analysis


def result_document(database: Database, analysis_id: str) -> str:
    """The result as JSON, in the current format."""
    result = database.first(select(results.c.document).filter_by(analysis_id=analysis_id))
    if result is None:
        raise not_found("analysis")
    return formats.read_result(result.document)


def export_rows(
    database: Database, actor: Actor, id: str, start: int = 0, stop: float = math.inf
) -> tuple[int, Iterator[Record]]:
    """How many rows there are, and the chunks that hold `start` to `stop`, one at a time. Every export is audited."""
    succeeded(database, actor.project, id)
    erased = Gone("rows_erased", "The dataset was deleted, and this analysis's rows with it. Its result stays.")
    spans = database.all(select(*row_chunks.c["start", "stop"]).filter_by(analysis_id=id).order_by("start"))
    if not spans:
        raise erased
    with database.write() as connection:
        audit.record(connection, actor, "rows.exported", id)

    def fetch(span: Record) -> Record:
        chunk = database.first(select(row_chunks).filter_by(analysis_id=id, start=span.start))
        if chunk is None:
            raise erased
        return chunk

    return spans[-1].stop, (fetch(span) for span in spans if span.stop > start and span.start < stop)
