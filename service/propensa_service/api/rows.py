"""Row-level output: for analysts only, and audited."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from propensa_service import exports
from propensa_service.access import Analyst
from propensa_service.api.downloads import CSV, JSON, PARQUET, also_as, attached
from propensa_service.api.fields import CURSOR, AnalysisId, Page
from propensa_service.connections import CostlyRoute
from propensa_service.problems import declared
from propensa_service.runtime import Here, Runtime
from propensa_store import analyses, parquet
from propensa_store.keys import Actor

router = APIRouter(
    prefix="/v1/analyses/{id}", tags=["results"], responses=declared(403, 404, 409, 410, 413), route_class=CostlyRoute
)

FILES = {"csv": (exports.rows_as_csv, CSV), "parquet": (exports.rows_as_parquet, PARQUET)}


class Row(BaseModel):
    """One row of the dataset under one outcome. Each method adds `weight_NAME`, `set_NAME` or `effect_NAME`."""

    model_config = ConfigDict(extra="allow")

    row: int = Field(description="The data row of the file, from 1.")
    id: str | None = Field(None, description="Its value in the spec's `id_column`.")
    outcome: str = Field(description="The outcome's column.")
    event: str | None = Field(None, description="For a binary outcome, the value that counts as the event.")
    treated: bool | None = Field(None, description="Whether it took part.")
    propensity: float | None = Field(None, description="Its score.")
    excluded: str | None = Field(None, description="Why it was left out.")


class RowPage(Page):
    items: list[Row] = Field(description="In the file's order, within each outcome.")


def _page(runtime: Runtime, actor: Actor, id: str, start: int, limit: int) -> Response:
    stop = start + limit
    total, chunks = analyses.export_rows(runtime.database, actor, id, start, stop)
    items: list[dict[str, Any]] = []
    for chunk in chunks:
        items += parquet.decode(chunk.data).slice(max(0, start - chunk.start), limit - len(items)).to_pylist()
    body = to_json({"items": items, "next_cursor": str(stop) if stop < total else None}, inf_nan_mode="null")
    return Response(body, media_type=JSON)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while block := file.read(2**20):
            yield block


@router.get("/rows", response_model=RowPage, responses=also_as(CSV, PARQUET))
async def get_rows(
    id: AnalysisId,
    runtime: Here,
    actor: Analyst,
    format: Annotated[
        Literal["json", "csv", "parquet"], Query(description="JSON comes in pages; a file holds every row.")
    ] = "json",
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most rows on a page.")] = 10_000,
    cursor: Annotated[str | None, Query(pattern="^[0-9]{1,15}$", description=CURSOR)] = None,
) -> Response:
    """Each row's score, weights, matched set and individual effect, or why it was left out."""
    if format == "json":
        return await to_thread.run_sync(
            _page, runtime, actor, id, int(cursor or 0), limit, limiter=runtime.children.threads
        )
    write, media_type = FILES[format]
    advice = "Fetch them in pages of JSON."
    # The file is unlinked before it is sent, so a broken download leaves nothing behind.
    with TemporaryDirectory(dir=runtime.scratch) as folder:
        path = Path(folder, "rows")
        await runtime.children.download(
            actor.project, write, runtime.settings, actor, id, path, doing="Writing the rows", advice=advice
        )
        file = path.open("rb")
    headers = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
    return attached(StreamingResponse(_blocks(file), 200, headers, media_type), f"rows-{id}.{format}")
