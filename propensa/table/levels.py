"""A column's different values, with the spellings of one value merged."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from propensa.arrays import Ints
from propensa.table.values import value_key, value_text


def value_keys(spellings: pa.Array) -> pa.Array:
    """`value_key` of each trimmed text. For most, that is its lower case, which spares IDs a Python loop."""
    keys = pc.ascii_lower(spellings)
    dotted = pc.and_(pc.match_substring(spellings, "."), pc.or_(*(pc.ends_with(spellings, end) for end in "0.")))
    odd_text = pc.or_(pc.invert(pc.ascii_is_printable(spellings)), pc.match_substring(spellings, "  "))
    unusual = pc.or_(dotted, odd_text).fill_null(False)
    exact = [value_key(text) for text in spellings.filter(unusual).to_pylist()]
    return pc.replace_with_mask(keys, unusual, pa.array(exact, keys.type)) if exact else keys


def encode_levels(column: pa.ChunkedArray, fold_case: bool = True) -> tuple[Ints, list[str]]:
    """Each row's level (-1 for a gap) and the levels' labels, sorted, so that row order changes neither.

    A level's label is its commonest spelling.
    """
    encoded = pc.dictionary_encode(column).combine_chunks()
    spellings = encoded.dictionary
    spelling_of_row = encoded.indices.fill_null(len(spellings)).to_numpy()
    rows = np.bincount(spelling_of_row, minlength=len(spellings) + 1)[:-1]
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    keys = value_keys(pc.utf8_trim_whitespace(spellings)) if is_text and fold_case else spellings
    order = pc.sort_indices(
        pa.table({"key": keys, "rows": rows, "spelling": spellings}),
        [("key", "ascending"), ("rows", "descending"), ("spelling", "ascending")],
    ).to_numpy()
    keys = keys.take(order)
    starts_level = np.ones(len(keys), dtype=bool)
    starts_level[1:] = pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False)
    level = np.full(len(spellings) + 1, -1, dtype=np.int64)
    level[order] = np.cumsum(starts_level) - 1
    labels = [value_text(value) for value in spellings.take(order[starts_level]).to_pylist()]
    return level[spelling_of_row], labels
