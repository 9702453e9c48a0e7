"""Tables sent as files."""

from typing import Any

from fastapi import Response

CSV = "text/csv"
JSON = "application/json"
PARQUET = "application/vnd.apache.parquet"


def also_as(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """A route's other formats, for the contract."""
    return {200: {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}}}


def attached(response: Response, name: str) -> Response:
    """`name` is made of an id and fixed words, never of a user's text."""
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response
