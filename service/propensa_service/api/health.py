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

from propensa_service.problems import Refusal, declared
from propensa_service.requests_log import REQUEST_SECONDS
from propensa_service.runtime import Here
from propensa_store import jobs
from propensa_store.tables import analyses

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: str = Field(description="`ok`.")


def _gauge(name: str, meaning: str, label: str, values: dict[str, float] | dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


@dataclass
class Metrics:
    """Job figures come from the database, so any one API process tells about all workers."""

    census: jobs.Census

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
        yield from REQUEST_SECONDS.collect()


@router.get("/healthz")
async def get_health() -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@router.get("/readyz", responses=declared(503))
def get_readiness(runtime: Here) -> Health:
    """Whether the database and, where there is one, the broker answer."""
    runtime.database.first(select(analyses.c.id).limit(1))
    if not runtime.workers.reachable():
        message = "The broker cannot be reached. Jobs are still accepted, and start a little later."
        raise Refusal(503, "broker_unavailable", message)
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse, responses=declared(401, 503))
def get_metrics(runtime: Here) -> Response:
    """Prometheus metrics of the whole service. They name no project."""
    metrics = Metrics(jobs.census(runtime.database, timedelta(hours=1)))
    return Response(generate_latest(metrics), media_type="text/plain; version=0.0.4")
