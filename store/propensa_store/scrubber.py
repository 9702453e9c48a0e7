"""Takes deleted rows out of SQLite's files and gives their room back, even during a backup or on a full disk."""

import logging
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from propensa_store.outages import cause_of, is_disk_full

log = logging.getLogger(__name__)

PAGE_BYTES = 16384  # stores a large upload twice as fast as the usual 4096
# A deletion writes to the journal before it frees anything: about a page a column, of which 2,000 are allowed.
RESERVE_BYTES = 2048 * PAGE_BYTES
WAIT_SECONDS = 2


class Scrubber:
    def __init__(self, file: Path) -> None:
        self._file, self._reserve = file, file.with_name(f"{file.name}-reserve")
        self._lock = threading.Lock()
        self._wanted = self._working = False
        self._reserved = 0

    def scrub(self) -> None:
        """Only the caller that starts the work waits for it, and not for as long as a backup may hold it up."""
        with self._lock:
            self._wanted = True
            if self._working:
                return
            self._working = True
        thread = threading.Thread(target=self._work, name="scrubber", daemon=True)
        thread.start()
        thread.join(WAIT_SECONDS)

    def free_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def _work(self) -> None:
        while True:
            with self._lock:
                self._working, self._wanted = self._wanted, False
                if not self._working:
                    return
            try:
                self._shrink()
            except (sqlite3.Error, OSError) as error:
                log.warning("deleted rows are still on disk", exc_info=True)
                if not self._file.exists():
                    continue
                if is_disk_full(cause_of(error)) and self._reserve.exists():
                    self.free_reserve()
                else:
                    time.sleep(5)
                self._wanted = True
            else:
                with suppress(OSError):
                    self._fill_reserve()

    def _room(self) -> int:
        return shutil.disk_usage(self._file.parent).free

    def _shrink(self) -> None:
        """Move rows from the file's end over the freed pages, a few at a time so that the journal stays small."""
        # Emptying the journal holds the write lock while it waits for readers, so the long waits happen out here.
        with closing(sqlite3.connect(f"{self._file.absolute().as_uri()}?mode=rw", 0.02, uri=True)) as connection:
            connection.execute("PRAGMA secure_delete = FAST")
            while True:
                try:
                    if _empty_journal(connection):
                        if not connection.execute("PRAGMA freelist_count").fetchone()[0]:
                            return
                        pages = min(max(self._room() // PAGE_BYTES // 4, 4), 1024)
                        connection.executescript(f"PRAGMA incremental_vacuum({pages})")
                        continue
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                        raise
                time.sleep(0.05)

    def _fill_reserve(self) -> None:
        with open(self._reserve, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as reserve:
            # A quarter of a small disk's room, and after it was spent as much as before.
            self._reserved = max(self._reserved, min(RESERVE_BYTES, (self._room() + reserve.tell()) // 4))
            missing = max(0, self._reserved - reserve.tell())
            reserve.write(os.urandom(missing))  # a compressing disk would keep no room for zeros


def _empty_journal(connection: sqlite3.Connection) -> bool:
    """False if a reader, a writer or another checkpoint is in the way."""
    _, pages, copied = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return copied == pages and not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
