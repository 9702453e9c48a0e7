"""Submitting, watching, cancelling and deleting analyses."""

import asyncio
import hashlib
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from propensa.errors import Notice
from propensa.pipeline.check import check_spec
from propensa.privacy import mask_notice, mask_spec
from propensa.spec import Spec
from propensa.spec.fields import Text
from propensa.table.profile import TableProfile
from propensa_service.access import Analyst, Caller
from propensa_service.api import fields
from propensa_service.api.fields import AnalysisId, IdempotencyKey, Labels, Page
from propensa_service.problems import declared
from propensa_service.runtime import Here, Runtime
from propensa_store import analyses, datasets, jobs, tables
from propensa_store.database import Record
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_worker import logs

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/analyses", tags=["analyses"])

RECHECK_SECONDS = 2  # in case an announcement was lost with the database's connection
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
    spec, error = Spec.model_validate_json(analysis.spec), values["error"] and Notice(**values["error"])
    if actor.is_viewer:
        spec, error = mask_spec(spec), error and mask_notice(error)
    progress = Progress(stage=values["stage"], fraction=values["fraction"])
    return Analysis(**values | {"spec": spec, "error": error, "progress": progress, "attempts": values["attempt"]})


def enqueue(runtime: Runtime, actor: Actor, request: AnalysisRequest, key: str | None) -> Record:
    database = runtime.database
    idempotency = Idempotency.of(key, request.model_dump(mode="json"))
    if earlier := idempotency.look_up(database, tables.analyses, actor.project):
        return earlier
    dataset = datasets.get(database, actor.project, request.dataset_id, "/dataset_id")
    check_spec(request, TableProfile.model_validate_json(dataset.profile))
    new = analyses.NewAnalysis(dataset.id, request.name, request.labels, request, idempotency)
    analysis = analyses.create(database, actor, new, runtime.settings.max_queued_jobs)
    runtime.workers.wake()
    log.info("job queued", extra=logs.fields(analysis_id=analysis.id, project=actor.project))
    return analysis


@router.post("", status_code=202, responses=declared(400, 403, 404, 409, 413, 429))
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


@router.get("")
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
    cursor: fields.Cursor = None,
) -> AnalysisPage:
    """The project's analyses."""
    search = analyses.Search(status, dataset_id, fields.label_pairs(label), updated_after)
    found = analyses.page(runtime.database, actor.project, search, cursor, limit)
    return AnalysisPage(**fields.paged(found, limit, lambda analysis: _shown(analysis, actor)))


async def await_ending(runtime: Runtime, project: str, id: str, seconds: float) -> Record:
    deadline = time.monotonic() + seconds
    # Watch before reading, so that no ending falls between the two.
    with runtime.endings.watch(id) as ended:
        while True:
            ended.clear()
            analysis = await to_thread.run_sync(analyses.get, runtime.database, project, id)
            left = deadline - time.monotonic()
            if analysis.status not in jobs.ACTIVE or left <= 0 or runtime.endings.closed:
                return analysis
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), min(left, RECHECK_SECONDS))


@router.get(
    "/{id}",
    response_model=Analysis,
    responses={304: {"description": "Unchanged since the `ETag` in `If-None-Match`."}, **declared(404)},
)
async def get_analysis(
    id: AnalysisId,
    runtime: Here,
    actor: Caller,
    wait: Annotated[float, Query(ge=0, le=55, description="Seconds to hold the answer until the job ends.")] = 0,
    known: Annotated[str | None, Header(alias="If-None-Match", description="An earlier `ETag`.")] = None,
) -> Response:
    """An analysis's status and progress."""
    body = _shown(await await_ending(runtime, actor.project, id, wait), actor).model_dump_json().encode()
    etag = f'"{hashlib.sha256(body).hexdigest()[:24]}"'
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    if known and (etag in known or known == "*"):
        return Response(None, 304, headers)
    return Response(body, 200, headers, "application/json")


@router.post("/{id}/cancel", responses=declared(403, 404))
def cancel_analysis(id: AnalysisId, runtime: Here, actor: Analyst) -> Analysis:
    """Stop an analysis. One that has already ended stays as it is."""
    return _shown(analyses.cancel(runtime.database, actor, id), actor)


@router.delete("/{id}", status_code=204, responses=declared(403, 404))
def delete_analysis(id: AnalysisId, runtime: Here, actor: Analyst) -> None:
    """Stop an analysis, and erase it with its result and rows."""
    analyses.erase(runtime.database, actor, id)
