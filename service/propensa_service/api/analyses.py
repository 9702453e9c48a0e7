"""Submitting, watching, cancelling and deleting analyses."""

import hashlib
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from propensa.errors import Notice
from propensa.pipeline.check import check_spec
from propensa.pipeline.cost import refuse_too_large
from propensa.privacy import mask_notice, mask_spec
from propensa.spec import Spec
from propensa.spec.fields import Text
from propensa.table.profile import TableProfile
from propensa_service.access import Analyst, Caller, identify
from propensa_service.api import fields
from propensa_service.api.fields import AnalysisId, IdempotencyKey, Labels, Page
from propensa_service.problems import declared
from propensa_service.runtime import Here, Runtime
from propensa_store import analyses, datasets, events, formats, jobs, tables
from propensa_store.database import Record
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_worker import logs

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/analyses", tags=["analyses"])

_CURSOR = rf"^{tables.ID_PATTERN}(\.[0-9]{{1,17}})?$"  # the last id, and the project's stamp when the listing began
EXAMPLE: dict[str, Any] = {
    "dataset_id": "18f3c2a94be01d5c7a40e6b19d2f8c33",
    "treatment": {"column": "tutoring", "treated": "yes"},
    "outcomes": [{"column": "gpa"}, {"column": "status", "event": "Dropout"}],
    "covariates": ["hs_gpa", "sat", "first_generation"],
    "labels": {"campus": "North"},
}


class AnalysisRequest(Spec):
    """A spec, and the dataset to run it on."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    dataset_id: Text = Field(description="The `id` that the upload gave.")
    name: Text | None = Field(None, description="Titles the report.")
    labels: Labels = {}


class Progress(BaseModel):
    stage: str = Field(description="What is being done. New stages may appear.")
    fraction: float = Field(description="How much of the job is done, from 0 to 1.")


class Analysis(BaseModel):
    """A job and its state."""

    id: str = Field(description="The analysis's id.")
    dataset_id: str = Field(description="Its dataset, which may since have been deleted.")
    name: str | None = Field(description="As given.")
    labels: dict[str, str] = Field(description="As given.")
    status: jobs.Status = Field(description="`succeeded`, `failed` and `cancelled` are final.")
    progress: Progress = Field(description="How far it has come.")
    error: Notice | None = Field(description="Why it failed.")
    spec: Spec = Field(description="What it runs.")
    attempts: int = Field(description="How often a worker has started it.")
    created_at: datetime = Field(description="When it was submitted.")
    started_at: datetime | None = Field(description="When its latest attempt began.")
    finished_at: datetime | None = Field(description="When it reached its final state.")
    updated_at: datetime = Field(description="When any of this last changed.")


class AnalysisPage(Page):
    items: list[Analysis] = Field(description="Newest first.")


def _shown(analysis: Record, actor: Actor, **instead: Any) -> Analysis:
    values = analysis._asdict() | instead
    spec = formats.read_spec(analysis.spec, analysis.format_version)
    error = values["error"] and Notice(**values["error"])
    if actor.is_viewer:
        spec, error = mask_spec(spec), error and mask_notice(error)
    progress = Progress(stage=values["stage"], fraction=values["fraction"])
    return Analysis(**values | {"spec": spec, "error": error, "progress": progress, "attempts": values["attempt"]})


def enqueue(runtime: Runtime, actor: Actor, request: AnalysisRequest, key: str | None) -> Record:
    def same(stored: Record) -> bool:
        spec = formats.read_spec(stored.spec, stored.format_version)
        return all(value == getattr(spec if name in Spec.model_fields else stored, name) for name, value in request)

    database, settings = runtime.database, runtime.settings
    idempotency = Idempotency.of(key, request.model_dump(mode="json"), same)
    if earlier := idempotency.look_up(database, tables.analyses, actor.project):
        return earlier
    dataset = datasets.get(database, actor.project, request.dataset_id, "/dataset_id")
    profile = TableProfile.model_validate_json(dataset.profile)
    check_spec(request, profile)
    seconds, result_bytes = settings.max_job_seconds, settings.max_result_bytes
    cost = refuse_too_large(request, profile, seconds=seconds, result_bytes=result_bytes, threads=settings.job_threads)
    queue = jobs.queue_for(cost.seconds)
    new = analyses.NewAnalysis(dataset.id, request.name, request.labels, request, idempotency, queue)
    analysis = analyses.create(database, actor, new, settings.max_queued_jobs)
    runtime.workers.wake()
    log.info("job queued", extra=logs.fields(analysis_id=analysis.id, project=actor.project, queue=queue))
    return analysis


@router.post("", status_code=202, responses=declared(400, 403, 404, 408, 409, 413, 429))
def submit_analysis(
    request: AnalysisRequest, runtime: Here, actor: Analyst, response: Response, key: IdempotencyKey = None
) -> Analysis:
    """Queue an analysis. Whatever the spec and the dataset's columns already show to be wrong is a 422."""
    analysis = enqueue(runtime, actor, request, key)
    response.headers["Location"] = f"/v1/analyses/{analysis.id}"
    # As it stood when it was new, so that a repeated request gets the very same answer.
    new = {"error": None, "attempt": 0, "started_at": None, "finished_at": None}
    return _shown(analysis, actor, **jobs.WAITING, **new, updated_at=analysis.created_at)


def _in_utc(text: str) -> datetime:
    """Pydantic alone would take a year for a count of seconds."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("must be an ISO date or time, such as 2026-09-01T08:00:00Z") from None


@router.get("", responses=declared(409))
def list_analyses(
    runtime: Here,
    actor: Caller,
    status: Annotated[jobs.Status | None, Query(description="Only analyses in this state.")] = None,
    dataset_id: fields.DatasetFilter = None,
    label: fields.LabelFilter = None,
    updated_after: Annotated[
        Annotated[datetime, BeforeValidator(_in_utc)] | None,
        Query(description="Only those changed later than this; UTC unless it names a zone."),
    ] = None,
    limit: fields.Limit = 50,
    cursor: Annotated[str | None, Query(pattern=_CURSOR, description=fields.CURSOR)] = None,
) -> AnalysisPage:
    """The project's analyses."""
    search = analyses.Search(status, dataset_id, fields.label_pairs(label), updated_after)
    after, _, stamp = (cursor or "").partition(".")
    began = int(stamp) if stamp else events.latest_stamp(runtime.database, actor.project)
    # An analysis on an earlier page may have changed since. A later time on this one would make a poll skip that.
    latest = events.EPOCH + began * events.TICK if stamp else datetime.max.replace(tzinfo=UTC)
    found = analyses.page(runtime.database, actor.project, search, after, limit)
    page = fields.paged(found, limit, lambda job: _shown(job, actor, updated_at=min(job.updated_at, latest)))
    return AnalysisPage(items=page["items"], next_cursor=page["next_cursor"] and f"{page['next_cursor']}.{began}")


async def await_ending(
    runtime: Runtime, project: str, id: str, seconds: float, admit: Callable[[], Awaitable[object]] | None = None
) -> Record:
    read = partial(analyses.get, runtime.database, project, id)
    return await runtime.endings.poll((project, id), read, lambda job: job.status not in jobs.ACTIVE, seconds, admit)


@router.get(
    "/{id}",
    response_model=Analysis,
    responses={304: {"description": "Unchanged since the `ETag` in `If-None-Match`."}, **declared(404, 409)},
)
async def get_analysis(
    id: AnalysisId,
    runtime: Here,
    actor: Caller,
    request: Request,
    wait: fields.Wait = 0,
    known: Annotated[str | None, Header(alias="If-None-Match", description="An earlier `ETag`.")] = None,
) -> Response:
    """An analysis's status and progress. With `wait`, the answer is held until the job ends."""
    analysis = await await_ending(runtime, actor.project, id, wait, partial(identify, runtime, request.scope))
    body = _shown(analysis, actor).model_dump_json().encode()
    etag = f'"{hashlib.sha256(body).hexdigest()[:24]}"'
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    if known and (etag in known or known == "*"):
        return Response(None, 304, headers)
    return Response(body, 200, headers, "application/json")


@router.post("/{id}/cancel", responses=declared(403, 404, 409))
def cancel_analysis(id: AnalysisId, runtime: Here, actor: Analyst) -> Analysis:
    """Stop an analysis. One that has already ended stays as it is."""
    return _shown(analyses.cancel(runtime.database, actor, id), actor)


@router.delete("/{id}", status_code=204, responses=declared(403, 404))
def delete_analysis(id: AnalysisId, runtime: Here, actor: Analyst) -> None:
    """Stop an analysis, and erase it with its result and rows."""
    analyses.erase(runtime.database, actor, id)
