"""One attempt at a job: compute it in a child process and record how that ended."""

import logging
import time
from collections.abc import Callable
from functools import partial

from propensa.errors import InputError, Notice
from propensa_store import jobs
from propensa_store.database import Database, patiently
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
from propensa_worker.logs import fields

log = logging.getLogger(__name__)

Ending = tuple[str, Callable[[Database, jobs.Lease], bool]]  # its name in the log, and how to record it


def _failure(error: Notice) -> Ending:
    return f"failed: {error.code}", partial(jobs.fail, error=error)


class Attempt:
    def __init__(self, settings: Settings, database: Database, lease: jobs.Lease, child: Child) -> None:
        self.settings, self.database, self.lease, self.child = settings, database, lease, child
        self.stage, self.fraction = "starting", 0.0
        self.computing = True
        self.abandoned = False

    def run(self) -> None:
        about = partial(fields, analysis_id=self.lease.id, project=self.lease.project, attempt=self.lease.attempt)
        log.info("job started", extra=about())
        started = time.monotonic()
        ending, record = self._compute()
        self.computing = False
        # If the database stays away, the lease expires and the job runs again.
        recorded = patiently(lambda: record(self.database, self.lease), 5 if self.abandoned else 60)
        seconds = round(time.monotonic() - started, 3)
        log.info("job ended", extra=about(ending=ending, recorded=recorded, seconds=seconds))

    def renew(self) -> None:
        seconds = self.settings.lease_seconds
        if self.computing and not jobs.renew(self.database, self.lease, seconds, self.stage, self.fraction):
            self.abandoned = True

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
        except (Died, Unavailable) as cause:
            return f"lost: {cause!r}", partial(jobs.lose, max_attempts=settings.max_attempts)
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
            log.error("job crashed", extra=fields(analysis_id=self.lease.id, exception=crash.args[0]))
            message = "The analysis hit a fault in Propensa. The worker's log has its place, under this id."
            return _failure(Notice(code="internal_error", message=message))
        return "succeeded", partial(jobs.succeed, document=document, rows=rows)
