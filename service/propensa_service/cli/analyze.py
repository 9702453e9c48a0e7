"""`propensa analyze`: the service's reader and pipeline, with no server."""

from pathlib import Path
from typing import Annotated, Any

import typer

from propensa_service.cli.files import check_targets, written


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


ASK, WRITE, READ = "The question (these overrule the spec file)", "Output", "Reading the file"
Names = list[str] | None


def analyze(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A table with one row a student, in any upload format.")
    ],
    spec: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="The spec, as a JSON file.")] = None,
    treatment: Annotated[str | None, _option(ASK, "Who took part: COLUMN, or COLUMN=VALUE.")] = None,
    treated: Annotated[str | None, _option(ASK, "The value that means treated.")] = None,
    control: Annotated[str | None, _option(ASK, "The value to compare with, if there are over two.")] = None,
    blank: Annotated[str | None, _option(ASK, "What a blank treatment is: control or exclude.")] = None,
    outcome: Annotated[Names, _option(ASK, "COLUMN, or COLUMN=EVENT for a binary outcome. Repeat for more.")] = None,
    placebo: Annotated[
        Names, _option(ASK, "An outcome from before the treatment, which should show no effect.")
    ] = None,
    outcome_blank: Annotated[str | None, _option(ASK, "What a blank outcome is: no_event or exclude.")] = None,
    covariates: Annotated[Names, _option(ASK, "Columns measured before the treatment, with commas between.")] = None,
    categorical: Annotated[Names, _option(ASK, "Covariates whose numbers are codes.")] = None,
    subgroups: Annotated[Names, _option(ASK, "Columns whose levels each get their own estimates.")] = None,
    period: Annotated[str | None, _option(ASK, "The term: students are compared within it.")] = None,
    missing_covariates: Annotated[str | None, _option(ASK, "auto (default), impute, indicator or drop.")] = None,
    cluster: Annotated[str | None, _option(ASK, "Groups of rows that are not independent.")] = None,
    id_column: Annotated[str | None, _option(ASK, "Identifies a student.")] = None,
    estimand: Annotated[str | None, _option(ASK, "att (default), ate, atc or ato.")] = None,
    propensity: Annotated[str | None, _option(ASK, "ensemble (default), logistic or random_forest.")] = None,
    methods: Annotated[Names, _option(ASK, "Method types, with commas between; the first is the headline.")] = None,
    explain: Annotated[bool, _option(ASK, "Add the factor analysis.", "--explain")] = False,
    seed: Annotated[int | None, _option(ASK, "The same seed gives the same result.")] = None,
    json: Annotated[bool, _option(WRITE, "Print the whole result as JSON.", "--json")] = False,
    balance: Annotated[bool, _option(WRITE, "Print every covariate's balance too.", "--balance")] = False,
    report: Annotated[Path | None, _option(WRITE, "Write the HTML report here.", dir_okay=False)] = None,
    title: Annotated[str | None, _option(WRITE, "The report's title.")] = None,
    min_cell: Annotated[
        int, _option(WRITE, "The report masks smaller groups (default 10).", min=1, envvar="PROPENSA_MIN_CELL")
    ] = 10,
    rows: Annotated[Path | None, _option(WRITE, "Write the row-level output here, as CSV.", dir_okay=False)] = None,
    sheet: Annotated[str | None, _option(READ, "A workbook's sheet.")] = None,
    header_row: Annotated[int | None, _option(READ, "The row with the column names, from 1.")] = None,
    delimiter: Annotated[str | None, _option(READ, "What separates the cells.")] = None,
    decimal: Annotated[str | None, _option(READ, "The decimal mark.")] = None,
    encoding: Annotated[str | None, _option(READ, "Such as windows-1252.")] = None,
    column_type: Annotated[Names, _option(READ, "COLUMN=TYPE. Repeat for more.")] = None,
    missing_values: Annotated[Names, _option(READ, "COLUMN=CODES that mean a gap; COLUMN= if all are real.")] = None,
    skip_rows: Annotated[Names, _option(READ, "Data rows to leave out, from 1, with commas between.")] = None,
    keep_rows: Annotated[Names, _option(READ, "Data rows that are students, though they look like totals.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=256, help="By default, one a core.")] = None,
) -> None:
    """Analyse a file with no server. Give --spec, or --treatment, --outcome and --covariates."""
    from propensa_service.cli import question, terminal

    check_targets([report, rows], [file, spec])
    with terminal.refusals(), terminal.progress_bar() as progress:
        asked = question.Question(
            question.load(spec),
            treatment=treatment,
            arms={"treated": treated, "control": control, "blank": blank},
            outcomes=outcome,
            placebos=placebo,
            outcome_blank=outcome_blank,
            lists={"covariates": covariates, "categorical": categorical, "subgroups": subgroups},
            plain={"cluster": cluster, "id_column": id_column, "estimand": estimand, "seed": seed}
            | {"period": period and {"column": period}, "missing_covariates": missing_covariates}
            | {"explain": explain or None, "propensity": propensity and {"model": propensity}},
            methods=methods,
        )
        options = question.read_options(
            column_type,
            missing_values,
            {"skip_rows": skip_rows, "keep_rows": keep_rows},
            sheet=sheet,
            header_row=header_row,
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
        )
        progress("reading", 0)
        analysis = question.answer(file, options, asked, threads, progress, terminal.show_left_out)

    # The files come first: a reader such as `head` may end the command while it prints.
    if rows:
        from propensa.table.export import write_csv

        with written(rows) as sink:
            write_csv(analysis.rows, sink)
    if report:
        from propensa_service.report import render_report

        page = render_report(analysis.result, title=title or asked.document.get("name"), min_cell=min_cell)
        with written(report) as sink:
            sink.write(page.encode(errors="replace"))
        typer.echo(f"The report is in {report}.", err=True)
    if json:
        with written(None) as sink:
            sink.write(analysis.result.model_dump_json(indent=2).encode() + b"\n")
    else:
        terminal.show(analysis.result, balance)
