"""Finds the spec's columns among the table's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from propensa.errors import InputError, listed
from propensa.spec import Spec

FEWEST_LEFT_OUT, MOST_LEFT_OUT, LEFT_OUT_CELLS = 10, 200, 20_000_000  # about half a second to read


def mentions(spec: Spec) -> Iterator[tuple[str, str]]:
    """Each column name in the spec, with the pointer to where it stands."""
    yield spec.treatment.column, "/treatment/column"
    for field in ("outcomes", "where"):
        yield from ((entry.column, f"/{field}/{i}/column") for i, entry in enumerate(getattr(spec, field)))
    for field in ("covariates", "categorical", "subgroups"):
        yield from ((name, f"/{field}/{i}") for i, name in enumerate(getattr(spec, field)))
    for field in ("id_column", "cluster", "benchmark"):
        if getattr(spec, field) is not None:
            yield getattr(spec, field), f"/{field}"
    if spec.period:
        yield spec.period.column, "/period/column"
    if spec.propensity.model == "column":
        yield spec.propensity.column, "/propensity/column"
    for i, method in enumerate(spec.methods or []):
        if method.type == "matching":
            yield from ((name, f"/methods/{i}/exact/{j}") for j, name in enumerate(method.exact))


def loose(name: str) -> str:
    return " ".join(name.casefold().split())


def resolve_names(spec: Spec, names: Sequence[str]) -> dict[str, str]:
    """The table's name for each of the spec's. Case and padding may differ, if only one column fits."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(loose(name), []).append(name)
    found = {}
    for name, pointer in mentions(spec):
        fits = alike.get(loose(name), [])
        if name not in fits and len(fits) != 1:
            near = fits or [alike[key][0] for key in get_close_matches(loose(name), alike, 3)]
            hint = f"Did you mean {listed(near)}?" if near else f"Its columns are {listed(names, 30)}."
            raise InputError("unknown_column", f"The dataset has no column '{name}'. {hint}", pointer, [name])
        found[name] = name if name in fits else fits[0]
    return found


def left_out_columns(spec: Spec, names: Sequence[str], rows: int) -> list[str]:
    """The first of the columns that the spec does not name: as many as can be looked at for a small, fixed cost."""
    named, counts = set(resolve_names(spec, names).values()), Counter(names)
    most = min(max(LEFT_OUT_CELLS // max(rows, 1), FEWEST_LEFT_OUT), MOST_LEFT_OUT)
    return [name for name in names if name and name not in named and counts[name] == 1][:most]


def needed_columns(spec: Spec, names: Sequence[str], rows: int) -> list[str]:
    """The table's columns that the analysis reads."""
    return [*dict.fromkeys(resolve_names(spec, names).values()), *left_out_columns(spec, names, rows)]
