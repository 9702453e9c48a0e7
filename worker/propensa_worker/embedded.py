"""Starts jobs in the API's own process, where there is no broker."""

import threading
from collections import deque

from propensa_store import jobs
from propensa_store.database import Database
from propensa_store.settings import Settings
from propensa_worker.attempt import Attempt
from propensa_worker.logs import surviving
from propensa_worker.slots import Slots, open_queues
from propensa_worker.upkeep import BEAT_SECONDS, Upkeep, in_background


class EmbeddedWorker:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._slots = Slots(settings, database)
        self._queues = deque(jobs.QUEUES)  # the one served last goes to the back
        self._woken = threading.Event()

    def start(self) -> None:
        Upkeep(self._slots).start()
        self._thread = in_background(self._serve)

    def wake(self) -> None:
        """There may be a job to start."""
        self._woken.set()

    def stop(self) -> None:
        self._slots.stopping.set()
        self.wake()
        self._thread.join()
        self._slots.stop()

    def _serve(self) -> None:
        while not self._slots.stopping.is_set():
            self._woken.clear()
            with surviving("claim"):
                while attempt := self._claim_next():
                    in_background(self._run, attempt)
            self._woken.wait(BEAT_SECONDS)

    def _claim_next(self) -> Attempt | None:
        slots = self._slots
        with_room = open_queues([attempt.lease.queue for attempt in slots.attempts], slots.settings.slots)
        for queue in filter(with_room.__contains__, self._queues):
            if (id := jobs.next_in_turn(slots.database, queue)) and (attempt := slots.claim(id)):
                self._queues.remove(queue)
                self._queues.append(queue)
                return attempt
        return None

    def _run(self, attempt: Attempt) -> None:
        self._slots.run(attempt)
        self.wake()
