"""The audit log."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from propensa_service.access import Analyst
from propensa_service.api.fields import Cursor, Limit, Page, paged
from propensa_service.problems import declared
from propensa_service.runtime import Here
from propensa_store import audit

router = APIRouter(prefix="/v1/audit", tags=["audit"])


class AuditEvent(BaseModel):
    id: str = Field(description="The event's id.")
    action: str = Field(
        description="`dataset.uploaded`, `dataset.deleted`, `analysis.submitted`, `analysis.cancelled`, "
        "`analysis.deleted` or `rows.exported`."
    )
    target_id: str = Field(description="The dataset or analysis.")
    key_id: str | None = Field(description="The key that did it; null for the service's own key and for retention.")
    key_name: str = Field(description="That key's name.")
    created_at: datetime = Field(description="When.")


class AuditPage(Page):
    items: list[AuditEvent] = Field(description="Newest first.")


@router.get("", responses=declared(403))
def list_audit_events(runtime: Here, actor: Analyst, limit: Limit = 50, cursor: Cursor = None) -> AuditPage:
    """Who uploaded, analysed, exported rows or deleted in this project."""
    found = audit.page(runtime.database, actor.project, cursor, limit)
    return AuditPage(**paged(found, limit, lambda event: event._asdict()))
