"""Text files as UTF-8."""

import codecs

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from propensa.errors import InputError
from propensa.table.options import ReadOptions
from propensa.table.unpack import head

# A table holds too little prose to tell code pages apart: with more of them, Muñoz is Cyrillic and Größe Chinese.
CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# What no Western text holds: a word of accents and signs alone, four in a row, or the look of kana or of UTF-8.
GARBLED = r"(^|[^\pL¡-ÿ])#{2,}([^\pL¡-ÿ]|$)|#{4}|[‚ƒ].[‚ƒ]|Ã[¡-¿]".replace("#", "[¡-ÿ‚ƒ†‡ˆ‰ŠŒŽ˜šœžŸ]")


def known_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)  # unlike a look-up, this refuses codecs that are no text encodings
    except (LookupError, UnicodeError):
        message = f"'{name}' is no known encoding. Try 'utf-8', 'utf-16' or 'windows-1252'."
        raise InputError("unknown_encoding", message, "/encoding") from None
    return codecs.lookup(name).name


def to_utf8(data: pa.Buffer, options: ReadOptions) -> tuple[pa.Buffer, str]:
    """The text without its byte-order mark, and the encoding that it came in."""
    name = (
        options.encoding
        or (chardet.detect(data.to_pybytes(), include_encodings=CANDIDATES, max_bytes=max(data.size, 1))["encoding"])
    )
    if name is None:
        message = "The file is no table in a known format. Save it as CSV, Excel, Parquet, JSON, SPSS, Stata or SAS."
        raise InputError("unreadable_file", message, "/file")
    encoding = known_encoding(name).removesuffix("-sig").replace("ascii", "utf-8")
    try:
        data = pa.transcoding_input_stream(pa.BufferReader(data), encoding, "utf-8").read_buffer()
        offsets = pa.array([0, data.size], pa.int64()).buffers()[1]
        text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, data])
        text.validate(full=True)
        if encoding == "cp1252" and not options.encoding and pc.match_substring_regex(text, GARBLED)[0].as_py():
            raise UnicodeError
    except (pa.ArrowInvalid, UnicodeError):
        message = (
            f"The file does not read as {encoding} throughout. Save it again as UTF-8, or set 'encoding', such as "
            "to 'windows-1252', 'windows-1251', 'gb18030', 'cp932' or 'cp949'."
        )
        raise InputError("wrong_encoding", message, "/encoding") from None
    return data[3:] if head(data, 3) == codecs.BOM_UTF8 else data, encoding
