"""The pages as an application of their own under /ui, so that they answer in HTML and stay out of the API."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from app.api.errors import refusal_for
from app.common.problems import NotFound, Refusal, Unauthorized
from app.web import (
    days,
    exports,
    form_servers,
    form_settings,
    imports,
    keys,
    listing,
    model,
    observers,
    overview,
    programs,
    review,
    sign_in,
    sites,
    trainings,
    uploads,
    webhooks,
)
from app.web import demo_photos as photos
from app.web.reports import routes as reports
from app.web.visit import Guest

PREFIX = "/ui"
PAGES = (review, listing, sites, days, observers, model, sign_in, photos)
ADMIN_PAGES = (
    overview,
    trainings,
    uploads,
    imports,
    exports,
    reports,
    form_servers,
    form_settings,
    webhooks,
    keys,
    programs,
)


def install(app: FastAPI) -> None:
    site = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    site.state = app.state
    for module in (*PAGES, *ADMIN_PAGES):
        site.include_router(module.router)
    site.mount("/static", GZipMiddleware(StaticFiles(packages=[("app.web", "static")])))
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        site.add_exception_handler(kind, _refuse)
    app.mount(PREFIX, site)

    @app.get("/", include_in_schema=False)
    @app.get(PREFIX, include_in_schema=False)
    async def front(request: Request) -> Response:
        return RedirectResponse(f"{request.scope['root_path']}{PREFIX}/")


async def _refuse(request: Request, error: Exception) -> Response:
    guest = request.scope.get("visit") or Guest.of(request)
    if isinstance(error, Unauthorized) and request.method == "GET":
        page = request.url.path.removeprefix(guest.path(""))
        return guest.redirect("sign-in", next=f"{page}?{request.url.query}".rstrip("?"))
    unrouted = isinstance(error, HTTPException) and error.status_code in (404, 405)
    refusal = NotFound("There is no page at this address.") if unrouted else refusal_for(error, request.scope)
    back = request.headers.get("referer", "").partition(guest.path(""))[2]  # signing in checks it
    return guest.page("refused.html", refusal, back=back)
