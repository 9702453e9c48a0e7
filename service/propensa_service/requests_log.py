"""Gives each request an id, a log line and a timing, and answers for faults that nothing else caught."""

import logging
import re
import secrets
import time

from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from propensa_service.problems import problem
from propensa_worker.logs import fields, request_id

log = logging.getLogger(__name__)

REQUEST_SECONDS = Histogram(
    "propensa_http_request_duration_seconds",
    "Time to answer, in this API process.",
    ["route", "status"],
    buckets=[0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
    registry=None,
)
_POLL = ("GET", "/v1/analyses/{id}")
_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        id = given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(id)
        started, status = time.perf_counter(), 0

        async def stamping(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = id
                headers["X-Content-Type-Options"] = "nosniff"
                if "actor" in scope:
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            await self.app(scope, receive, stamping)
        except Exception:
            log.exception("request failed")
            if not status:
                detail = f"Propensa hit a fault. The server's log has its place, under the request id {id}."
                await problem(500, "internal_error", detail)(scope, receive, stamping)
        seconds = time.perf_counter() - started
        # The route's template, never the path or the query: those are the caller's text.
        route, actor = getattr(scope.get("route"), "path", "other"), scope.get("actor")
        REQUEST_SECONDS.labels(route, status).observe(seconds)
        routine = status < 400 and (not actor or (scope["method"], route) == _POLL)
        log.log(
            logging.DEBUG if routine else logging.INFO,
            "request",
            extra=fields(
                method=scope["method"],
                route=route,
                target_id=scope.get("target_id"),
                status=status,
                seconds=round(seconds, 4),
                project=actor and actor.project,
                key_id=actor and actor.key_id,
            ),
        )
        return None
