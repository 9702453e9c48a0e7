"""Liveness, readiness and metrics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel, Field
from sqlalchemy import select

from propensa_service.access import MONITOR, Caller
from propensa_service.problems import declared
from propensa_service.requests_log import REQUEST_SECONDS
from propensa_service.runtime import Here
from propensa_store import jobs
from propensa_store.tables import analyses
from propensa_worker.embedded import EmbeddedWorker

router = APIRouter(tags=["health"])

BROKER_SECONDS = 0.5  # a broker that hangs must not fail a probe; Kubernetes allows one second


class Health(BaseModel):
    status: str = Field(description="`ok`.")


class Readiness(Health):
    broker: str | None = Field(
        description="`ok`, or `unavailable`: jobs are accepted, and start when it is back. Null if there is none."
    )


def _gauge(name: str, meaning: str, label: str, values: dict[str, float] | dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


@dataclass
class Metrics:
    """Job figures come from the database, so any one API process tells about all workers."""

    census: jobs.Census
    whole_service: bool

    def collect(self) -> Iterator[Metric]:
        census = self.census
        waited = (census.at - (census.oldest_queued or census.at)).total_seconds()
        failures = Counter(job.error["code"] for job in census.recent if job.status == "failed")
        took = [
            (job.finished_at - job.started_at).total_seconds() for job in census.recent if job.status == "succeeded"
        ]
        quantiles = {str(share): float(np.quantile(took, share)) for share in (0.5, 0.95, 1) if took}
        yield GaugeMetricFamily("propensa_queue_depth", "Jobs waiting.", census.counts["queued"])
        yield GaugeMetricFamily("propensa_queue_oldest_wait_seconds", "Age of the oldest waiting job.", waited)
        yield _gauge("propensa_analyses", "Stored analyses.", "status", census.counts)
        yield _gauge("propensa_job_duration_seconds", "Of jobs that succeeded in the last hour.", "quantile", quantiles)
        yield _gauge("propensa_job_failures", "Jobs that failed in the last hour.", "code", failures)
        if self.whole_service:
            yield from REQUEST_SECONDS.collect()


@router.get("/healthz")
async def get_health() -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@router.get("/readyz", responses=declared(503))
def get_readiness(runtime: Here) -> Readiness:
    """Whether the API can serve, for which it needs only the database."""
    runtime.database.first(select(analyses.c.id).limit(1))
    if isinstance(runtime.workers, EmbeddedWorker):
        return Readiness(status="ok", broker=None)
    return Readiness(status="ok", broker="ok" if runtime.workers.reachable(BROKER_SECONDS) else "unavailable")


@router.get("/metrics", response_class=PlainTextResponse, responses=declared(401, 503))
def get_metrics(runtime: Here, actor: Caller) -> Response:
    """Prometheus metrics: of the key's project, or of the whole service for `PROPENSA_METRICS_KEY`."""
    project = None if actor is MONITOR else actor.project
    metrics = Metrics(jobs.census(runtime.database, timedelta(hours=1), project), project is None)
    return Response(generate_latest(metrics), media_type="text/plain; version=0.0.4")
