"""`propensa simulate`: a synthetic dataset whose truth is known."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from propensa_service.cli.files import written
from propensa_service.cli.startup import stop


def simulate(
    file: Annotated[
        Path | None, typer.Argument(dir_okay=False, help="The CSV file to write; by default standard output.")
    ] = None,
    treatment_model: Annotated[
        str, typer.Option(help="Who is treated: from A (linear and additive) to E (severely neither).")
    ] = "A",
    outcome_model: Annotated[int, typer.Option(help="The outcome: 1 (linear) or 2 (not).")] = 1,
    rows: Annotated[int, typer.Option(help="How many students.")] = 500,
    seed: Annotated[int, typer.Option(help="The same seed gives the same rows.")] = 0,
    example: Annotated[
        bool, typer.Option("--example", help="Write the tutorial's synthetic students instead.")
    ] = False,
) -> None:
    """Write a synthetic study, with its true propensity scores and effect."""
    import propensa
    from propensa.errors import InputError
    from propensa.simulation.example import EXAMPLE_FILE

    if example:
        if (treatment_model, outcome_model, rows, seed) != ("A", 1, 500, 0):
            stop("--example writes a fixed dataset, and takes no other option.")
        with written(file) as sink, EXAMPLE_FILE.open("rb") as source:
            return shutil.copyfileobj(source, sink)
    try:
        study = propensa.simulate(treatment_model.upper(), outcome_model, rows, seed)
    except InputError as error:
        stop(error.message)
    import pyarrow as pa

    from propensa.table.export import write_csv

    with written(file) as sink:
        return write_csv(pa.Table.from_pandas(study), sink)
