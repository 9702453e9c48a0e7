"""What the API's process holds for as long as it runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from anyio import to_thread
from fastapi import Depends, Request

from propensa_service.cache import ResultCache
from propensa_service.children import Children
from propensa_service.watchers import Watchers
from propensa_store.database import Database, open_database
from propensa_store.settings import Settings
from propensa_worker.embedded import EmbeddedWorker

if TYPE_CHECKING:
    from propensa_worker.broker import Publisher


def _workers(settings: Settings, database: Database) -> "EmbeddedWorker | Publisher":
    if settings.embedded:
        return EmbeddedWorker(settings, database)
    from propensa_worker.broker import Publisher, celery_app  # the embedded server starts sooner without Celery

    return Publisher(celery_app(settings), database, sweeping=False)


class Runtime:
    def __init__(self, settings: Settings, scratch: Path, api_key: str | None) -> None:
        self.settings, self.scratch, self.api_key = settings, scratch, api_key
        self.database = open_database(settings)
        self.workers = _workers(settings, self.database)
        self.cache = ResultCache()
        self.endings = Watchers(self.database, deleted=self.cache.forget)
        self.children = Children(settings)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.database.scrub()  # a server that was killed while deleting may not have got to it
        self.endings.start()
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
