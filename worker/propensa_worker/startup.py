"""What every program that uses the database does first. A mistake ends it with a message."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.exc import DBAPIError

from propensa_store.database import Database, open_database
from propensa_store.settings import Settings
from propensa_worker import logs


def load_settings(data_dir: Path | None = None) -> Settings:
    try:
        settings = Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as invalid:
        # Never the value: it may be a secret.
        faults = (
            "".join(f"PROPENSA_{name}: ".upper() for name in error["loc"][:1]) + error["msg"]
            for error in invalid.errors()
        )
        sys.exit("Error: " + "; ".join(faults).replace("Value error, ", ""))
    logs.configure(settings.log_level)
    return settings


@contextmanager
def usable_folder(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Choose another with --data-dir."
        sys.exit(f"Error: Cannot use the data folder {settings.data_dir}: {error.strerror}. {advice}")


def with_database(settings: Settings) -> Settings:
    """For commands that only make sense on a database that is there: opening SQLite would make a new one."""
    if settings.url.get_backend_name() == "sqlite":
        file = Path(settings.url.database or "")
        with usable_folder(settings):
            if not file.exists():
                sys.exit(f"Error: There is no database in {file.parent}. Name the server's folder with --data-dir.")
    return settings


def database_name(settings: Settings) -> str:
    """Its file, or its URL without the password."""
    url = settings.url
    return str(url.database if url.get_backend_name() == "sqlite" else url.difference_update_query(["password"]))


def migrated_database(settings: Settings) -> Database:
    from alembic.util import CommandError

    from propensa_store.migrate import Unsuitable, migrate

    with usable_folder(settings):
        database = open_database(settings)
    try:
        migrate(database)
    except DBAPIError as error:
        sys.exit(f"Error: Cannot use the database {database_name(settings)}: {str(error.orig).splitlines()[0]}")
    except Unsuitable as error:
        sys.exit(f"Error: Cannot use the database {database_name(settings)}: {error}")
    except CommandError:
        sys.exit("Error: The database was written by a later release of Propensa. Upgrade this one.")
    return database
