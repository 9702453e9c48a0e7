"""The API's child processes, for heavy work that must neither stall nor take down the API."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from anyio import CapacityLimiter, Semaphore, from_thread, to_thread

from propensa_service.problems import Refusal
from propensa_store.settings import Settings
from propensa_worker.child import Child, Crashed, Died, OutOfMemory, OutOfTime
from propensa_worker.ingest import load_readers
from propensa_worker.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")


class ProcessDied(Refusal):
    def __init__(self, doing: str, exit_status: int | None) -> None:
        message = (
            f"{doing} stopped, because its process died. Try again. The usual cause is a machine with "
            "less free memory than PROPENSA_MAX_UPLOAD_MEMORY allows."
        )
        super().__init__(503, "process_died", message)
        self.exit_status = exit_status


class Pool:
    """Children that start when first needed. No project takes them all."""

    def __init__(self, settings: Settings, size: int, warm_up: Callable[[], None] | None = None) -> None:
        self.settings, self._warm_up = settings, warm_up
        self._idle = [Child() for _ in range(size)]
        self._turns = CapacityLimiter(size)
        self._shares: defaultdict[str, Semaphore] = defaultdict(lambda: Semaphore(size - 1))

    def start(self) -> None:
        self._keep_warm(self._idle[-1])

    def stop(self) -> None:
        self._warm_up = None
        for child in self._idle:
            child.kill()

    def _keep_warm(self, child: Child) -> None:
        if self._warm_up and not child.alive:
            child.prepare(self._warm_up)

    async def call(
        self, project: str, function: Callable[..., T], *arguments: Any, doing: str, advice: str, **hooks: Any
    ) -> T:
        """`doing` and `advice` word the refusal if the work passes a limit; `hooks` go to `Child.call`."""
        seconds, memory = self.settings.max_upload_seconds, self.settings.max_upload_memory

        def work() -> T:
            child = self._idle.pop()  # the one used last, which is warm
            try:
                return child.call(function, *arguments, seconds=seconds, memory=memory, **hooks)
            except OutOfMemory:
                limit = f"{memory.human_readable()} of memory (PROPENSA_MAX_UPLOAD_MEMORY)"
                raise Refusal(413, "out_of_memory", f"{doing} took over {limit}. {advice}") from None
            except OutOfTime:
                limit = f"{seconds:g} seconds (PROPENSA_MAX_UPLOAD_SECONDS)"
                raise Refusal(413, "out_of_time", f"{doing} took over {limit}. {advice}") from None
            except Died as death:
                log.error("child died", extra=fields(task=function.__name__, exit_status=death.args[0]))
                raise ProcessDied(doing, death.args[0]) from None
            except Crashed as crash:
                log.error("child crashed", extra=fields(task=function.__name__, exception=crash.args[0]))
                raise
            finally:
                self._keep_warm(child)
                self._idle.append(child)

        async with self._shares[project]:
            return await to_thread.run_sync(work, limiter=self._turns)


class Children:
    """Uploads have children of their own, so that no number of downloads holds one up."""

    def __init__(self, settings: Settings) -> None:
        self.uploads = Pool(settings, 4, load_readers if settings.warm_up else None)
        self._downloads = Pool(settings, 3)
        # For reading results in the API's own process, apart from the threads that every request needs.
        self.threads = CapacityLimiter(3)

    def start(self) -> None:
        self.uploads.start()

    def stop(self) -> None:
        self.uploads.stop()
        self._downloads.stop()

    async def download(self, project: str, function: Callable[..., T], *arguments: Any, doing: str, advice: str) -> T:
        """Cancelling this kills the child that is at work on it."""
        return await self._downloads.call(
            project, function, *arguments, doing=doing, advice=advice, abandoned=from_thread.check_cancelled
        )
