"""Text files as UTF-8."""

import codecs
from itertools import filterfalse

import chardet
import numpy as np
import pyarrow as pa

from propensa.errors import InputError
from propensa.table.options import ReadOptions
from propensa.table.unpack import head

# A table holds too little prose to tell Windows-1252 from its Central European kin, so those are not candidates.
CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
BLOCK = 2**16
SAMPLE = 2**12
BREAKS = bytes.maketrans(b"\r,;\t\0", b"\n" * 5)


def _sample(data: pa.Buffer) -> bytes:
    """The cells that tell encodings apart, wherever in the file they are."""
    start = head(data, 4096)
    # Two or four bytes a character, or no text at all.
    if start.count(0) > len(start) / 8 or sum(map(start.count, range(1, 9))) > len(start) / 100:
        return start
    codes, cells = np.frombuffer(data, np.uint8), bytearray()
    for offset in range(0, data.size, BLOCK):
        if codes[offset : offset + BLOCK].max() > 127:
            block = head(data[offset:], BLOCK)
            # The block's edges may cut a character in two.
            whole = block.translate(BREAKS).split(b"\n")[bool(offset) : -1 if len(block) == BLOCK else None]
            cells += b"".join(cell + b" " for cell in filterfalse(bytes.isascii, whole))
            if len(cells) > SAMPLE:
                break
    return bytes(cells)


def known_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)  # unlike a look-up, this refuses codecs that are no text encodings
    except (LookupError, UnicodeError):
        message = f"'{name}' is no known encoding. Try 'utf-8', 'utf-16' or 'windows-1252'."
        raise InputError("unknown_encoding", message, "/encoding") from None
    return codecs.lookup(name).name


def to_utf8(data: pa.Buffer, options: ReadOptions) -> tuple[pa.Buffer, str]:
    """The text without its byte-order mark, and the encoding that it came in."""
    name = options.encoding or chardet.detect(_sample(data), include_encodings=CANDIDATES, max_bytes=SAMPLE)["encoding"]
    if name is None:
        message = "The file is no table in a known format. Save it as CSV, Excel, Parquet, JSON, SPSS, Stata or SAS."
        raise InputError("unreadable_file", message, "/file")
    encoding = known_encoding(name).removesuffix("-sig")
    try:
        if encoding == "utf-8":
            offsets = pa.array([0, data.size], pa.int64()).buffers()[1]
            pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, data]).validate(full=True)
        else:
            data = pa.transcoding_input_stream(pa.BufferReader(data), encoding, "utf-8").read_buffer()
    except (pa.ArrowInvalid, UnicodeError):
        message = f"The file is not {encoding} throughout. Set 'encoding', or save it again as UTF-8."
        raise InputError("wrong_encoding", message, "/encoding") from None
    return data[3:] if head(data, 3) == codecs.BOM_UTF8 else data, encoding
