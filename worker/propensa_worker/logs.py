"""Logs as JSON lines. They hold ids, codes and times, and never a student's values."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from propensa_store.database import UNAVAILABLE
from propensa_store.outages import cause_of

log = logging.getLogger(__name__)

analysis_id: ContextVar[str | None] = ContextVar("analysis_id", default=None)
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def fields(**values: Any) -> dict[str, Any]:
    """The `extra` of a log call."""
    return {"fields": values}


def where_raised(error: BaseException) -> list[str]:
    """An exception's type and frames. Its message is left out, since that may quote cells."""
    frames = traceback.extract_tb(error.__traceback__)
    return [type(error).__name__, *(f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames)]


@contextmanager
def surviving(task: str) -> Iterator[None]:
    """Log a failure of work in the background, and go on."""
    try:
        yield
    except UNAVAILABLE as error:
        log.warning("database unavailable", extra=fields(task=task, **cause_of(error)))
    except Exception:
        log.exception("task failed", extra=fields(task=task))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "request_id": request_id.get(),
            "analysis_id": analysis_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry["exception"] = where_raised(record.exc_info[1])
            entry |= cause_of(record.exc_info[1])
        return json.dumps({key: value for key, value in entry.items() if value is not None}, default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("propensa_service", "propensa_worker"):
        logging.getLogger(package).setLevel(level.upper())
