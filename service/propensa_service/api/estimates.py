"""Estimates across analyses as flat rows, for dashboards."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query
from pydantic import Field
from pydantic_core import from_json, to_json

from propensa.errors import Notice
from propensa.result import ArmCounts, Count, Figure, Interval, Result, optional, several
from propensa_service.access import Caller
from propensa_service.api import fields
from propensa_service.api.results import Place
from propensa_service.connections import CostlyRoute
from propensa_service.problems import declared
from propensa_service.reading import Placed, derived, placed_estimates
from propensa_service.runtime import Here, Runtime
from propensa_store import analyses
from propensa_store.errors import NotFound
from propensa_store.keys import Actor
from propensa_store.tables import ID_PATTERN

router = APIRouter(prefix="/v1/estimates", tags=["results"], route_class=CostlyRoute)

BATCH = 200


class EstimateRow(Place):
    """One method's answer for one outcome, in the whole sample or in a subgroup's level."""

    analysis_id: str = Field(description="The analysis.")
    analysis_name: str | None = Field(description="Its name.")
    dataset_id: str = Field(description="Its dataset.")
    labels: dict[str, str] = Field(description="Its labels.")
    finished_at: datetime = Field(description="When it ended.")
    headline: bool = Field(description="Whether this is the first method, on the whole sample.")
    estimand: str = Field(description="`att`, `ate`, `atc` or `ato`.")
    population: str | None = optional("Whom the estimate describes.")
    estimate: Figure = optional("The effect; for a binary outcome, the risk difference.")
    std_error: Figure = optional("Its standard error.")
    interval: Interval | None = optional("Its 95% interval.")
    bounds: Interval | None = optional("Where the arms lose outcomes unevenly: how far that could move the effect.")
    p_value: Figure = optional("Two-sided, against no effect.")
    treated: Count = optional("Treated rows in the sample or level.")
    control: Count = optional("Control rows in the sample or level.")
    used: ArmCounts | None = optional("Rows with positive weight.")
    reliable: bool = Field(False, description="False when a check failed.")
    warning_codes: list[str] = several("The codes of the estimate's warnings.")
    error: Notice | None = optional("Why there is no estimate.")
    suppressed: bool = Field(False, description="Whether it is masked to protect a small group.")


class EstimatePage(fields.Page):
    items: list[EstimateRow] = Field(description="Newest analysis first, each in its result's order.")


def _flat(placed: Placed) -> dict[str, Any]:
    group = placed.level or placed.outcome
    row: dict[str, Any] = {**placed.place, "headline": placed.headline, "estimand": placed.method.estimand}
    if group.sample:
        row |= {"treated": group.sample.treated, "control": group.sample.control}
    if placed.estimate is None:
        return row | {
            "error": group.error,
            "suppressed": group.error is None or getattr(group, "suppressed", False),
        }
    figures = {name: value for name, value in placed.estimate if name in EstimateRow.model_fields}
    return row | figures | {"warning_codes": [warning.code for warning in placed.estimate.warnings]}


def _every_row(result: Result) -> bytes:
    return to_json(list(map(_flat, placed_estimates(result))), inf_nan_mode="null")


def _headlines(result: Result) -> bytes:
    return to_json([_flat(placed) for placed in placed_estimates(result) if placed.headline], inf_nan_mode="null")


async def _rows(
    runtime: Runtime, actor: Actor, search: analyses.Search, headline: bool, cursor: str
) -> AsyncGenerator[tuple[str, dict[str, Any]]]:
    """Every row from the cursor on, each with the cursor that would begin with it."""
    first, _, skipped = cursor.partition(".")
    after = first and first + "0"  # sorts just after `first`, so that the page begins with it
    while found := await to_thread.run_sync(analyses.page, runtime.database, actor.project, search, after, BATCH):
        for analysis in found:
            about = {"analysis_id": analysis.id, "analysis_name": analysis.name}
            about |= {name: getattr(analysis, name) for name in ("dataset_id", "labels", "finished_at")}
            start = int(skipped) if analysis.id == first else 0
            with suppress(NotFound):  # deleted since it was listed
                rows = await derived(runtime, actor.is_viewer, analysis.id, _headlines if headline else _every_row)
                for number, row in enumerate(from_json(rows)[start:], start):
                    yield f"{analysis.id}.{number}", about | row
        after = found[-1].id


@router.get("", responses=declared(409))
async def list_estimates(
    runtime: Here,
    actor: Caller,
    label: fields.LabelFilter = None,
    dataset_id: fields.DatasetFilter = None,
    headline: Annotated[bool, Query(description="Only each outcome's headline.")] = False,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most rows on a page.")] = 2000,
    cursor: Annotated[str | None, Query(pattern=rf"^{ID_PATTERN}\.[0-9]{{1,9}}$", description=fields.CURSOR)] = None,
) -> EstimatePage:
    """The estimates of every succeeded analysis. For a viewer, figures are rounded and small groups withheld."""
    search = analyses.Search("succeeded", dataset_id, fields.label_pairs(label))
    items: list[EstimateRow] = []
    async with aclosing(_rows(runtime, actor, search, headline, cursor or "")) as rows:
        async for position, row in rows:
            if len(items) == limit:
                return EstimatePage(items=items, next_cursor=position)
            items.append(EstimateRow(**row))
    return EstimatePage(items=items, next_cursor=None)
