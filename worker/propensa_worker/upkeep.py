"""What a process that runs jobs does beside them: renew their leases, sweep up after dead workers, and retention."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from propensa_store import datasets, jobs
from propensa_store.database import UNAVAILABLE
from propensa_worker.logs import fields, surviving
from propensa_worker.slots import Slots

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5  # also the longest that a cancelled job runs on, and that a lost message costs
RETENTION_SECONDS = 600


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class Upkeep:
    def __init__(self, slots: Slots) -> None:
        self._slots, self._settings, self._database = slots, slots.settings, slots.database
        self._sweep_from = 0.0

    def start(self) -> None:
        """It goes on until the slots stop."""
        in_background(self._repeat, "renew and sweep", self.beat, BEAT_SECONDS)
        if self._settings.warm_up:
            in_background(self._slots.compile)
            in_background(self._repeat, "warm up", self._slots.keep_warm, BEAT_SECONDS)
        if days := self._settings.retention_days:
            seconds = min(RETENTION_SECONDS, max(1, days * 86400 / 10))
            in_background(self._repeat, "retention", partial(datasets.erase_older_than, self._database, days), seconds)

    def _repeat(self, task: str, work: Callable[[], None], seconds: float) -> None:
        while not self._slots.stopping.is_set():
            with surviving(task):
                work()
            self._slots.stopping.wait(seconds)

    def beat(self) -> None:
        attempts = self._slots.attempts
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
