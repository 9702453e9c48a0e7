"""The API's folder: its lock, its scratch space and the embedded mode's key."""

import fcntl
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from propensa_store import keys
from propensa_store.database import private_folder


class FolderInUse(Exception):
    """Another server holds the lock."""


def claim(folder: Path, alone: bool) -> Path:
    """Lock the folder until this process ends, and give a place for uploads under way."""
    scratch = private_folder(folder).absolute() / "propensa-scratch"
    lock = os.open(folder / "propensa.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if alone:
            raise FolderInUse from None
    else:
        shutil.rmtree(scratch, ignore_errors=True)  # what a killed server left of its uploads
    if not alone:
        fcntl.flock(lock, fcntl.LOCK_SH)
    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # a read-only root
        os.environ["TMPDIR"] = str(private_folder(folder.absolute() / "tmp"))
        with closing(sqlite3.connect(":memory:")) as sqlite:  # it read TMPDIR on import; this holds for the process
            sqlite.execute("PRAGMA temp_store_directory = '{}'".format(os.environ["TMPDIR"].replace("'", "''")))
    return private_folder(scratch)


def key_file(folder: Path) -> Path:
    """The file with the embedded mode's key, made on first use."""
    path = folder.absolute() / "api-key"
    path.touch(0o600)
    path.chmod(0o600)
    if not path.read_text().strip():
        path.write_text(keys.new_secret() + "\n")
    return path
