"""uvicorn, with what Propensa says once it listens."""

import asyncio
import shlex
import socket
import textwrap
from pathlib import Path

import uvicorn

from propensa.errors import InputError
from propensa_service.app import create_app
from propensa_service.example import run_example
from propensa_service.problems import Refusal
from propensa_service.runtime import Runtime


class Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, host: str, port: int, key_file: Path | None, example: bool) -> None:
        config = uvicorn.Config(
            create_app(runtime),
            host,
            port,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual 60 s, so that it hangs up first
            timeout_graceful_shutdown=20,
        )
        super().__init__(config)
        self._runtime, self._key_file, self._wants_example = runtime, key_file, example
        self._example: asyncio.Task[None] | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if not self.started:
            return
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.config.host, self.config.host)
        port = self.servers[0].sockets[0].getsockname()[1]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        listening, url = url, url + self._runtime.settings.root_path
        # A key that the operator chose is never printed.
        link = f"{url}/#key={self._runtime.api_key}" if self._key_file else f"{url}/"
        _say(f"Propensa is listening on {listening}\n  Console    {link}\n  API docs   {url}/docs")
        if self._key_file:
            _say(f'  API key    export PROPENSA_API_KEY="$(cat {shlex.quote(str(self._key_file))})"')
        if self._wants_example:
            self._example = asyncio.create_task(self._show_example(url, link))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._example:
            self._example.cancel()
        self._runtime.endings.close()
        await super().shutdown(sockets)

    async def _show_example(self, url: str, link: str) -> None:
        _say("\nAnalysing the example. The first time, this includes compiling the kernels.")
        try:
            id, finding = await run_example(self._runtime)
        except (InputError, Refusal) as refusal:
            return _say(f"The example was refused: {refusal}")
        key = f"$(cat {shlex.quote(str(self._key_file))})" if self._key_file else "$PROPENSA_API_KEY"
        _say("\n" + "\n".join(textwrap.fill(paragraph, 100) for paragraph in finding.split("\n")))
        _say(f'\nFetch the result:\n  curl -H "Authorization: Bearer {key}" {url}/v1/analyses/{id}/result')
        return _say(f"Or open the console:\n  {link}\n")


def _say(text: str) -> None:
    print(text, flush=True)
