"""Every router under /v1."""

from propensa_service.api import analyses, audit, datasets, estimates, events, results, rows

ROUTERS = (
    datasets.upload_router,
    *(module.router for module in (datasets, analyses, results, rows, estimates, events, audit)),
)
