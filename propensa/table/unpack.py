"""A file's bytes, out of their gzip or zip wrapping."""

from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import pyarrow as pa

from propensa.errors import InputError, listed
from propensa.table.limits import check_bytes
from propensa.table.options import Limits

BLOCK = 2**22
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def head(data: pa.Buffer, size: int) -> bytes:
    return bytes(memoryview(data)[:size])


def unpack(path: Path, limits: Limits) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:
        data = file.read_buffer()
    if head(data, 2) == GZIP:
        data = _gunzip(data, limits)
    if head(data, 4) == ZIP:
        data = _unzip(data, limits)
    check_bytes(data.size, limits)
    return data


def _gunzip(data: pa.Buffer, limits: Limits) -> pa.Buffer:
    # Measure first, so that a file past the limit is refused without taking the memory.
    size = 0
    with pa.input_stream(data, compression="gzip") as stream:
        while block := stream.read_buffer(BLOCK).size:
            size += block
            check_bytes(size, limits)
    with pa.input_stream(data, compression="gzip") as stream:
        return stream.read_buffer(size)


def _unzip(data: pa.Buffer, limits: Limits) -> pa.Buffer:
    """The archive's one file. A workbook is an archive too, and stays whole."""
    with ZipFile(pa.BufferReader(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), limits)
        if WORKBOOK_PARTS & set(archive.namelist()):
            return data
        names = [n for n in archive.namelist() if not n.endswith("/") and not PurePosixPath(n).name.startswith(".")]
        if len(names) != 1:
            message = f"The zip archive holds {listed(names) or 'no file'}. Send one table."
            raise InputError("unreadable_file", message, "/file")
        with archive.open(names[0]) as member:
            return pa.py_buffer(member.read(archive.getinfo(names[0]).file_size))
