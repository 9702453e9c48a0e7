"""Bring a database to this release's schema."""

from alembic import command
from alembic.config import Config

from propensa_store.database import Database, lock


def migrate(database: Database) -> None:
    """All or nothing, and safe when several processes start at once."""
    config = Config()
    config.set_main_option("script_location", "propensa_migrations:.")
    with database.write() as connection:
        if not database.sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        lock(connection, "migrate")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
