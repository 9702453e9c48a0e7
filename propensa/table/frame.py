"""A pandas data frame as a typed table."""

import pyarrow as pa


def from_frame(frame, columns=None) -> pa.Table:
    frame = frame.rename(columns=lambda name: str(name).strip())
    table = pa.Table.from_pandas(frame if columns is None else frame[columns], preserve_index=False)
    plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return pa.table(plain, table.column_names)
