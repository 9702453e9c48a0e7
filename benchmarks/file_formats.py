"""Time reading, typing and profiling each file format, beside pandas' reader for the same file.

python -m benchmarks.file_formats [--megabytes 200] [--rows 50000] [--runs 3]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyreadstat

from propensa.table.options import Limits, ReadOptions
from propensa.table.read import read_table
from propensa_store.parquet import split_columns

Format = tuple[Callable[[pd.DataFrame, Path], object], Callable[[Path], object]]
FORMATS: dict[str, Format] = {
    "plain.csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "decimal-comma.csv": (
        partial(pd.DataFrame.to_csv, index=False, sep=";", decimal=",", encoding="cp1252"),
        partial(pd.read_csv, sep=";", decimal=",", encoding="cp1252"),
    ),
    "utf-16.tsv": (
        partial(pd.DataFrame.to_csv, index=False, sep="\t", encoding="utf-16"),
        partial(pd.read_csv, sep="\t", encoding="utf-16"),
    ),
    "plain.csv.gz": (
        partial(pd.DataFrame.to_csv, index=False, compression={"method": "gzip", "compresslevel": 1}),
        pd.read_csv,
    ),
    "plain.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "records.json": (partial(pd.DataFrame.to_json, orient="records"), pd.read_json),
    "lines.jsonl": (partial(pd.DataFrame.to_json, orient="records", lines=True), partial(pd.read_json, lines=True)),
    "excel.xlsx": (lambda frame, path: frame.to_excel(path, index=False), partial(pd.read_excel, engine="calamine")),
    "spss.sav": (pyreadstat.write_sav, pd.read_spss),
    "stata.dta": (pyreadstat.write_dta, pd.read_stata),
    "sas.xpt": (partial(pyreadstat.write_xport, file_format_version=5), partial(pd.read_sas, encoding="utf-8")),
}


def students(rows: int) -> pd.DataFrame:
    """Synthetic: an ID, words, a date, flags, counts, grades and measurements, some with gaps."""
    random = np.random.default_rng(0)
    columns = {
        "id": np.char.add("S", random.permutation(rows).astype(str)),
        "campus": random.choice(["North", "South", "Montréal"], rows),
        "major": random.choice([f"Major {number}" for number in range(80)], rows),
        "enrolled": (np.datetime64("2020-01-01") + random.integers(0, 1500, rows)).astype(str),
        "tutored": random.choice(["yes", "no"], rows),
    }
    for number in range(5):
        columns[f"flag{number}"] = random.integers(0, 2, rows)
        columns[f"count{number}"] = random.integers(400, 1600, rows)
        columns[f"grade{number}"] = np.where(random.random(rows) < 0.05, np.nan, random.uniform(0, 4, rows).round(2))
    columns |= {f"score{number}": random.normal(size=rows).round(6) for number in range(10)}
    return pd.DataFrame(columns)


def measurements(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 30))).add_prefix("x")


def write_large(make: Callable[[int], pd.DataFrame], megabytes: float, path: Path) -> None:
    def write(rows: int) -> None:
        table = pa.Table.from_pandas(make(rows))
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))

    write(10_000)
    write(int(10_000 * megabytes * 1e6 / path.stat().st_size))


def fastest(work: Callable[[], object], runs: int, clock: Callable[[], float]) -> float:
    seconds = []
    for _ in range(runs):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200, help="size of the two large CSV files")
    parser.add_argument("--rows", type=int, default=50_000, help="rows in each format; 0 leaves the formats out")
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--cpu", action="store_true", help="CPU time over all threads, for a busy machine")
    arguments = parser.parse_args()
    timed = partial(fastest, runs=arguments.runs, clock=time.process_time if arguments.cpu else time.perf_counter)

    def report(path: Path, peer: Callable[[Path], object]) -> None:
        table, _ = read_table(path, path.name, ReadOptions(), Limits())
        ours = timed(lambda: read_table(path, path.name, ReadOptions(), Limits()))
        encoding, theirs = timed(lambda: split_columns(table)), timed(lambda: peer(path))
        figures = " | ".join(f"{figure:.2f}" for figure in (ours, encoding, theirs, (ours + encoding) / theirs))
        print(f"| {path.name} | {path.stat().st_size / 1e6:.0f} | {len(table):,} | {figures} |", flush=True)

    print("| File | MB | Rows | Read, type, profile (s) | Encode for storage (s) | pandas reads (s) | Ratio |")
    print("| --- |" + " ---: |" * 6)
    with TemporaryDirectory() as folder:
        for make in (students, measurements):
            path = Path(folder, f"{make.__name__}.csv")
            write_large(make, arguments.megabytes, path)
            report(path, pd.read_csv)
        for name, (write, peer) in FORMATS.items() if arguments.rows else ():
            write(students(arguments.rows), Path(folder, name))
            report(Path(folder, name), peer)


if __name__ == "__main__":
    main()
