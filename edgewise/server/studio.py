"""Serves Studio's files. They hold no data, so they need no token; the app then calls the API with one."""

from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

BUNDLE = Path(__file__).with_name("static")
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_WITHOUT_BUNDLE = """<!doctype html><html lang="en"><title>Edgewise</title><h1>Studio is not built</h1>
<p>Edgewise was installed from source without Node. Install Node 20.19 or newer, then install Edgewise again.
The API works without it.</p></html>"""

router = APIRouter(include_in_schema=False)
_files = StaticFiles(directory=BUNDLE, check_dir=False)


def is_studios(path: str) -> bool:
    return path == "/" or path.startswith("/studio/")


@router.get("/")
def page() -> Response:
    index = BUNDLE / "index.html"
    return HTMLResponse(index.read_bytes() if index.exists() else _WITHOUT_BUNDLE, headers=_HEADERS)


@router.get("/studio/{path:path}")
async def asset(request: Request, path: str) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
