"""Serve the correction page to this machine's own browser, and to no other site."""

import json
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from congeal.errors import InputError
from congeal.review.session import Session
from congeal.review.sheets import Sheets

LOOPBACK = "127.0.0.1"
_LONGEST_REQUEST = 1 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def build_app(session: Session) -> Starlette:
    """The page and its API. Requests are handled one at a time, so the session needs no lock."""
    sheets, sitting = Sheets(session), secrets.token_hex(8)

    def view(query: dict[str, Any]) -> dict[str, Any]:
        return {"sitting": sitting, "overview": sheets.overview(), "sheet": sheets.sheet(**query)}

    def edit(query: dict[str, Any]) -> dict[str, Any]:
        # A tab left open from an earlier sitting may number other images with the same rows.
        if query["sitting"] != sitting:
            raise InputError("The review has been restarted. Reload this page.")
        before, earlier = session.result.label, session.corrections
        rows = [int(row) for row in query.get("rows", [])]
        match query["action"]:
            case "answer":
                session.answer(rows, [_text(label) for label in query["labels"]])
            case "join":
                session.join(rows, _text(query["label"]))
            case "forget":
                session.forget(rows)
            case "rename":
                session.rename(_text(query["old"]), _text(query["label"]))
            case "undo":
                session.undo()
            case other:
                raise ValueError(other)
        changed = before != session.result.label
        changed[rows] = False
        return {"isChange": session.corrections != earlier, "others": int(changed.sum())}

    routes = [
        _endpoint("/api/view", view),
        _endpoint("/api/edit", edit),
        _endpoint("/api/close-up", lambda query: sheets.close_up(int(query["row"]))),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, _own_page_only)])


def listen(port: int) -> socket.socket:
    """A socket on the loopback interface; port 0 is any free one."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port} ({error.strerror}). Try another.") from None


def build_server(session: Session) -> uvicorn.Server:
    """A server to be started with `.run([socket])`."""
    settings = {"log_level": "warning", "lifespan": "off", "ws": "none", "proxy_headers": False}
    return uvicorn.Server(uvicorn.Config(build_app(session), **settings))  # type: ignore[arg-type]


async def _own_page_only(request: Request, proceed: RequestResponseEndpoint) -> Response:
    """Another site shows itself by its Origin or, if its name points here, by the Host."""
    host = request.headers.get("host", "")
    is_own = (
        host.rsplit(":", 1)[0] in (LOOPBACK, "localhost")
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
    if not is_own:
        return PlainTextResponse("Open this page from the address bar of this machine.", 403)
    response = await proceed(request)
    response.headers.update(_HEADERS)
    return response


def _endpoint(path: str, work: Callable[[dict[str, Any]], dict[str, Any]]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            # A form on another site cannot send this type.
            if request.headers.get("content-type") != "application/json":
                return _json({"error": "Send JSON."}, 415)
            if int(request.headers["content-length"]) > _LONGEST_REQUEST:
                return _json({"error": "The request is too long."}, 413)
            return _json(work(await request.json()), 200)
        except InputError as error:
            return _json({"error": str(error)}, 400)
        except OSError as error:
            file = error.filename2 or error.filename
            return _json({"error": f"Cannot write {file}: {error.strerror}."}, 500)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            return _json({"error": f"The request cannot be carried out: {error!r}."}, 400)

    return Route(path, respond, methods=["POST"])


def _json(content: dict[str, Any], status: int) -> Response:
    """As ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError("A label is text.")
    return value
