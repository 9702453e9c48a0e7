"""One attempt at a job: compute it in a child process and record how that ended."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from propensa.errors import InputError, Notice
from propensa_store import jobs
from propensa_store.database import UNAVAILABLE, Database, patiently
from propensa_store.outages import cause_of, is_disk_full
from propensa_store.settings import Settings
from propensa_worker.child import (
    PROGRESS,
    Abandoned,
    Child,
    Crashed,
    Died,
    OutOfMemory,
    OutOfTime,
    Unavailable,
)
from propensa_worker.computation import compute
from propensa_worker.logs import analysis_id, fields

log = logging.getLogger(__name__)

Ending = tuple[str, Callable[[Database, jobs.Lease], bool]]  # its name in the log, and how to record it


_DISK_FULL = Notice(
    code="disk_full",
    message="A disk was full, so the analysis could not be run or stored. Ask the operator to make room, or delete "
    "datasets and analyses that you no longer need. Then submit it again.",
)
_DATABASE_UNAVAILABLE = Notice(
    code="database_unavailable",
    message="The database failed the last attempt at this analysis. Submit it again, or ask the operator to look at "
    "the worker's log.",
)


def _failure(error: Notice) -> Ending:
    return f"failed: {error.code}", partial(jobs.fail, error=error)


class Attempt:
    def __init__(
        self, settings: Settings, database: Database, lease: jobs.Lease, child: Child, stopping: threading.Event
    ) -> None:
        self.settings, self.database, self.lease, self.child = settings, database, lease, child
        self.stage, self.fraction = "starting", 0.0
        self.computing = True
        self._stopping, self._superseded = stopping, False

    @property
    def abandoned(self) -> bool:
        return self._superseded or self._stopping.is_set()

    def run(self) -> str:
        """How it ended."""
        analysis_id.set(self.lease.id)
        about = partial(fields, project=self.lease.project, attempt=self.lease.attempt)
        log.info("job started", extra=about(queue=self.lease.queue))
        started = time.monotonic()
        ending = self._compute()
        self.computing = False
        name, recorded = self._record(ending)
        log.info("job ended", extra=about(ending=name, recorded=recorded, seconds=round(time.monotonic() - started, 3)))
        return name

    def _record(self, ending: Ending) -> tuple[str, bool]:
        while True:
            name, record = ending
            try:
                # If the database stays away, the lease expires and the job runs again.
                return name, patiently(partial(record, self.database, self.lease), 5 if self.abandoned else 60)
            except UNAVAILABLE as error:
                if self.abandoned or not is_disk_full(cause_of(error)):
                    raise
                if name == "succeeded":
                    log.error("disk full", extra=fields(**cause_of(error)))
                    ending = _failure(_DISK_FULL)
                else:  # no room even for this: wait for some, since a lease that ends would count as a death
                    self._stopping.wait(1)

    def renew(self) -> None:
        seconds = self.settings.lease_seconds
        if self.computing and not jobs.renew(self.database, self.lease, seconds, self.stage, self.fraction):
            self._superseded = True

    def _note_progress(self, stage: str, fraction: float) -> None:
        self.stage, self.fraction = stage, min(1.0, max(self.fraction, round(fraction, 3)))

    def _compute(self) -> Ending:
        settings = self.settings
        try:
            document, rows = self.child.call(
                compute,
                settings,
                self.lease,
                PROGRESS,
                seconds=settings.max_job_seconds,
                memory=settings.max_job_memory,
                abandoned=lambda: self.abandoned,
                progress=self._note_progress,
            )
        except InputError as error:
            return _failure(error.notice)
        except Abandoned:
            return "released", jobs.release
        except Died as death:
            return f"lost: {death!r}", partial(jobs.lose, max_attempts=settings.max_attempts)
        except Unavailable as outage:
            if is_disk_full(outage.args[0]):
                return _failure(_DISK_FULL)
            lose = partial(jobs.lose, max_attempts=settings.max_attempts, error=_DATABASE_UNAVAILABLE)
            return f"lost: {outage!r}", lose
        except OutOfTime:
            message = (
                f"The analysis ran for longer than the limit of {settings.max_job_seconds:g} seconds. Use fewer "
                "rows, outcomes or methods, or the `logistic` score, or raise PROPENSA_MAX_JOB_SECONDS."
            )
            return _failure(Notice(code="out_of_time", message=message))
        except OutOfMemory:
            message = (
                f"The analysis needed more memory than it may have ({settings.max_job_memory.human_readable()}). "
                "Use fewer rows or covariates, or raise PROPENSA_MAX_JOB_MEMORY."
            )
            return _failure(Notice(code="out_of_memory", message=message))
        except Crashed as crash:
            log.error("job crashed", extra=fields(exception=crash.args[0]))
            message = "The analysis hit a fault in Propensa. The worker's log has its place, under this id."
            return _failure(Notice(code="internal_error", message=message))
        return "succeeded", partial(jobs.succeed, document=document, rows=rows)
