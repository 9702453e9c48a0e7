"""What every command that uses the database does first."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from propensa_store.database import Database
    from propensa_store.settings import Settings

DataDir = Annotated[
    Path | None, typer.Option(help="The data folder; by default PROPENSA_DATA_DIR, or ./propensa-data.")
]


def stop(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


def load_settings(data_dir: Path | None = None) -> "Settings":
    from pydantic import ValidationError

    from propensa_store.settings import Settings
    from propensa_worker import logs

    try:
        settings = Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as invalid:
        # Never the value: it may be a secret.
        faults = (
            "".join(f"PROPENSA_{name}: ".upper() for name in error["loc"][:1]) + error["msg"]
            for error in invalid.errors()
        )
        stop("; ".join(faults).replace("Value error, ", ""))
    logs.configure(settings.log_level)
    return settings


@contextmanager
def usable_folder(settings: "Settings") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        stop(f"Cannot use the data folder {settings.data_dir}: {error.strerror}. Choose another with --data-dir.")


def with_database(settings: "Settings") -> "Settings":
    """For commands that only make sense on a database that is there: opening SQLite would make a new one."""
    if settings.url.get_backend_name() == "sqlite":
        file = Path(settings.url.database or "")
        with usable_folder(settings):
            if not file.exists():
                stop(f"There is no database in {file.parent}. Name the server's folder with --data-dir.")
    return settings


def database_name(settings: "Settings") -> str:
    """Its file, or its URL without the password."""
    url = settings.url
    return str(url.database if url.get_backend_name() == "sqlite" else url.difference_update_query(["password"]))


def migrated_database(settings: "Settings") -> "Database":
    from alembic.util import CommandError
    from sqlalchemy.exc import DBAPIError

    from propensa_store.database import open_database
    from propensa_store.migrate import migrate

    with usable_folder(settings):
        database = open_database(settings)
    try:
        migrate(database)
    except DBAPIError as error:
        stop(f"Cannot use the database {database_name(settings)}: {str(error.orig).splitlines()[0]}")
    except CommandError:
        stop("The database was written by a later release of Propensa. Upgrade this one.")
    return database
