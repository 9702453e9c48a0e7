"""What the API's child process does with an upload. The readers are imported only there."""

from pathlib import Path

from propensa.run import Progress
from propensa.simulation.example import EXAMPLE_FILE
from propensa.table.options import Limits, ReadOptions
from propensa_store import datasets, parquet
from propensa_store.database import open_database
from propensa_store.keys import Actor
from propensa_store.settings import Settings


def ingest(
    settings: Settings,
    actor: Actor,
    new: datasets.NewDataset,
    path: Path,
    file_name: str,
    options: ReadOptions,
    progress: Progress,
) -> str:
    """Read the file and store it as a dataset, whose id is returned."""
    from propensa.table.read import read_table

    limits = Limits(unpacked_bytes=settings.max_unpacked_bytes, rows=settings.max_rows, columns=settings.max_columns)
    progress("reading", 0)
    table, profile = read_table(path, file_name, options, limits)
    progress("storing", 1)
    return datasets.create(open_database(settings), actor, new, profile, parquet.split_columns(table))


def load_readers() -> None:
    """Read something, since the libraries import more on first use."""
    from propensa.table.read import read_table

    read_table(EXAMPLE_FILE, EXAMPLE_FILE.name, ReadOptions(), Limits())
