"""Calls that go wrong inside a child process. None may get `CELL` into the log."""

import ctypes
import logging

from sqlalchemy import text

from propensa_store.database import open_database

CELL = "private_cell"


def break_down():
    try:
        raise FloatingPointError(CELL)
    except FloatingPointError:
        logging.getLogger("propensa.studies.failures").exception(f"{CELL} %s", CELL)
    return "the rest"


def read_nowhere():
    ctypes.string_at(0)


def query_no_table(settings):
    open_database(settings).all(text(f"SELECT * FROM {CELL}"))
