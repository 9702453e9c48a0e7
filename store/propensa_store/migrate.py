"""Bring a database to this release's schema."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from propensa_store.database import Database, lock


class Unsuitable(Exception):
    """The database cannot hold what Propensa stores. The argument says why."""


def migrate(database: Database) -> None:
    """All or nothing, and safe when several processes start at once."""
    config = Config()
    config.set_main_option("script_location", "propensa_migrations:.")

    def upgrade(connection: Connection) -> None:
        if not database.sqlite:
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise Unsuitable(f"its encoding is {encoding}. Create it with ENCODING 'UTF8'.")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        lock(connection, "migrate")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")

    database.write_with_reserve(upgrade)  # a server must start on a full disk, so that deletions can make room
    if database.sqlite:
        with database.engine.connect() as connection:
            # Lets the file shrink after a deletion. Only rewriting it turns that on, which no transaction can hold.
            if not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
                connection.exec_driver_sql("VACUUM")
