"""Serving under a path prefix, whether or not the proxy strips it."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Prefix:
    """Makes every path begin with `root_path`, as ASGI expects. The Gate and the router then take it off alike."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app, self.prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def relocating(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = self.prefix + headers["location"]
            await send(message)

        if scope["type"] == "http":
            path = scope["path"]
            if f"{path}/".startswith(f"{self.prefix}/"):
                path = path.removeprefix(self.prefix) or "/"
            scope.update(root_path=self.prefix, path=self.prefix + path)
        await self.app(scope, receive, relocating)
