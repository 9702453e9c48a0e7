"""The OpenAPI document: what FastAPI derives, mended where client generators would stumble."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from propensa_service.access import GUARDED
from propensa_service.problems import MEDIA_TYPE


def _without_null(schema: dict[str, Any]) -> None:
    """A parameter or a form field is left out; it cannot be null."""
    options = [option for option in schema.pop("anyOf", []) if option != {"type": "null"}]
    schema.update({"anyOf": options} if len(options) > 1 else options[0] if options else {})


def document(app: FastAPI) -> dict[str, Any]:
    contract = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    for path, operations in contract["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"key": []}] if path.startswith(GUARDED) else []
            for parameter in operation.get("parameters", []):
                _without_null(parameter["schema"])
            for status, response in operation["responses"].items():
                if int(status) >= 400:
                    response["content"] = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    components = contract["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": "An API key."}}
    form = components["schemas"]["Upload"]["properties"]
    for field in form.values():
        _without_null(field)
    form["file"] = {"type": "string", "format": "binary", "description": form["file"]["description"]}
    return contract
