"""What the commands share. It imports nothing heavy."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

DataDir = Annotated[
    Path | None, typer.Option(help="The data folder; by default PROPENSA_DATA_DIR, or ./propensa-data.")
]


def stop(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
