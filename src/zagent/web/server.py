"""The FastAPI application. It includes the `router` of each module in `api/` and `pages/`."""

import pkgutil
import warnings
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.staticfiles import StaticFiles

from zagent.actions.core.container import Services
from zagent.actions.operations.health import require_healthy_storage
from zagent.app import run_services
from zagent.web import api, metrics, pages
from zagent.web.api import messages
from zagent.web.api.schemas import ProblemOut
from zagent.web.client import SESSION_COOKIE
from zagent.web.error_handlers import API_PREFIX, register_error_handlers
from zagent.web.middleware import SecurityMiddleware
from zagent.web.quotas import RequestQuotas
from zagent.web.templating import STATIC_DIRECTORY
from zagent.web.url_prefix import UrlPrefixMiddleware

_PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "default": {"model": ProblemOut, "description": "An RFC 9457 problem object."}
}


class _CachedStaticFiles(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        # Only a URL with a content digest changes with the file, so only that can be immutable.
        has_digest = args[2]["query_string"].startswith(b"v=")
        response.headers["cache-control"] = (
            "max-age=31536000, immutable" if has_digest else "no-cache"
        )
        return response


def iter_routers(package: ModuleType) -> Iterator[APIRouter]:
    for module_info in pkgutil.iter_modules(package.__path__):
        if router := getattr(
            import_module(f"{package.__name__}.{module_info.name}"), "router", None
        ):
            yield router


def create_app(services: Services, *, polling: bool = True) -> FastAPI:
    @asynccontextmanager
    async def run_lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with run_services(services, polling=polling):
            yield

    # FastAPI suppresses this warning when it builds a body schema, but ours are built lazily.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    app = FastAPI(
        title="zagent",
        version=version("zagent"),
        lifespan=run_lifespan,
        docs_url=None,
        redoc_url=None,
        # Spans and logs would include paths and bodies, which contain secrets.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services
    app.state.quotas = RequestQuotas()
    # Routers are searched in order, and most API requests are for messages.
    for router in sorted(iter_routers(api), key=lambda router: router is not messages.router):
        app.include_router(router, prefix=API_PREFIX, responses=_PROBLEM_RESPONSES)
    for router in (*iter_routers(pages), metrics.router):
        app.include_router(router, include_in_schema=False)

    @app.get("/healthz", include_in_schema=False)
    async def check_health() -> dict[str, str]:
        await require_healthy_storage(services)
        return {"status": "ok"}

    app.mount("/static", _CachedStaticFiles(directory=STATIC_DIRECTORY))
    app.openapi = _wrap_openapi_with_bearer_scheme(app)  # type: ignore[method-assign]
    register_error_handlers(app)
    app.add_middleware(SecurityMiddleware, public_url=services.settings.public_url)
    app.add_middleware(UrlPrefixMiddleware, session_cookie=SESSION_COOKIE)
    return app


def _wrap_openapi_with_bearer_scheme(app: FastAPI) -> Any:
    generate_base_schema = app.openapi

    def generate_schema() -> dict[str, Any]:
        schema = generate_base_schema()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema

    return generate_schema
