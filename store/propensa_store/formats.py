"""Stored specs and results, read in today's layout whichever release wrote them."""

import json
from collections.abc import Callable
from typing import Any

from propensa.result import FORMAT_VERSION
from propensa.spec import Spec
from propensa_store.errors import Conflict

Document = dict[str, Any]

# By version, what turns a document into the next version's. A field that is added with a default needs neither.
SPEC_UPGRADES: dict[int, Callable[[Document], Document]] = {}
RESULT_UPGRADES: dict[int, Callable[[Document], Document]] = {}


def _upgraded(document: Document, version: int, upgrades: dict[int, Callable[[Document], Document]]) -> Document:
    if version > FORMAT_VERSION:
        raise Conflict(
            "newer_format",
            f"A later release of Propensa stored this analysis, in format {version}. This one reads formats up to "
            f"{FORMAT_VERSION}: ask the operator to upgrade it.",
        )
    for step in range(version, FORMAT_VERSION):
        document = upgrades[step](document)
    return document


def read_spec(stored: str, version: int) -> Spec:
    return Spec.model_validate(_upgraded(json.loads(stored), version, SPEC_UPGRADES))


def read_result(stored: str) -> str:
    """The result as JSON. It has a version of its own, since a later release may have run the job."""
    if stored.startswith(f'{{"format_version":{FORMAT_VERSION},'):  # spares parsing what may be hundreds of megabytes
        return stored
    document = json.loads(stored)
    version = document["format_version"]
    result = _upgraded(document, version, RESULT_UPGRADES)
    result["provenance"]["spec"] = _upgraded(result["provenance"]["spec"], version, SPEC_UPGRADES)
    return json.dumps(result | {"format_version": FORMAT_VERSION})
