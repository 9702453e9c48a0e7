"""Receiving an upload straight into the private scratch folder.

Starlette would spool it to the system's temporary folder, without a name that the reading process could open.
"""

import os
from collections.abc import Callable, Coroutine
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anyio import to_thread
from fastapi import Request, Response, UploadFile
from fastapi.routing import APIRoute
from python_multipart.exceptions import FileError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect

from propensa_service.problems import Refusal

BATCH_BYTES = 2**21  # each batch costs one hop to a thread
MOST_FIELDS = 50


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


class _Receiver:
    def __init__(self, boundary: bytes | None, folder: str) -> None:
        self.parts: list[tuple[str, Any]] = []
        config = {"UPLOAD_DIR": folder, "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
        config |= {"MAX_FIELDS": MOST_FIELDS, "MAX_FIELD_SIZE": 2**20}
        self.parser = FormParser("multipart/form-data", self._field, self._file, boundary=boundary, config=config)

    def _field(self, field: Field) -> None:
        self.parts.append((_text(field.field_name), _text(field.value)))

    def _file(self, file: File) -> None:
        if any(isinstance(part, UploadFile) for _, part in self.parts):
            raise Refusal(422, "invalid_request", "The form holds several files. Send one, and other fields as text.")
        if file.in_memory:
            file.flush_to_disk()
        content: Any = file.file_object
        content.seek(0)  # which also flushes it
        self.parts.append((_text(file.field_name), UploadFile(content, size=file.size, filename=_text(file.file_name))))


class _UploadRequest(Request):
    folder: str
    received: FormData

    async def form(self, **_: Any) -> FormData:  # type: ignore[override]
        return self.received

    async def receive_form(self) -> FormData:
        kind, options = parse_options_header(self.headers.get("content-type"))
        if kind.lower() != b"multipart/form-data":
            return FormData()
        try:
            receiver = _Receiver(options.get(b"boundary"), self.folder)
            batch = bytearray()
            async for chunk in self.stream():  # the last is empty
                batch += chunk
                if len(batch) >= BATCH_BYTES or not chunk:
                    await to_thread.run_sync(receiver.parser.write, bytes(batch))
                    batch.clear()
        except FileError:  # the disk's fault, though it is a `ValueError` like the parser's own
            raise
        except (ValueError, ClientDisconnect):
            raise Refusal(
                400, "bad_request", "The body is no valid multipart form, or its fields are too long."
            ) from None
        return FormData(receiver.parts)


class UploadRoute(APIRoute):
    """Its `UploadFile` has a path, in `file.name`, until the handler returns."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_upload(request: Request) -> Response:
            upload = _UploadRequest(request.scope, request.receive)
            folder = TemporaryDirectory(dir=request.app.state.runtime.scratch)
            upload.folder = folder.name
            try:
                # Before FastAPI asks for it, which would blame the body for a failed write.
                upload.received = await upload.receive_form()
                return await handle(upload)
            except OSError:
                for path in Path(folder.name).iterdir():
                    os.truncate(path, 0)  # the parser still has it open, so unlinking would free no room
                raise
            finally:
                await to_thread.run_sync(folder.cleanup)

        return handle_upload
