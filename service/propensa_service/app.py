"""The FastAPI application."""

from functools import cache, partial

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

import propensa
from propensa_service import console, contract, problems
from propensa_service.access import Gate
from propensa_service.api import health
from propensa_service.api.fields import refuse_unknown_parameters
from propensa_service.api.routers import ROUTERS
from propensa_service.connections import StallLimit
from propensa_service.prefix import Prefix
from propensa_service.requests_log import RequestLog
from propensa_service.runtime import Runtime

DESCRIPTION = """\
Tells a college whether an intervention worked. Upload a dataset, submit an analysis, wait for it with
`?wait=55`, and read its result. Every `/v1` call needs `Authorization: Bearer KEY`.
"""


def routes() -> FastAPI:
    """The application with no database behind it: enough to give the contract."""
    app = FastAPIOffline(
        title="Propensa",
        version=propensa.__version__,
        description=DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        lifespan=lambda app: app.state.runtime.running(),
    )
    for router in ROUTERS:
        app.include_router(
            router,
            dependencies=[Depends(refuse_unknown_parameters)],
            responses=problems.declared(401, 422, 500, 503, 507),
        )
    app.include_router(health.router)
    app.include_router(console.router, include_in_schema=False)
    app.openapi = cache(partial(contract.document, app))  # type: ignore[method-assign]
    problems.install(app)
    return app


def create_app(runtime: Runtime) -> FastAPI:
    app = routes()
    app.state.runtime = runtime
    # From the inside out.
    app.add_middleware(Gate)
    app.add_middleware(StallLimit, runtime.settings.max_stall_seconds)
    app.add_middleware(RequestLog)
    if prefix := runtime.settings.root_path:
        app.add_middleware(Prefix, prefix)
    if origins := runtime.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Idempotency-Key", "If-None-Match", "X-Request-Id"],
            expose_headers=["Content-Disposition", "ETag", "Location", "Retry-After", "X-Request-Id"],
        )
    return app
