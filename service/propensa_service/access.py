"""Who may call what. It is middleware, because FastAPI reads a whole body before any dependency runs."""

import hmac
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Request
from pydantic import ByteSize
from starlette.datastructures import Headers
from starlette.routing import get_route_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from propensa_service.problems import Refusal, outage, problem
from propensa_service.runtime import Runtime
from propensa_store import keys
from propensa_store.database import UNAVAILABLE
from propensa_store.keys import Actor

GUARDED = ("/v1", "/metrics")
OWN_KEY = Actor(project="default", role="analyst", name="default")
MONITOR = Actor(project="", role="monitor", name="metrics")  # of no project: their names are never empty
FORM_BYTES = 2**16  # the multipart envelope and the other fields, beside a file of exactly the limit


def _forbidden() -> Refusal:
    return Refusal(403, "forbidden", "A viewer's key reads only status and aggregates. Use an analyst's key.")


def upload_too_large(limit: ByteSize) -> Refusal:
    return Refusal(
        413,
        "upload_too_large",
        f"The upload is over the limit of {limit.human_readable()} (PROPENSA_MAX_UPLOAD_BYTES). "
        "Send it as gzip or Parquet, or leave out columns that no analysis needs.",
    )


def _spec_too_large(limit: ByteSize) -> Refusal:
    message = f"The body is over the limit of {limit.human_readable()} (PROPENSA_MAX_SPEC_BYTES). Shorten it."
    return Refusal(413, "spec_too_large", message)


def _is(secret: str, key: str | None) -> bool:
    return bool(key) and hmac.compare_digest(keys.digest(secret), keys.digest(key or ""))


async def identify(runtime: Runtime, scope: Scope) -> Actor:
    """Whose key the request holds, if it is valid now."""
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    secret, metrics_key = secret.strip(), runtime.settings.metrics_key
    if scheme.lower() != "bearer" or not secret:
        raise Refusal(401, "unauthorized", "Send an API key in the header 'Authorization: Bearer KEY'.")
    if metrics_key and get_route_path(scope) == "/metrics" and _is(secret, metrics_key.get_secret_value().strip()):
        return MONITOR
    if _is(secret, runtime.api_key):
        return OWN_KEY
    actor = await to_thread.run_sync(keys.identify, runtime.database, secret)
    if actor is None:
        raise Refusal(401, "unauthorized", "The API key is unknown or revoked. Ask the operator for another.")
    return actor


def _limited(runtime: Runtime, scope: Scope, headers: Headers, receive: Receive) -> Receive:
    """Refuse a body that is said to be too long at once, and one that turns out to be on the way."""
    settings = runtime.settings
    if get_route_path(scope) == "/v1/datasets":
        room, refusal = settings.max_upload_bytes + FORM_BYTES, upload_too_large(settings.max_upload_bytes)
    else:
        room, refusal = settings.max_spec_bytes, _spec_too_large(settings.max_spec_bytes)
    if int(headers.get("content-length", 0)) > room:
        raise refusal

    async def counting() -> Message:
        nonlocal room
        message = await receive()
        room -= len(message.get("body", b""))
        if room < 0:
            raise refusal
        return message

    return counting


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http" and get_route_path(scope).startswith(GUARDED):
            runtime, headers = scope["app"].state.runtime, Headers(scope=scope)
            try:
                actor = scope["actor"] = await identify(runtime, scope)
                if scope["method"] not in ("GET", "HEAD"):
                    if actor.is_viewer:
                        raise _forbidden()
                    receive = _limited(runtime, scope, headers, receive)
            except Refusal as refusal:
                answer = problem(refusal.status_code, refusal.code, refusal.detail)
            except UNAVAILABLE as error:
                answer = outage(error)
        await answer(scope, receive, send)


async def _caller(request: Request) -> Actor:
    return request.scope["actor"]


async def _analyst(request: Request) -> Actor:
    if request.scope["actor"].is_viewer:
        raise _forbidden()
    return request.scope["actor"]


Caller = Annotated[Actor, Depends(_caller)]
Analyst = Annotated[Actor, Depends(_analyst)]
