"""The project's changes, as a feed without gaps."""

from datetime import datetime
from functools import partial

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from propensa_service.access import Caller, identify
from propensa_service.api.fields import Cursor, Limit, Wait
from propensa_service.runtime import Here
from propensa_store import events

router = APIRouter(prefix="/v1/events", tags=["events"])


class Event(BaseModel):
    """One change. It holds ids and states, and never a result."""

    id: str = Field(description="The event's id, which is also the cursor after it.")
    type: str = Field(
        description="`dataset.uploaded`, `dataset.deleted`, `analysis.deleted`, or `analysis.` and the new status, "
        "as in `analysis.succeeded`. New types may appear."
    )
    dataset_id: str | None = Field(description="The dataset, or the analysis's dataset.")
    analysis_id: str | None = Field(description="The analysis, if it concerns one.")
    created_at: datetime = Field(description="When it happened.")


class EventPage(BaseModel):
    items: list[Event] = Field(description="Oldest first.")
    next_cursor: str = Field(description="Pass it as `cursor` for what follows, now or later. It is never null.")


@router.get("")
async def list_events(
    runtime: Here, actor: Caller, request: Request, cursor: Cursor = None, wait: Wait = 0, limit: Limit = 100
) -> EventPage:
    """What happened in the project after the cursor. With `wait`, the answer is held until something has."""
    after = cursor or events.START
    read = partial(events.page, runtime.database, actor.project, after, limit)
    admit = partial(identify, runtime, request.scope)
    found = await runtime.endings.poll((actor.project, None), read, bool, wait, admit)
    return EventPage(items=[Event(**event._asdict()) for event in found], next_cursor=found[-1].id if found else after)
