"""Past a limit a file is refused, without the memory that reading it would take."""

import gzip
import io
import subprocess
import sys
import zipfile

import pandas as pd
import pyreadstat
import pytest

from propensa.table.options import Limits

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}
READ_AND_REPORT = """
import sys, tracemalloc, pyarrow
from propensa.errors import InputError
from propensa.table.options import Limits, ReadOptions
from propensa.table.read import read_table
tracemalloc.start()
for path in sys.argv[1:]:
    try:
        read_table(path, "", ReadOptions(), Limits(unpacked_bytes=2**27))
    except InputError as error:
        print(error.code)
print(pyarrow.default_memory_pool().max_memory() + tracemalloc.get_traced_memory()[1])
"""


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_is_read_up_to_its_limits_and_refused_past_them(read, refusal, tmp_path, suffix):
    path = tmp_path / f"saved.{suffix}"
    WRITERS[suffix](pd.DataFrame({name: range(300) for name in "abcd"}), path)
    content = path.read_bytes()
    assert read(content, limits=Limits(rows=300, columns=4))[1].rows == 300
    for limits, code in [
        (Limits(rows=299), "too_many_rows"),
        (Limits(rows=10), "too_many_rows"),
        (Limits(columns=3), "too_many_columns"),
        (Limits(unpacked_bytes=2000), "unpacked_too_large"),
    ]:
        assert refusal(content, limits=limits).code == code


def test_lines_that_are_no_rows_do_not_count(read):
    assert read("a,b\n" + '1,"x\ny"\n\n\n' * 100, limits=Limits(rows=100))[1].rows == 100


def test_a_small_file_that_unpacks_past_the_limit_takes_little_memory(tmp_path):
    block = b"1,2,3\n" * 2**20
    (tmp_path / "a").write_bytes(gzip.compress(block, 1) * 200)
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("[Content_Types].xml", "")
        for number in range(22):
            archive.writestr(f"xl/worksheets/sheet{number}.xml", block)
    (tmp_path / "b").write_bytes(sink.getvalue())
    pd.DataFrame({"a": pd.Categorical(["x" * 20_000] * 7000)}).to_parquet(tmp_path / "c")
    command = [sys.executable, "-c", READ_AND_REPORT, *(str(tmp_path / name) for name in "abc")]
    *codes, peak = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert codes == ["unpacked_too_large"] * 3
    assert int(peak) < 2**26
