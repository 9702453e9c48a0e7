"""A file as a typed table with its profile. Its first bytes tell its format."""

import re
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
import pyreadstat
from python_calamine import CalamineError, PasswordError

from propensa.errors import InputError
from propensa.run import limit_arrow_threads
from propensa.table.columns import type_table
from propensa.table.describe import profile_table
from propensa.table.formats.delimited import read_delimited
from propensa.table.formats.encoding import to_utf8
from propensa.table.formats.parquet import read_parquet
from propensa.table.formats.records import read_records
from propensa.table.formats.statistical import read_statistical
from propensa.table.formats.workbook import read_workbook
from propensa.table.layout import MOST_FOOTER_ROWS, empty_file, with_clean_names
from propensa.table.limits import check_shape
from propensa.table.options import Limits, ReadOptions
from propensa.table.profile import Reading, TableProfile
from propensa.table.rows import student_rows
from propensa.table.unpack import head, unpack

Reader = Callable[[pa.Buffer, ReadOptions, Limits], tuple[pa.Table, Reading]]
SIGNATURES: dict[bytes, Reader] = {
    rb"PAR1[\x00-\x1f]": read_parquet,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": read_workbook,
    rb"\$FL[23]": partial(read_statistical, "spss", pyreadstat.read_sav),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": partial(read_statistical, "stata", pyreadstat.read_dta),
    rb"\x00{12}\xc2\xea\x81\x60": partial(read_statistical, "sas", pyreadstat.read_sas7bdat),
    rb"HEADER RECORD\*{7}LIB": partial(read_statistical, "sas", pyreadstat.read_xport),
}
JSON = re.compile(rb'\s*(\[\s*[{\[\]]|\{\s*["}])')
DOCUMENT = re.compile(rb"\s*(%PDF|<[?!]|<html|<table)", re.IGNORECASE)
# What the readers raise on a file that is damaged, cut short or locked.
DAMAGE = (
    *(pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, EOFError, UnicodeError, OverflowError),
    ParseError,
    *(BadZipFile, zlib.error, RuntimeError, CalamineError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError),
)


def read_table(path: Path, name: str, options: ReadOptions, limits: Limits) -> tuple[pa.Table, TableProfile]:
    """Raises `InputError` if the file holds no table. A column that is unclear is only marked in the profile."""
    if not Path(path).stat().st_size:
        raise empty_file()
    limit_arrow_threads()
    try:
        table, reading = _read(unpack(path, limits), name, options, limits)
    except PasswordError:
        raise InputError("unreadable_file", "The workbook has a password. Save it without one.", "/file") from None
    except BaseException as error:
        # A panic of calamine's has no class to import, and an error with a number is the system's and not the file's.
        damage = isinstance(error, DAMAGE) or type(error).__name__ == "PanicException"
        if not damage or getattr(error, "errno", None):
            raise
        message = f"The file is damaged, cut short or locked ({str(error)[:200]}). Save it again, or as CSV."
        raise InputError("unreadable_file", message, "/file") from None
    check_shape(table.num_rows - MOST_FOOTER_ROWS, table.num_columns, limits)
    table = student_rows(with_clean_names(table), reading, options)
    check_shape(table.num_rows, table.num_columns, limits)
    if not table.num_rows:
        raise empty_file()
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        table, reading.decimal = type_table(table, reading, options, pool.map)
        return table, profile_table(table, pool.map).model_copy(update={"reading": reading})


def _read(data: pa.Buffer, name: str, options: ReadOptions, limits: Limits) -> tuple[pa.Table, Reading]:
    for signature, reader in SIGNATURES.items():
        if re.match(signature, head(data, 32)):
            return reader(data, options, limits)
    if DOCUMENT.match(head(data, 1024)):
        message = "The file is a web page, XML or PDF, whatever its name says. Open it and save it as .xlsx or CSV."
        raise InputError("unreadable_file", message, "/file")
    text, encoding = to_utf8(data, options)
    is_json = JSON.match(head(text, 1024)) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name, re.IGNORECASE)
    table, reading = (read_records if is_json else read_delimited)(text, options, limits)
    return table, reading.model_copy(update={"encoding": encoding})
