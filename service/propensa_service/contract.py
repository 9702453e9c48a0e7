"""The OpenAPI document: what FastAPI derives, mended where client generators would stumble."""

from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from propensa_service.access import GUARDED
from propensa_service.problems import MEDIA_TYPE

Schema = dict[str, Any]

SCALARS = {"boolean", "integer", "number", "string"}
# Without a format, C# and Java take a decimal type, in which a small p-value is 0, and 32 bits, too few for a seed.
FORMATS = {"number": "double", "integer": "int64"}


def _within(schema: Schema) -> Iterator[Schema]:
    """The schema and all that it holds, each before its parts."""
    yield schema
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", []), *schema.get("oneOf", [])]
    for part in (*parts, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from _within(part)


def _without_null(schema: Schema) -> None:
    """A parameter or a form field is left out; it cannot be null."""
    options = [option for option in schema.pop("anyOf", []) if option != {"type": "null"}]
    schema.update({"anyOf": options} if len(options) > 1 else options[0] if options else {})


def _reshape(schema: Schema, named: dict[str, Schema]) -> None:
    # A union of scalars becomes a class that reads only JSON objects. A value of no stated type reads anything.
    if len(SCALARS.intersection(option.get("type") for option in schema.get("anyOf", []))) > 1:
        del schema["anyOf"]
        schema["description"] = f"{schema.get('description', '')} A string, a number or a boolean.".lstrip()
    if kind := FORMATS.get(schema.get("type", "")):
        schema.setdefault("format", kind)
    if union := schema.get("discriminator"):
        tag = union["propertyName"]
        for reference in union["mapping"].values():
            member = named[reference.rpartition("/")[2]]
            member["required"] = list(dict.fromkeys([*member.get("required", []), tag]))
            # C# makes an enum of a tag that is said to be a string, and unless it is called `type`, keeps one value.
            if tag != "type":
                member["properties"][tag].pop("type", None)


def _name_enums(model_name: str, named: dict[str, Schema]) -> None:
    """A C# client can neither leave out an enum that is written in place, nor read a list of them."""
    model = named[model_name]
    for key, field in model.get("properties", {}).items():
        for option in _within(field):
            if "enum" in option and not (option is field and key in model.get("required", [])):
                name = model_name + key.title().replace("_", "") + ("Item" if "items" in field else "")
                values = option.pop("enum")
                named[name] = {"type": option.pop("type"), "enum": values}
                if any("_" in value for value in values):  # it matches them against its members' names
                    named[name]["x-enum-varnames"] = values
                option["$ref"] = f"#/components/schemas/{name}"


def _as_form(form: dict[str, Schema]) -> None:
    for field in form.values():
        _without_null(field)
        # Or /docs would fill the field with a made-up value.
        field["examples"] = [{"object": {}, "array": []}.get(field.get("type", ""), "")]
        if values := field.pop("additionalProperties", None):  # C# would send a typed dictionary as no JSON
            field["patternProperties"] = {".*": values}
    form["file"] = {"type": "string", "format": "binary", "description": form["file"]["description"]}


def document(app: FastAPI) -> Schema:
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
    named = components["schemas"]
    _as_form(named["Upload"]["properties"])
    for name in list(named):
        for schema in _within(named[name]):
            _reshape(schema, named)
        if name != "Upload":
            _name_enums(name, named)
    return contract
