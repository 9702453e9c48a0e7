"""Uploading, listing and deleting datasets."""

import hashlib
import json
import os
import signal
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import ConfigDict, Field, field_validator

from propensa.errors import InputError
from propensa.privacy import mask_profile
from propensa.spec.fields import Text
from propensa.table.options import ReadOptions
from propensa.table.profile import TableProfile
from propensa_service.access import Analyst, Caller, upload_too_large
from propensa_service.api.fields import Cursor, DatasetId, IdempotencyKey, Labels, Limit, Page, paged
from propensa_service.api.multipart import UploadRoute
from propensa_service.children import ProcessDied
from propensa_service.problems import Refusal, declared
from propensa_service.runtime import Here, Runtime
from propensa_store import datasets, tables
from propensa_store.database import Record
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from propensa_worker.child import PROGRESS
from propensa_worker.ingest import ingest

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])
upload_router = APIRouter(prefix="/v1/datasets", tags=["datasets"], route_class=UploadRoute)

# Stored fingerprints cover these defaults. Any other field counts only when it is given, so a new one changes none.
_ALWAYS_FINGERPRINTED: dict[str, Any] = {"labels": {}} | dict.fromkeys(
    ["name", "sheet", "header_row", "delimiter", "decimal", "encoding", "column_types"]
)


class Upload(ReadOptions):
    """A file, and optional fields that overrule how it is read. Objects and lists are sent as JSON text."""

    model_config = ConfigDict(extra="forbid")

    file: UploadFile = Field(description="CSV or TSV, Excel, Parquet, JSON, SPSS, Stata or SAS; gzip is fine.")
    name: Text | None = Field(None, description="By default the file's name.")
    labels: Labels = {}

    @field_validator("labels", mode="before")
    @classmethod
    def _from_json(cls, value: Any) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            raise ValueError('must be a JSON object, such as {"key": "value"}') from None


class Dataset(TableProfile):
    """An uploaded table, and how each column was read."""

    rows: int | None = Field(description="Data rows; null where masked.")  # type: ignore[assignment]
    id: str = Field(description="Goes into a spec's `dataset_id`.")
    name: str = Field(description="The name given, or the file's.")
    labels: dict[str, str] = Field(description="As given.")
    sha256: str = Field(description="Of the file as it was uploaded.")
    created_at: datetime = Field(description="When it was stored.")


class DatasetPage(Page):
    items: list[Dataset] = Field(description="Newest first.")


def _shown(dataset: Record, runtime: Runtime, actor: Actor) -> Dataset:
    profile = TableProfile.model_validate_json(dataset.profile)
    if actor.is_viewer:
        profile = mask_profile(profile, runtime.settings.min_cell)
    return Dataset(**{**dataset._mapping, **dict(profile)})


async def _read_and_store(runtime: Runtime, actor: Actor, *arguments: Any) -> str:
    """Once begun, it goes on if the client hangs up: a retry with the same Idempotency-Key then finds it stored."""
    stages = ["starting"]
    try:
        return await runtime.children.uploads.call(
            actor.project,
            ingest,
            *(runtime.settings, actor, *arguments, PROGRESS),
            doing="Reading the file",
            advice="Send fewer columns, as CSV.",
            progress=lambda stage, _: stages.append(stage),
        )
    except InputError as error:
        if error.code.endswith("_too_large") or error.code.startswith("too_many_"):
            raise Refusal(413, error.code, error.message) from None
        raise
    except ProcessDied as death:
        # A damaged file can crash a reader's native code, but SIGKILL comes from outside.
        if stages[-1] != "reading" or death.exit_status == -signal.SIGKILL:
            raise
        message = "The file made its reader crash: it may be damaged. Save it again, as CSV."
        raise InputError("unreadable_file", message, "/file") from None


async def store_upload(runtime: Runtime, actor: Actor, upload: Upload, key: str | None) -> Record:
    content: Any = upload.file.file
    size = os.fstat(content.fileno()).st_size
    if size > runtime.settings.max_upload_bytes:
        raise upload_too_large(runtime.settings.max_upload_bytes)
    file_name = "".join(filter(str.isprintable, upload.file.filename or ""))[-500:] or "upload"
    options = ReadOptions.model_construct(**{name: getattr(upload, name) for name in ReadOptions.model_fields})
    sha256 = (await to_thread.run_sync(hashlib.file_digest, content, "sha256")).hexdigest()
    given = upload.model_dump(mode="json", exclude={"file"}, exclude_defaults=True)
    idempotency = Idempotency.of(key, [sha256, file_name, _ALWAYS_FINGERPRINTED | given])
    if earlier := await to_thread.run_sync(idempotency.look_up, runtime.database, tables.datasets, actor.project):
        return earlier
    new = datasets.NewDataset(upload.name or file_name, upload.labels, sha256, size, idempotency)
    id = await _read_and_store(runtime, actor, new, Path(os.fsdecode(content.name)), file_name, options)
    return await to_thread.run_sync(datasets.get, runtime.database, actor.project, id)


@upload_router.post("", status_code=201, responses=declared(400, 403, 408, 409, 413))
async def upload_dataset(
    upload: Annotated[Upload, Form(media_type="multipart/form-data")],
    runtime: Here,
    actor: Analyst,
    response: Response,
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a table with one row a student. Check in the answer that each column was read as you meant."""
    dataset = await store_upload(runtime, actor, upload, key)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return _shown(dataset, runtime, actor)


@router.get("")
def list_datasets(runtime: Here, actor: Caller, limit: Limit = 50, cursor: Cursor = None) -> DatasetPage:
    """The project's datasets."""
    found = datasets.page(runtime.database, actor.project, cursor, limit)
    return DatasetPage(**paged(found, limit, lambda dataset: _shown(dataset, runtime, actor)))


@router.get("/{id}", responses=declared(404))
def get_dataset(id: DatasetId, runtime: Here, actor: Caller) -> Dataset:
    """A dataset's columns. A viewer sees no cell values."""
    return _shown(datasets.get(runtime.database, actor.project, id), runtime, actor)


@router.delete("/{id}", status_code=204, responses=declared(403, 404))
def delete_dataset(id: DatasetId, runtime: Here, actor: Analyst) -> None:
    """Cancel the dataset's active analyses, and erase its rows and their row-level output. Results stay."""
    datasets.erase(runtime.database, actor, id)
