"""Run by a test, in a folder that is a small disk of its own: fill it, delete, and store again."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy.exc import OperationalError

from propensa_store import datasets
from propensa_store.database import open_database
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from tests.support.server import until
from tests.support.store import analyst, new_dataset

database, cells = open_database(Settings(data_dir=Path())), os.urandom(12 * 10**6)
migrate(database)
dataset = new_dataset(database, cells=cells)
database.scrub()
until(lambda: Path("propensa.db-reserve").exists() and not Path("propensa.db-wal").stat().st_size, 20)
with suppress(OSError), open("other files", "wb", buffering=0) as file:
    while file.write(bytes(4096)):
        pass
with pytest.raises(OperationalError, match="full"):
    new_dataset(database)

datasets.erase(database, analyst(), dataset)
until(lambda: Path("propensa.db").stat().st_size < 10**6 and shutil.disk_usage(".").free > 10**7, 20)
new_dataset(database, cells=bytes(10**6))
