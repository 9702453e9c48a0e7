"""The child processes that run this process's jobs, and which queues they have room for."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from contextvars import copy_context

from propensa_store import jobs
from propensa_store.database import Database
from propensa_store.settings import Settings
from propensa_worker import computation
from propensa_worker.attempt import Attempt
from propensa_worker.child import Abandoned, Child
from propensa_worker.logs import fields, surviving

log = logging.getLogger(__name__)

REST_SECONDS = 10  # before a killed child is replaced unasked, so that a cancel really frees the CPU


def open_queues(running: Sequence[str], slots: int) -> Sequence[jobs.Queue]:
    """Given the queues of the jobs that run. When long jobs fill every slot, one quick job may run beside them."""
    if len(running) < slots:
        return jobs.QUEUES
    return [] if "quick" in running else ["quick"]


class Slots:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.stopping = threading.Event()
        self._changed = threading.Condition()  # guards the two below
        self._idle = [Child() for _ in range(settings.slots + 1)]
        self._attempts: set[Attempt] = set()
        self._compiled = False

    @property
    def attempts(self) -> list[Attempt]:
        with self._changed:
            return list(self._attempts)

    def claim(self, analysis_id: str) -> Attempt | None:
        """Give the job a slot, if it is still waiting. The caller sees to it that one is free."""
        lease = None if self.stopping.is_set() else jobs.claim(self.database, analysis_id, self.settings.lease_seconds)
        if lease is None:
            return None
        with self._changed:
            child = max(reversed(self._idle), key=lambda child: child.alive)  # the warmest
            self._idle.remove(child)
            attempt = Attempt(self.settings, self.database, lease, child, self.stopping)
            self._attempts.add(attempt)
        return attempt

    def run(self, attempt: Attempt) -> str | None:
        """How the attempt ended, or None if that could not be recorded."""
        ending = None
        with surviving("record"):
            ending = copy_context().run(attempt.run)  # the thread may go on to other jobs
        with self._changed:
            self._idle.append(attempt.child)
            self._attempts.remove(attempt)
            self._changed.notify_all()
        return ending

    def stop(self) -> None:
        """Give running jobs back to the queue, without spending an attempt."""
        self.stopping.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._attempts)
            for child in self._idle:
                child.kill()

    def keep_warm(self) -> None:
        """Have a process ready for each job that could start now."""
        with self._changed:
            running = [attempt.lease.queue for attempt in self._attempts]
            if self.stopping.is_set() or not open_queues(running, self.settings.slots):
                return
            rested = all(time.monotonic() > child.killed_at + REST_SECONDS for child in self._idle)
            coldest_first = sorted(self._idle, key=lambda child: child.alive)
            for child in coldest_first[1:] or coldest_first:
                if child.alive or rested:
                    child.prepare(computation.load_kernels if self._compiled else computation.import_libraries)

    def compile(self) -> None:
        """The first compilation is slow, so it gets a process of its own and keeps no job waiting."""
        child = Child()
        with surviving("compile"), suppress(Abandoned):
            child.call(computation.compile_kernels, seconds=3600, memory=2**32, abandoned=self.stopping.is_set)
            self._compiled = True
            log.info("kernels compiled", extra=fields(slots=self.settings.slots))
        child.kill()
