"""The service's routes."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from mvdet.errors import InputError
from mvdet.service.archive import Archive
from mvdet.service.board import Board
from mvdet.service.guard import HEALTH, refusal
from mvdet.service.history_route import history
from mvdet.service.metrics import Metrics
from mvdet.service.setup_routes import SetUp
from mvdet.service.store import Conflict

MAX_UPLOAD = 20 * 2**20
"""Bytes, of any request."""
_PAGE = Path(__file__).with_name("page")


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(400, f"{first['loc'][-1]}: {first['msg']}")
    if isinstance(error, OSError):
        return refusal(500, f"{error.filename}: {error.strerror}")
    return refusal(409 if isinstance(error, Conflict) else 400, str(error))


def build_app(
    board: Board, archive: Archive, metrics: Metrics, set_up: SetUp, is_well: Callable[[], bool]
) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from outside.
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_UPLOAD)
    for kind in (InputError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    @app.get(HEALTH)
    async def health() -> Response:
        return JSONResponse({"ok": (ok := is_well())}, 200 if ok else 503)

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/api/state")
    async def state() -> Response:
        return JSONResponse(board.latest["state"])

    @app.get("/api/status")
    async def status() -> Response:
        return JSONResponse(board.latest["status"])

    @app.get("/api/events")
    async def events(last_event_id: Annotated[int | None, Header()] = None) -> Response:
        unbuffered = {"X-Accel-Buffering": "no"}
        return StreamingResponse(board.listen(last_event_id), 200, unbuffered, "text/event-stream")

    @app.get("/api/history")
    def past(
        first: date | None = None,
        last: date | None = None,
        count: Annotated[int, Query(alias="days", ge=1, le=10_000)] = 7,
    ) -> Any:
        last = last or archive.today()
        first = first or last - timedelta(min(count, last.toordinal()) - 1)
        return history(archive, first, last)

    app.include_router(set_up.router)
    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app
