"""What the API's process holds for as long as it runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from propensa_service.cache import ResultCache
from propensa_service.problems import Refusal
from propensa_store.database import Database, open_database
from propensa_store.settings import Settings
from propensa_worker.child import Child, Crashed, Died, OutOfMemory, OutOfTime
from propensa_worker.ingest import load_readers
from propensa_worker.logs import fields
from propensa_worker.runner import Runner

log = logging.getLogger(__name__)

T = TypeVar("T")

CHILDREN = 4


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
        self._children = [Child() for _ in range(CHILDREN)]
        self._turns = CapacityLimiter(CHILDREN)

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
        self._keep_warm(self._children[-1])
        try:
            yield
        finally:
            self.endings.close()
            await to_thread.run_sync(self.workers.stop)
            for child in self._children:
                child.kill()

    def _keep_warm(self, child: Child) -> None:
        if self.settings.warm_up and not child.alive and not self.endings.closed:
            child.prepare(load_readers)

    async def in_child(self, function: Callable[..., T], *arguments: Any, doing: str, advice: str) -> T:
        """Run heavy work in another process, where it can neither stall nor take down the API.

        `doing` and `advice` word the refusal if the work passes a limit.
        """
        seconds, memory = self.settings.max_upload_seconds, self.settings.max_upload_memory

        def call() -> T:
            child = self._children.pop()  # the one used last, which is warm
            try:
                return child.call(function, *arguments, seconds=seconds, memory=memory)
            except OutOfMemory:
                limit = f"{memory.human_readable()} of memory (PROPENSA_MAX_UPLOAD_MEMORY)"
                raise Refusal(413, "out_of_memory", f"{doing} took over {limit}. {advice}") from None
            except OutOfTime:
                limit = f"{seconds:g} seconds (PROPENSA_MAX_UPLOAD_SECONDS)"
                raise Refusal(413, "out_of_time", f"{doing} took over {limit}. {advice}") from None
            except Died as death:
                log.error("child died", extra=fields(task=function.__name__, exit_status=death.args[0]))
                message = (
                    f"{doing} stopped, because its process died. Try again. The usual cause is a machine with "
                    "less free memory than PROPENSA_MAX_UPLOAD_MEMORY allows."
                )
                raise Refusal(503, "process_died", message) from None
            except Crashed as crash:
                log.error("child crashed", extra=fields(task=function.__name__, exception=crash.args[0]))
                raise
            finally:
                self._keep_warm(child)
                self._children.append(child)

        return await to_thread.run_sync(call, limiter=self._turns)


async def _runtime(request: Request) -> Runtime:
    return request.app.state.runtime


Here = Annotated[Runtime, Depends(_runtime)]
