"""What the API's process holds for as long as it runs."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated, Protocol

from anyio import to_thread
from fastapi import Depends, Request

from propensa_service.cache import ResultCache
from propensa_service.children import Children
from propensa_store.database import Database, open_database
from propensa_store.settings import Settings
from propensa_worker.runner import Runner


class Endings:
    """Wakes the long polls that wait for an analysis."""

    def __init__(self) -> None:
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self.closed = False

    @contextmanager
    def watch(self, analysis_id: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        events = self._waiting.setdefault(analysis_id, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._waiting[analysis_id]

    def announce(self, analysis_id: str) -> None:
        for event in self._waiting.get(analysis_id, ()):
            event.set()

    def close(self) -> None:
        """Answer every long poll now, so that the server can stop."""
        self.closed = True
        for analysis_id in self._waiting:
            self.announce(analysis_id)


class Workers(Protocol):
    """Whatever runs the jobs, as the API sees it."""

    def start(self) -> None: ...
    def wake(self) -> None: ...
    def stop(self) -> None: ...
    def reachable(self) -> bool: ...


def _workers(settings: Settings, database: Database) -> Workers:
    if settings.embedded:
        return Runner(settings, database)
    from propensa_worker.broker import Waker  # the embedded server starts sooner without Celery

    return Waker(settings)


class Runtime:
    def __init__(self, settings: Settings, scratch: Path, api_key: str | None) -> None:
        self.settings, self.scratch, self.api_key = settings, scratch, api_key
        self.database = open_database(settings)
        self.workers = _workers(settings, self.database)
        self.endings = Endings()
        self.cache = ResultCache()
        self.children = Children(settings)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def ended(analysis_id: str) -> None:
            self.cache.forget(analysis_id)  # a deletion is announced too
            if not self.endings.closed:
                loop.call_soon_threadsafe(self.endings.announce, analysis_id)

        self.database.scrub()  # a server that was killed while deleting may not have got to it
        self.database.listen(ended)
        self.workers.start()
        self.children.start()
        try:
            yield
        finally:
            self.endings.close()
            await to_thread.run_sync(self.workers.stop)
            self.children.stop()


async def _runtime(request: Request) -> Runtime:
    return request.app.state.runtime


Here = Annotated[Runtime, Depends(_runtime)]
