"""What each column of a typed table holds."""

import json
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.table.levels import encode_levels, value_keys
from propensa.table.marks import Marks
from propensa.table.missing import sentinels
from propensa.table.profile import ColumnProfile, TableProfile, ValueCount
from propensa.table.text_column import Hints, sample, type_text
from propensa.table.values import value_text

MOST_VALUES = 50
MIXER = np.uint64(0x9E3779B97F4A7C15)


def profile_table(table: pa.Table, each: Callable[..., Iterable[ColumnProfile]] = map) -> TableProfile:
    """`each` is `map`, or a thread pool's."""
    columns = each(lambda number: _profile_column(table.field(number), table.column(number)), range(table.num_columns))
    return TableProfile(rows=table.num_rows, columns=list(columns))


def retype(table: pa.Table) -> pa.Table:
    """Type the marked columns again after rows were left out, since the cells at fault may be gone."""
    for number, field in enumerate(table.schema):
        marks = Marks.of(field)
        if marks.stray or marks.ambiguity:
            column = table.column(number)
            column, found = type_text(column, sample(column), Hints(field.name, decimal=marks.decimal))
            marks = found.model_copy(update={"all_real": marks.all_real})
            table = table.set_column(number, marks.field(field.name, column.type), column)
    return table


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind):
        return "integer"
    if pa.types.is_floating(kind):
        return "number"
    if pa.types.is_boolean(kind):
        return "boolean"
    return "date" if pa.types.is_temporal(kind) else "text"


def _profile_column(field: pa.Field, column: pa.ChunkedArray) -> ColumnProfile:
    marks = Marks.of(field)
    profile = ColumnProfile(
        name=field.name,
        type=_type_name(field.type),
        missing=column.null_count,
        distinct=0,
        **marks.model_dump(exclude={"decimal", "all_real"}),
    )
    if column.null_count == len(column):
        profile.values = []
    elif profile.type in ("integer", "number"):
        _describe_numbers(profile, column, marks.all_real)
    else:
        _describe_levels(profile, column)
    return profile


def _describe_numbers(profile: ColumnProfile, column: pa.ChunkedArray, all_real: bool) -> None:
    ordered = np.sort(column.drop_null().to_numpy())  # several times faster than hashing
    changes = ordered[1:] != ordered[:-1]
    profile.distinct = int(np.count_nonzero(changes)) + 1
    profile.minimum, profile.maximum = float(ordered[0]), float(ordered[-1])
    if not all_real and (codes := sentinels(ordered, profile.distinct)):
        option = json.dumps({profile.name: codes}, ensure_ascii=False)
        profile.ambiguity = (
            f"It holds {' and '.join(map(str, codes))}, far from its other values, like a code for a gap. If so, set "
            f"'missing_values' to {option}; if every value is real, give the column an empty list there. "
            "If its numbers are categories, list it under 'categorical'."
        )
    if profile.distinct <= MOST_VALUES:
        starts = np.r_[0, np.flatnonzero(changes) + 1]
        labels = [value_text(value) for value in ordered[starts].tolist()]
        profile.values = _commonest_first(labels, np.diff(starts, append=len(ordered)))


def _describe_levels(profile: ColumnProfile, column: pa.ChunkedArray) -> None:
    if len(column[:1000].unique()) > 10 * MOST_VALUES:  # IDs: count them without sorting or listing them
        present = column.drop_null()
        is_text = profile.type == "text"
        profile.distinct = _count_texts(value_keys(present.combine_chunks())) if is_text else len(present.unique())
        if profile.distinct > MOST_VALUES:
            return
    codes, labels = encode_levels(column)
    profile.distinct = len(labels)
    if len(labels) <= MOST_VALUES:
        profile.values = _commonest_first(labels, np.bincount(codes + 1)[1:])


def _count_texts(texts: pa.Array) -> int:
    """A column of IDs has no repeats, which sorting a checksum of each proves faster than a hash table does."""
    words = -(-pc.max(pc.binary_length(texts)).as_py() // 8)
    if words <= 5:
        padded = pc.ascii_rpad(texts, 8 * words, "\0")
        cells = np.frombuffer(padded.buffers()[2], np.uint64, len(texts) * words).reshape(-1, words)
        sums = cells[:, 0].copy()
        for word in cells.T[1:]:
            sums = (sums.byteswap() * MIXER).byteswap() * MIXER + word
        sums.sort()
        if (sums[1:] != sums[:-1]).all():
            return len(texts)
    return len(texts.unique())


def _commonest_first(labels: list[str], rows: np.ndarray) -> list[ValueCount]:
    return [ValueCount(value=labels[i], rows=int(rows[i])) for i in np.argsort(-rows, kind="stable")]
