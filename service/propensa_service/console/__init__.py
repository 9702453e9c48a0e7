"""The console: static files that use only the public API."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

FOLDER = Path(__file__).with_name("static")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
FILES = {path.name: path for path in FOLDER.iterdir() if path.suffix in MEDIA_TYPES}
HEADERS = {
    # A report opened from here inherits this policy, and its styles are inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
def console(request: Request) -> Response:
    page = FILES["index.html"].read_text("utf-8").replace("{root}", request.scope["root_path"])
    return Response(page, headers=HEADERS, media_type="text/html")


@router.get("/console/{name}")
def console_file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404, "The console has no such file.")
    return Response(FILES[name].read_bytes(), headers=HEADERS, media_type=MEDIA_TYPES[FILES[name].suffix])
