"""Administration: migrations, backups, keys and the contract."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from propensa_service.cli.startup import DataDir, stop

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


class Role(StrEnum):
    analyst = "analyst"
    viewer = "viewer"


def migrate(data_dir: DataDir = None) -> None:
    """Bring the database to this release's schema."""
    from propensa_worker.startup import load_settings, migrated_database

    migrated_database(load_settings(data_dir))
    typer.echo("The database is up to date.")


def backup(
    file: Annotated[Path, typer.Argument(help="The copy to write; it must not exist.")], data_dir: DataDir = None
) -> None:
    """Copy the embedded database, even while the server runs."""
    from propensa_store.database import open_database
    from propensa_worker.startup import load_settings, with_database

    settings = with_database(load_settings(data_dir))
    if settings.url.get_backend_name() != "sqlite":
        stop("The database is Postgres. Back it up with pg_dump.")
    try:
        file.touch(0o600, exist_ok=False)
    except OSError as error:
        stop(f"Cannot write {file}: {error.strerror}.")
    with open_database(settings).engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(file.absolute()),))
    typer.echo(f"Wrote {file}.")


def openapi() -> None:
    """Print the OpenAPI document."""
    from propensa_service.app import routes

    typer.echo(json.dumps(routes().openapi(), indent=2))


def _plain(text: str) -> str:
    if not (text.isprintable() and 0 < len(text.strip()) <= 100):
        raise typer.BadParameter("must have 1 to 100 printable characters")
    return text.strip()


@keys.command("create")
def create_key(
    project: Annotated[str, typer.Option(callback=_plain, help="The key sees only this project.")] = "default",
    role: Annotated[Role, typer.Option(help="A viewer reads only masked aggregates.")] = Role.analyst,
    name: Annotated[str, typer.Option(callback=_plain, help="Who holds it, for the audit log.")] = "unnamed",
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from propensa_store import keys
    from propensa_worker.startup import database_name, load_settings, migrated_database

    settings = load_settings(data_dir)
    id, secret = keys.create(migrated_database(settings), project, role.value, name)
    typer.echo(f"Key {id}: {role.value} in project {project}. Keep it now; only its hash is stored.", err=True)
    typer.echo(f"Written to the database {database_name(settings)}", err=True)
    typer.echo(secret)


@keys.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List the keys, without their secrets."""
    from propensa_store import keys
    from propensa_worker.startup import load_settings, migrated_database, with_database

    database = migrated_database(with_database(load_settings(data_dir)))
    typer.echo(f"{'id':32}  {'created':10}  {'state':7}  {'role':7}  {'project':16}  name")
    for key in keys.every(database):
        state = "revoked" if key.revoked_at else "active"
        typer.echo(f"{key.id}  {key.created_at:%Y-%m-%d}  {state:7}  {key.role:7}  {key.project:16}  {key.name}")


@keys.command("revoke")
def revoke_key(
    id: Annotated[str, typer.Argument(callback=_plain, help="The key's id, from `keys list`.")],
    data_dir: DataDir = None,
) -> None:
    """Make a key stop working, at once."""
    from propensa_store import keys
    from propensa_worker.startup import load_settings, migrated_database, with_database

    if not keys.revoke(migrated_database(with_database(load_settings(data_dir))), id):
        stop("No key has that id. `propensa keys list` shows the ids.")
    typer.echo(f"Key {id} is revoked.")
