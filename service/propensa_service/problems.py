"""Every HTTP error is an RFC 9457 problem document, made here."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from propensa.errors import InputError
from propensa_store.database import UNAVAILABLE
from propensa_store.errors import Conflict, Gone, NotFound, QueueFull
from propensa_store.outages import cause_of, is_disk_full
from propensa_worker.child import Unavailable
from propensa_worker.logs import fields

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS = 20

_STATUS_OF = {NotFound: 404, Conflict: 409, Gone: 410, QueueFull: 429}
# SQLSTATE's classes for bad data, a broken constraint and a bad statement: trying again would not help.
_OUR_FAULTS = ("22", "23", "42", "SQLITE_CONSTRAINT")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "10"},
    503: {"Retry-After": "5"},
}
_MEANINGS = {
    400: "The body could not be parsed.",
    401: "No valid key.",
    403: "A viewer's key may not do this.",
    404: "No such thing in the key's project.",
    408: "The body stopped arriving.",
    409: "It does not fit the current state; the `code` says why.",
    410: "The rows were erased with their dataset.",
    413: "Past a limit on size, time or memory.",
    422: "A field, a parameter or the file is at fault.",
    429: "The project's queue is full; see `Retry-After`.",
    500: "A fault in Propensa.",
    503: "The database is away, or a process died; try again.",
    507: "The server's disk is full.",
}


class Fault(BaseModel):
    """One field at fault."""

    pointer: str = Field(description="A JSON pointer into the body, or `/NAME` for a parameter or form field.")
    detail: str = Field(description="What is wrong with it.")


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    type: str = Field(description="Always `about:blank`: branch on `code`.")
    title: str = Field(description="The name of the HTTP status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="A stable name to branch on. New codes may appear.", examples=["not_found"])
    detail: str = Field(description="What happened and what to do.")
    errors: list[Fault] = Field(description="The fields at fault, if any.")
    columns: list[str] = Field(description="The dataset's columns that it concerns, if any.")


class Refusal(HTTPException):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


def declared(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's errors, for the contract."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def problem(
    status: int,
    code: str,
    detail: str,
    faults: Sequence[tuple[str, str]] = (),
    columns: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    document = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail,
        errors=[Fault(pointer=pointer, detail=text) for pointer, text in faults],
        columns=list(columns),
    ).model_dump()
    # What is quoted from a request may hold lone surrogates, which UTF-8 cannot carry.
    body = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return Response(body, status, headers or _HEADERS.get(status), MEDIA_TYPE)


def _pointer(location: Sequence[Any], body: Any, missing: bool) -> str:
    """Pydantic's location also names the branches of unions, which the request does not have."""
    source, *steps = location
    if source != "body" or not isinstance(body, dict):
        path = steps[:1]
    else:
        path = []
        for number, step in enumerate(steps, 1):
            is_last = number == len(steps)
            if isinstance(body, dict):
                is_tag = step in (body.get("type"), body.get("model"))
                is_there = step in body and (is_last or not is_tag)
            else:
                is_there = isinstance(body, list) and isinstance(step, int) and step < len(body)
            if is_there:
                body = body[step]
            elif not (missing and is_last):
                continue
            path.append(step)
    return "".join("/" + str(step)[:200].replace("~", "~0").replace("/", "~1") for step in path)


def _fault(error: Mapping[str, Any], body: Any) -> tuple[str, str]:
    kind, came = error["type"], error.get("input")
    if kind == "json_invalid":
        return "", f"The body is not JSON: {error['ctx']['error']} at character {error['loc'][-1]}."
    if isinstance(came, bytes):
        return "", "The body must be JSON, sent with 'Content-Type: application/json'."
    text = error["msg"].removeprefix("Value error, ")[:500]
    if kind == "extra_forbidden":
        text = "Unknown field; check its spelling against /docs"
    elif kind != "missing" and isinstance(came, str | int | float):
        text += f" (got {came!r:.80})"
    return _pointer(error["loc"], body, kind == "missing"), f"{text}."


def _invalid(_: Request, error: Any) -> Response:
    faults = list(dict.fromkeys(_fault(each, error.body) for each in error.errors()[:MOST_FAULTS]))
    detail = " ".join(f"{pointer}: {text}" if pointer else text for pointer, text in faults)
    return problem(422, "invalid_request", detail, faults)


def _refused(_: Request, error: Any) -> Response:
    faults = [] if error.pointer is None else [(error.pointer, error.message)]
    return problem(_STATUS_OF.get(type(error), 422), error.code, error.message, faults, error.columns)


def _http(request: Request, error: Any) -> Response:
    code = error.code if isinstance(error, Refusal) else HTTPStatus(error.status_code).name.lower()
    headers = error.headers
    if error.status_code == 405:  # the router names only the methods of the path's first route
        methods = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None), ["get"])
        headers = {"Allow": ", ".join(sorted(methods)).upper()}
    return problem(error.status_code, code, error.detail, headers=headers)


def outage(error: Exception) -> Response:
    """The answer when the database or the disk fails. What is no outage is raised again, as a fault."""
    cause = error.args[0] if isinstance(error, Unavailable) else cause_of(error)
    if is_disk_full(cause):
        log.error("disk full", extra=fields(**cause))
        disk = "The server's disk" if "sqlstate" not in cause else "The database's disk"
        return problem(507, "disk_full", f"{disk} is full, or refuses writes. Ask the operator to make room on it.")
    if isinstance(error, OSError) or any(code.startswith(_OUR_FAULTS) for code in cause.values()):
        raise error
    log.warning("database unavailable", extra=fields(**cause))
    return problem(503, "database_unavailable", "The database cannot be reached. Try again in a few seconds.")


def install(app: FastAPI) -> None:
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(InputError, _refused)
    app.add_exception_handler(HTTPException, _http)
    # Only the log sees it. The number is nginx's for a client that hung up.
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=499))
    for kind in (*UNAVAILABLE, Unavailable, OSError):
        app.add_exception_handler(kind, lambda _, error: outage(error))
