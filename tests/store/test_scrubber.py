"""Deleting from SQLite when a backup or a full disk is in the way."""

import secrets
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from propensa_store import datasets
from tests.support.server import environment, until
from tests.support.store import analyst, new_dataset

# Another process reads them, since closing a file here would drop SQLite's locks on it.
HOLDS = ["grep", "--quiet", "--recursive"]


@pytest.mark.parametrize("empty_settings", ["sqlite"], indirect=True)
def test_deletions_do_not_wait_for_a_backup_and_leave_nothing_once_it_ends(database, empty_settings):
    def on_disk(mark):
        return subprocess.run([*HOLDS, mark, empty_settings.data_dir]).returncode == 0

    mark = secrets.token_hex(8)
    ids = [new_dataset(database, cells=mark.encode() * 3**size) for size in range(9) for _ in range(5)]
    kept = new_dataset(database, cells=b"kept" * 10**5)
    with ThreadPoolExecutor(8) as pool, closing(sqlite3.connect(database.engine.url.database)) as backup:
        backup.executescript("BEGIN; SELECT * FROM datasets;")
        list(pool.map(lambda id: datasets.erase(database, analyst(), id), ids, timeout=60))
        assert new_dataset(database) and on_disk(mark)
    until(lambda: not on_disk(mark), 30)
    assert datasets.column_files(database, kept, [0]) == [b"kept" * 10**5]


def test_deleting_makes_room_on_a_full_disk(tmp_path, pytestconfig):
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    on_small_disk += ['mount -t tmpfs -o size=40m tmpfs "$0"; cd "$0"; exec "$@"', tmp_path]
    if not Path("/proc/self/ns").exists() or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("needs Linux's user namespaces")
    variables = environment() | {"PYTHONPATH": str(pytestconfig.rootpath)}
    subprocess.run([*on_small_disk, sys.executable, "-m", "tests.store.full_disk"], env=variables, check=True)
