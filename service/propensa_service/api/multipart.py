"""Receiving an upload straight into the private scratch folder."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from anyio import to_thread
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser

from propensa_service.connections import Handler, while_connected
from propensa_service.problems import Refusal

MOST_FIELDS = 50


class _Parser(MultiPartParser):
    """Starlette's own file lies in the system's temporary folder, with no name that the reading process could open."""

    target: BinaryIO | None

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if upload := self._current_part.file:
            if self.target is None:
                message = "The form holds several files. Send one, and other fields as text."
                raise Refusal(422, "invalid_request", message)
            upload.file, self.target = self.target, None


class _UploadRequest(Request):
    received = FormData()

    async def form(self, **_: Any) -> FormData:  # type: ignore[override]
        return self.received

    async def receive_form(self, target: BinaryIO) -> None:
        if not self.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return
        parser = _Parser(self.headers, self.stream(), max_fields=MOST_FIELDS)
        parser.target = target
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError):
            message = "The body is no valid multipart form, or its fields are too long."
            raise Refusal(400, "bad_request", message) from None
        # A browser sends the fields that were left empty.
        self.received = FormData([(name, value) for name, value in form.multi_items() if value != ""])


class UploadRoute(APIRoute):
    """Its `UploadFile` has a path, in `file.name`, until the handler returns."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_upload(request: Request) -> Response:
            upload = _UploadRequest(request.scope, request.receive)
            folder = TemporaryDirectory(dir=request.app.state.runtime.scratch)
            try:
                with Path(folder.name, "upload").open("w+b") as target:
                    # Before FastAPI asks for it, which would blame the body for a failed write.
                    await upload.receive_form(target)
                    return await while_connected(upload, handle)
            finally:
                await to_thread.run_sync(folder.cleanup)

        return handle_upload
