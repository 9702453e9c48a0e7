"""From a spec file and options to a finished analysis, by the same steps as an upload and a job."""

import hashlib
import json
import os
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ByteSize, TypeAdapter

from propensa.errors import InputError
from propensa.run import Progress
from propensa.spec import Spec
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading

if TYPE_CHECKING:
    from propensa.pipeline.analysis import ResultWithRows


def load(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        document = json.loads(path.read_bytes())  # from bytes, it also reads UTF-16 and a byte order mark
    except (ValueError, RecursionError) as error:
        raise InputError("invalid_request", f"{path} is not JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError("invalid_request", f"{path} must hold one JSON object, the spec.")
    if not isinstance(document.get("name") or "", str):
        raise InputError("invalid_request", f"'name' in {path} must be text.")
    return document


def read_options(
    column_types: list[str] | None, missing_values: list[str] | None, rows: dict[str, list[str] | None], **options: Any
) -> ReadOptions:
    options["column_types"] = dict(entry.rpartition("=")[::2] for entry in column_types or [])
    missing = options["missing_values"] = {}
    for column, _, codes in (entry.rpartition("=") for entry in missing_values or []):
        if not column:
            raise InputError("invalid_request", "Give --missing-values as COLUMN=CODES, such as hs_gpa=999,-99.")
        missing.setdefault(column, []).extend(_names([codes]))
    options |= {name: _names(entries) for name, entries in rows.items() if entries}
    return ReadOptions.model_validate(options)


def _limits() -> Limits:
    """The settings that the reader's refusals name. Loading them all would import the database's libraries."""
    given = {name: os.environ.get(f"PROPENSA_MAX_{name.upper()}") for name in vars(Limits())}
    return Limits(**TypeAdapter(dict[str, ByteSize]).validate_python({k: v for k, v in given.items() if v}))


def _names(entries: list[str], columns: Container[str] = ()) -> list[str]:
    """Commas separate names, unless the whole entry is one column's name."""
    parts = (part for entry in entries for part in ([entry] if entry in columns else entry.split(",")))
    return [part.strip() for part in parts if part.strip()]


def _with_value(entry: str, field: str, columns: Container[str]) -> dict[str, str]:
    cuts = [i for i, character in enumerate(entry) if character == "="]
    if entry in columns or not cuts:
        return {"column": entry}
    cut = next((i for i in cuts if entry[:i] in columns), cuts[0])
    return {"column": entry[:cut], field: entry[cut + 1 :]}


@dataclass(frozen=True)
class Question:
    """A spec file's fields, and the options that overrule them."""

    document: dict[str, Any]
    treatment: str | None
    arms: dict[str, str | None]
    outcomes: list[str] | None
    placebos: list[str] | None
    outcome_blank: str | None
    lists: dict[str, list[str] | None]
    plain: dict[str, Any]
    methods: list[str] | None

    def __post_init__(self) -> None:
        if not self.document and not (self.treatment and self.outcomes and self.lists["covariates"]):
            raise InputError("invalid_request", "Give --spec FILE, or --treatment, --outcome and --covariates.")

    def spec(self, columns: Container[str]) -> Spec:
        fields = dict(self.document)
        fields |= {name: value for name, value in self.plain.items() if value is not None}
        fields |= {name: _names(entries, columns) for name, entries in self.lists.items() if entries}
        if self.treatment:
            fields["treatment"] = _with_value(self.treatment, "treated", columns)
        if isinstance(fields.get("treatment"), dict):
            fields["treatment"] |= {name: value for name, value in self.arms.items() if value is not None}
        if self.outcomes:
            fields["outcomes"] = [_with_value(entry, "event", columns) for entry in self.outcomes]
        if self.placebos and isinstance(fields.get("outcomes"), list):
            fields["outcomes"] += [
                _with_value(entry, "event", columns) | {"role": "placebo"} for entry in self.placebos
            ]
        for outcome in fields["outcomes"] if self.outcome_blank and isinstance(fields.get("outcomes"), list) else []:
            if isinstance(outcome, dict):
                outcome["blank"] = self.outcome_blank
        if self.methods:
            fields["methods"] = [{"type": name} for name in _names(self.methods)]
        return Spec.from_request(fields)


def answer(
    file: Path,
    options: ReadOptions,
    question: Question,
    threads: int | None,
    progress: Progress,
    report: Callable[[Reading], None],
) -> "ResultWithRows":
    from propensa.pipeline.check import check_spec
    from propensa.table.read import read_table

    table, profile = read_table(file, file.name, options, _limits())
    if profile.reading:
        report(profile.reading)
    spec = question.spec({column.name for column in profile.columns})
    check_spec(spec, profile)
    with file.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()

    from propensa.pipeline.analysis import run_analysis  # the slow import, once nothing is left to refuse quickly

    return run_analysis(table, spec, threads=threads, progress=progress, dataset_sha256=sha256)
