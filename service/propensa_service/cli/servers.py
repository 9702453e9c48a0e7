"""The two commands that keep running."""

import os
from typing import Annotated

import typer

from propensa_service.cli.startup import DataDir, stop


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
    data_dir: DataDir = None,
    example: Annotated[bool, typer.Option("--example", help="Analyse the bundled synthetic dataset.")] = False,
) -> None:
    """Serve the API and the console. With no settings, it keeps data in SQLite and runs jobs itself."""
    from propensa_service import data_folder
    from propensa_service.runtime import Runtime
    from propensa_service.server import Server
    from propensa_worker.startup import load_settings, migrated_database, usable_folder

    settings = load_settings(data_dir)
    key = settings.api_key.get_secret_value().strip() if settings.api_key else None
    with usable_folder(settings):
        try:
            scratch = data_folder.claim(settings.data_dir, alone=settings.embedded)
        except data_folder.FolderInUse:
            stop(f"Another server is using {settings.data_dir}. Stop it, or choose another with --data-dir.")
        key_file = data_folder.key_file(settings.data_dir) if settings.embedded and not key else None
    migrated_database(settings)
    runtime = Runtime(settings, scratch, key_file.read_text().strip() if key_file else key)
    Server(runtime, host, port, key_file, example).run()


def worker() -> None:
    """Run jobs as Celery tasks. `celery -A propensa_worker worker` does the same, and takes Celery's options."""
    from propensa_worker.celery import app

    node = app.Worker(hostname=f"propensa-{os.getpid()}@{os.uname().nodename}", quiet=True)
    node.start()
    raise typer.Exit(node.exitcode or 0)
