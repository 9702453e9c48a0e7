"""A finished analysis's aggregates: the result, its balance tables and the report."""

from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from propensa.result import BalanceRow, Result
from propensa_service import exports
from propensa_service.access import Caller
from propensa_service.api.downloads import CSV, also_as, attached
from propensa_service.api.fields import AnalysisId, Page
from propensa_service.problems import declared
from propensa_service.reading import placed_estimates, result_for
from propensa_service.runtime import Here
from propensa_store import analyses

router = APIRouter(prefix="/v1/analyses/{id}", tags=["results"], responses=declared(404, 409))

# The report needs its own styles and pictures, and nothing else: no script, and no request to anywhere.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


class Place(BaseModel):
    outcome: str = Field(description="The outcome's column.")
    event: str | None = Field(description="For a binary outcome, the value that counts as the event.")
    subgroup: str | None = Field(description="The subgroup's column; null for the whole sample.")
    subgroup_level: str | None = Field(description="The subgroup's level.")
    name: str = Field(description="The method's name in the spec.")
    method: str = Field(description="The method's type.")


class BalanceItem(BalanceRow, Place):
    """One covariate's balance under one method."""


class BalancePage(Page):
    items: list[BalanceItem] = Field(description="Every balance row, on one page, in the result's order.")


@router.get("/result", response_model=Result)
def get_result(id: AnalysisId, runtime: Here, actor: Caller) -> Response:
    """Everything that the analysis found. For a viewer, small cells are masked."""
    analyses.succeeded(runtime.database, actor.project, id)
    if actor.is_viewer:
        document = result_for(runtime, actor.is_viewer, id).model_dump_json()
    else:
        document = analyses.result_document(runtime.database, id)
    return Response(document, media_type="application/json")


@router.get("/balance", response_model=BalancePage, responses=also_as(CSV))
def get_balance(
    id: AnalysisId,
    runtime: Here,
    actor: Caller,
    format: Annotated[Literal["json", "csv"], Query(description="The answer's format.")] = "json",
) -> BalancePage | Response:
    """The balance tables of every outcome, method and subgroup, as one flat list."""
    analyses.succeeded(runtime.database, actor.project, id)
    items = [
        BalanceItem(**placed.place, **dict(row))
        for placed in placed_estimates(result_for(runtime, actor.is_viewer, id))
        if placed.estimate
        for row in placed.estimate.balance
    ]
    if format == "json":
        return BalancePage(items=items, next_cursor=None)
    table = {name: [getattr(item, name) for item in items] for name in BalanceItem.model_fields}
    return attached(Response(exports.columns_as_csv(table), media_type=CSV), f"balance-{id}.csv")


@router.get("/report", response_class=HTMLResponse, responses=declared(413))
async def get_report(id: AnalysisId, runtime: Here, actor: Caller) -> Response:
    """One self-contained HTML page. Small cells are masked for everyone, since reports get passed on."""
    analysis = await to_thread.run_sync(analyses.succeeded, runtime.database, actor.project, id)
    document = await to_thread.run_sync(analyses.result_document, runtime.database, id)
    advice = "Analyse fewer outcomes or subgroups at once."
    page = await runtime.children.call(
        exports.report, document, analysis.name, runtime.settings.min_cell, doing="Drawing the report", advice=advice
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})
