"""A finished analysis's aggregates: the result, its balance tables and the report."""

from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from propensa.result import BalanceRow, Result
from propensa_service import exports
from propensa_service.access import Caller
from propensa_service.api.downloads import CSV, JSON, also_as, attached
from propensa_service.api.fields import AnalysisId, Page
from propensa_service.connections import CostlyRoute
from propensa_service.problems import declared
from propensa_service.reading import derived, placed_estimates
from propensa_service.runtime import Here
from propensa_store import analyses

router = APIRouter(prefix="/v1/analyses/{id}", tags=["results"], responses=declared(404, 409), route_class=CostlyRoute)

# The report needs its own styles and pictures, and nothing else: no script, and no request to anywhere.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


class Place(BaseModel):
    outcome: str = Field(description="The outcome's column.")
    event: str | None = Field(description="For a binary outcome, the value that counts as the event.")
    subgroup: str | None = Field(description="The subgroup's column; null for the whole sample.")
    subgroup_level: str | None = Field(description="The subgroup's level.")
    name: str = Field(description="The method's name in the spec.")
    method: str = Field(description="The method's type.")
    role: str = Field(description="`outcome`, or `placebo`, whose effect is no finding.")


class BalanceItem(BalanceRow, Place):
    """One covariate's balance under one method."""


class BalancePage(Page):
    items: list[BalanceItem] = Field(description="Every balance row, on one page, in the result's order.")


def _as_json(model: BaseModel) -> bytes:
    return model.model_dump_json().encode()


def _balance(result: Result) -> list[BalanceItem]:
    return [
        BalanceItem(**placed.place, **dict(row))
        for placed in placed_estimates(result)
        if placed.estimate
        for row in placed.estimate.balance
    ]


def _balance_json(result: Result) -> bytes:
    return _as_json(BalancePage(items=_balance(result), next_cursor=None))


def _balance_csv(result: Result) -> bytes:
    items = _balance(result)
    return exports.columns_as_csv({name: [getattr(item, name) for item in items] for name in BalanceItem.model_fields})


@router.get("/result", response_model=Result)
async def get_result(id: AnalysisId, runtime: Here, actor: Caller) -> Response:
    """Everything that the analysis found. For a viewer, figures are rounded and small groups withheld."""
    await to_thread.run_sync(analyses.succeeded, runtime.database, actor.project, id)
    if actor.is_viewer:
        return Response(await derived(runtime, True, id, _as_json), media_type=JSON)
    return Response(await to_thread.run_sync(analyses.result_document, runtime.database, id), media_type=JSON)


@router.get("/balance", response_model=BalancePage, responses=also_as(CSV))
async def get_balance(
    id: AnalysisId,
    runtime: Here,
    actor: Caller,
    format: Annotated[Literal["json", "csv"], Query(description="The answer's format.")] = "json",
) -> Response:
    """The balance tables of every outcome, method and subgroup, as one flat list."""
    await to_thread.run_sync(analyses.succeeded, runtime.database, actor.project, id)
    if format == "json":
        return Response(await derived(runtime, actor.is_viewer, id, _balance_json), media_type=JSON)
    table = await derived(runtime, actor.is_viewer, id, _balance_csv)
    return attached(Response(table, media_type=CSV), f"balance-{id}.csv")


@router.get("/report", response_class=HTMLResponse, responses=declared(413))
async def get_report(id: AnalysisId, runtime: Here, actor: Caller) -> Response:
    """One self-contained HTML page. It shows everyone only what a viewer may see, since reports get passed on."""
    analysis = await to_thread.run_sync(analyses.succeeded, runtime.database, actor.project, id)

    async def draw() -> bytes:
        words = {"doing": "Drawing the report", "advice": "Analyse fewer outcomes or subgroups at once."}
        return await runtime.children.download(
            actor.project, exports.report, runtime.settings, id, analysis.name, **words
        )

    page = await runtime.cache.get(id, "report", draw)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})
