"""Every router under /v1."""

from propensa_service.api import analyses, audit, datasets, estimates, results, rows

ROUTERS = (datasets.upload_router, *(module.router for module in (datasets, analyses, results, rows, estimates, audit)))
