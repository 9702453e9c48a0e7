"""Long polls, woken by following the events in the database. That works across processes, and behind a pooler."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from anyio import to_thread

from propensa.errors import InputError
from propensa_store import events
from propensa_store.database import UNAVAILABLE, Database

T = TypeVar("T")
Topic = tuple[str, str | None]  # a project, and one of its analyses or all of its events

FOLLOW_SECONDS = 0.05  # how late a long poll learns of another process's change
RECHECK_SECONDS = 2  # how late it learns that its key was revoked


class Watchers:
    def __init__(self, database: Database, deleted: Callable[[str], None]) -> None:
        self._database, self._deleted = database, deleted
        self._waiting: dict[Topic, set[asyncio.Event]] = {}
        self._closed = False

    def start(self) -> None:
        arguments = [asyncio.get_running_loop(), events.heads(self._database)]
        threading.Thread(target=self._follow, args=arguments, name="watchers", daemon=True).start()

    def close(self) -> None:
        """Answer every long poll now, so that the server can stop."""
        self._closed = True
        self._wake(*self._waiting)

    async def poll(
        self,
        topic: Topic,
        read: Callable[[], T],
        ready: Callable[[T], bool],
        seconds: float,
        admit: Callable[[], Awaitable[object]] | None,
    ) -> T:
        """Read until it is ready or the time is up. After each wait, `admit` may refuse the caller."""
        if not seconds:
            return await to_thread.run_sync(read)
        deadline, changed = time.monotonic() + seconds, asyncio.Event()
        # Watch before reading, so that no change falls between the two.
        watchers = self._waiting.setdefault(topic, set())
        watchers.add(changed)
        self._database.committed.set()  # ends the follower's rest
        try:
            while True:
                changed.clear()
                found = await to_thread.run_sync(read)
                left = deadline - time.monotonic()
                if ready(found) or left <= 0 or self._closed:
                    return found
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(left, RECHECK_SECONDS))
                if admit:
                    await admit()
        finally:
            watchers.remove(changed)
            if not watchers:
                del self._waiting[topic]

    def _wake(self, *topics: Topic) -> None:
        for topic in topics:
            for changed in self._waiting.get(topic, ()):
                changed.set()

    def _follow(self, loop: asyncio.AbstractEventLoop, cursors: dict[str, str]) -> None:
        database = self._database
        while not self._closed:
            database.committed.clear()
            with suppress(*UNAVAILABLE):
                for project, head in events.heads(database).items():
                    if (cursor := cursors.get(project, events.START)) != head:
                        cursors[project] = self._pass_on(loop, project, cursor) or head
            database.committed.wait(FOLLOW_SECONDS if self._waiting else RECHECK_SECONDS)

    def _pass_on(self, loop: asyncio.AbstractEventLoop, project: str, cursor: str) -> str | None:
        """Give the last event's id, or None if the feed went back, as after a failover."""
        try:
            found = events.page(self._database, project, cursor, 1000)
        except InputError:
            return None
        for event in found:
            if event.type == "analysis.deleted":
                self._deleted(event.analysis_id)
        if not self._closed:
            loop.call_soon_threadsafe(self._wake, (project, None), *{(project, event.analysis_id) for event in found})
        return found[-1].id if found else None
