"""Run by a test, in a folder that is a small disk of its own: fill it, end a job, restart, delete, and store again."""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy.exc import OperationalError

from propensa.errors import Notice
from propensa_store import datasets, jobs
from propensa_store.database import open_database
from propensa_store.migrate import migrate
from propensa_store.settings import Settings
from tests.support.server import until
from tests.support.store import analyst, claim, new_dataset, submit

database, cells = open_database(Settings(data_dir=Path())), os.urandom(12 * 10**6)
migrate(database)
dataset = new_dataset(database, cells=cells)
submit(database)
lease = claim(database)


def fill_the_disk():
    database.scrub()
    until(lambda: not any(thread.name == "scrubber" for thread in threading.enumerate()), 20)
    database.engine.dispose()  # as when the server stops, which removes the journal
    with suppress(OSError), open("other files", "ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    with pytest.raises(OperationalError, match="disk"):
        new_dataset(database)


fill_the_disk()
reserved = Path("propensa.db-reserve").stat().st_size
assert jobs.fail(database, lease, Notice(code="disk_full", message=""))
fill_the_disk()
assert Path("propensa.db-reserve").stat().st_size > 0.9 * reserved
migrate(database)
fill_the_disk()
datasets.erase(database, analyst(), dataset)
until(lambda: Path("propensa.db").stat().st_size < 10**6 and shutil.disk_usage(".").free > 10**7, 20)
new_dataset(database, cells=bytes(10**6))
