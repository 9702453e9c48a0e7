"""Fields and parameters that several routes share."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Header, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, BaseModel, Field

from propensa.spec.fields import Text
from propensa_store.database import Record
from propensa_store.errors import not_found
from propensa_store.tables import ID_PATTERN

T = TypeVar("T")

_ID = re.compile(ID_PATTERN)
_LABEL_KEY = r"[^:\x00]{1,63}"


def _usable_labels(labels: dict[str, str]) -> dict[str, str]:
    for key in labels:
        if not re.fullmatch(_LABEL_KEY, key) or not key.isprintable():
            raise ValueError(f"a label's key has 1 to 63 printable characters and no colon, unlike {key!r:.80}")
    return labels


Labels = Annotated[
    dict[str, Text],
    Field(max_length=32, description="Your own keys and values, such as campus and term."),
    AfterValidator(_usable_labels),
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
CURSOR = "The `next_cursor` of the page before."
Cursor = Annotated[str | None, Query(pattern=f"^{ID_PATTERN}$", description=CURSOR)]
Wait = Annotated[float, Query(ge=0, le=55, description="The most seconds to hold the answer for.")]
DatasetFilter = Annotated[Text | None, Query(description="Only analyses of this dataset.")]
LabelFilter = Annotated[
    list[Annotated[str, Field(pattern=rf"^{_LABEL_KEY}:[^\x00]*$", max_length=600)]] | None,
    Query(max_length=32, description="`KEY:VALUE`. Repeat it to ask for several labels at once."),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Makes a retry safe: the same key and body give the first answer again.",
    ),
]


class Page(BaseModel):
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


def paged(records: Sequence[Record], limit: int, show: Callable[[Record], Any]) -> dict[str, Any]:
    """The fields of a page, from a query that asked for one record more than the limit."""
    more = len(records) > limit
    return {"items": list(map(show, records[:limit])), "next_cursor": records[limit - 1].id if more else None}


def label_pairs(labels: list[str] | None) -> list[tuple[str, str]]:
    return [(key, value) for key, _, value in (label.partition(":") for label in labels or [])]


async def refuse_unknown_parameters(request: Request) -> None:
    """A mistyped filter would otherwise be ignored, and the answer hold every row."""
    known = [parameter.alias for parameter in request.scope["route"].dependant.query_params]
    message = f"Unknown query parameter; this call takes {', '.join(known) or 'none'}"
    if unknown := [name for name in request.query_params if name not in known]:
        raise RequestValidationError([{"type": "unknown", "loc": ("query", name), "msg": message} for name in unknown])


def _id_of(kind: str) -> Any:
    async def checked(request: Request, id: Annotated[str, Path(description=f"The {kind}'s id.")]) -> str:
        if not _ID.fullmatch(id):
            raise not_found(kind)
        request.scope["target_id"] = id  # for the log
        return id

    return Depends(checked)


DatasetId = Annotated[str, _id_of("dataset")]
AnalysisId = Annotated[str, _id_of("analysis")]
