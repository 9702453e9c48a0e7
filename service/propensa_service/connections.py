"""Clients that stop sending, or hang up before their answer."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from anyio import CancelScope, move_on_after
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from propensa_service.problems import Refusal

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class StallLimit:
    """Refuses a body of which nothing has arrived for `seconds`."""

    def __init__(self, app: ASGIApp, seconds: float) -> None:
        self.app, self.seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        arriving = scope.get("method") == "POST"

        async def impatiently() -> Message:
            nonlocal arriving
            with move_on_after(self.seconds if arriving else None):
                message = await receive()
                arriving = message.get("more_body", False)
                return message
            limit = f"{self.seconds:g} seconds (PROPENSA_MAX_STALL_SECONDS)"
            raise Refusal(408, "request_timeout", f"The body stalled for {limit}. Nothing was stored: send it again.")

        await self.app(scope, impatiently if arriving else receive, send)


async def while_connected(request: Request, handle: Handler) -> Response:
    """Cancel the handler if the client hangs up. It must have no body left to read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with CancelScope() as scope:
        watcher = asyncio.create_task(watch())
        try:
            return await handle(request)
        finally:
            watcher.cancel()
    raise ClientDisconnect


class CostlyRoute(APIRoute):
    """Its work is dropped when its client has gone."""

    def get_route_handler(self) -> Handler:
        return partial(while_connected, handle=super().get_route_handler())
