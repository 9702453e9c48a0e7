"""The API's child processes, for heavy work that must neither stall nor take down the API."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread

from propensa_service.problems import Refusal
from propensa_store.settings import Settings
from propensa_worker.child import Child, Crashed, Died, OutOfMemory, OutOfTime
from propensa_worker.ingest import load_readers
from propensa_worker.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

CHILDREN = 4


class Children:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._children = [Child() for _ in range(CHILDREN)]
        self._turns = CapacityLimiter(CHILDREN)
        self._stopped = False

    def start(self) -> None:
        self._keep_warm(self._children[-1])

    def stop(self) -> None:
        self._stopped = True
        for child in self._children:
            child.kill()

    def _keep_warm(self, child: Child) -> None:
        if self.settings.warm_up and not child.alive and not self._stopped:
            child.prepare(load_readers)

    async def call(self, function: Callable[..., T], *arguments: Any, doing: str, advice: str) -> T:
        """Run heavy work in another process, where it can neither stall nor take down the API.

        `doing` and `advice` word the refusal if the work passes a limit.
        """
        seconds, memory = self.settings.max_upload_seconds, self.settings.max_upload_memory

        def work() -> T:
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

        return await to_thread.run_sync(work, limiter=self._turns)
