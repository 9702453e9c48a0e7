"""Fills a process's slots with jobs, keeps their leases alive, and sweeps up after dead workers."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from propensa_store import datasets, jobs
from propensa_store.database import UNAVAILABLE, Database
from propensa_store.outages import cause_of
from propensa_store.settings import Settings
from propensa_worker import computation
from propensa_worker.attempt import Attempt
from propensa_worker.child import Abandoned, Child
from propensa_worker.logs import fields

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5  # also the longest that a cancelled job runs on, and that a lost message costs
REST_SECONDS = 10  # before a killed child is replaced unasked, so that a cancel really frees the CPU
RETENTION_SECONDS = 600


@contextmanager
def _surviving(task: str) -> Iterator[None]:
    try:
        yield
    except UNAVAILABLE as error:
        log.warning("database unavailable", extra=fields(task=task, **cause_of(error)))
    except Exception:
        log.exception("task failed", extra=fields(task=task))


class Runner:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        # Only the dispatcher takes from `_idle`; a job's thread appends to it when done.
        self._idle = [Child() for _ in range(settings.slots)]
        self._attempts: dict[Attempt, threading.Thread] = {}
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._compiled = False
        self._sweep_from = 0.0
        self._dispatcher: threading.Thread

    def start(self) -> None:
        self._dispatcher = _thread(self._dispatch)
        if self._settings.warm_up:
            _thread(self._compile)
        if self._settings.retention_days:
            _thread(self._expire, self._settings.retention_days)

    def wake(self) -> None:
        """There may be a new job."""
        self._woken.set()

    def reachable(self) -> bool:
        return self._dispatcher.is_alive()

    def stop(self) -> None:
        """Give running jobs back to the queue, without spending an attempt."""
        self._stopping.set()
        self.wake()
        self._dispatcher.join()

    def _dispatch(self) -> None:
        next_beat = 0.0
        while not self._stopping.is_set():
            self._woken.clear()
            if time.monotonic() >= next_beat:
                with _surviving("renew and sweep"):
                    self._beat()
                next_beat = time.monotonic() + BEAT_SECONDS
            with _surviving("claim"):
                self._fill_slots()
                self._keep_warm()
            self._woken.wait(next_beat - time.monotonic())
        unfinished = self._attempts.copy()
        for attempt in unfinished:
            attempt.abandoned = True
        for thread in unfinished.values():
            thread.join()
        for child in self._idle:
            child.kill()

    def _beat(self) -> None:
        attempts = list(self._attempts)
        try:
            for attempt in attempts:
                attempt.renew()
            self._sweep([attempt.lease.id for attempt in attempts if not attempt.abandoned])
        except UNAVAILABLE:
            # The other workers could not renew either, so they get a whole lease to come back.
            self._sweep_from = time.monotonic() + self._settings.lease_seconds
            raise
        if self._settings.heartbeat_file:
            self._settings.heartbeat_file.touch()

    def _sweep(self, alive: list[str]) -> None:
        if time.monotonic() < self._sweep_from:
            # An idle worker must still notice that the outage goes on.
            with self._database.write():
                return
        for id in jobs.sweep(self._database, self._settings.max_attempts, alive):
            log.warning("lease expired", extra=fields(analysis_id=id))

    def _fill_slots(self) -> None:
        while self._idle and not self._stopping.is_set():
            lease = jobs.claim(self._database, self._settings.lease_seconds)
            if lease is None:
                return
            child = max(self._idle[::-1], key=lambda child: child.alive)  # the warmest
            self._idle.remove(child)
            attempt = Attempt(self._settings, self._database, lease, child)
            thread = self._attempts[attempt] = threading.Thread(target=self._run, args=[attempt], daemon=True)
            thread.start()

    def _run(self, attempt: Attempt) -> None:
        with _surviving("record"):
            attempt.run()
        self._idle.append(attempt.child)
        del self._attempts[attempt]
        self.wake()

    def _keep_warm(self) -> None:
        for child in self._idle.copy() if self._settings.warm_up else []:
            if child.alive or time.monotonic() > child.killed_at + REST_SECONDS:
                child.prepare(computation.load_kernels if self._compiled else computation.import_libraries)

    def _compile(self) -> None:
        """The first compilation is slow, so it gets a process of its own and keeps no job waiting."""
        child, settings = Child(), self._settings
        with _surviving("compile"), suppress(Abandoned):
            child.call(computation.compile_kernels, seconds=3600, memory=2**32, abandoned=self._stopping.is_set)
            self._compiled = True
            log.info("kernels compiled", extra=fields(slots=settings.slots))
        child.kill()

    def _expire(self, days: float) -> None:
        while not self._stopping.is_set():
            with _surviving("retention"):
                datasets.erase_older_than(self._database, days)
            self._stopping.wait(min(RETENTION_SECONDS, max(1, days * 86400 / 10)))


def _thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name=target.__name__, daemon=True)
    thread.start()
    return thread
