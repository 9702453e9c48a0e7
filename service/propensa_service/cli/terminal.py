"""What `propensa analyze` shows: progress, refusals, and a result as tables."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError
from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from propensa.errors import InputError, Notice
from propensa.result import Estimate, OutcomeResult, Result
from propensa.run import Progress
from propensa.table.profile import Reading
from propensa_service.cli.startup import stop
from propensa_service.report import numbers
from propensa_service.report.numbers import Scale, printable
from propensa_service.report.tables import balance_lines


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        stop(f"{printable(error.message)} ({error.code})")
    except ValidationError as invalid:
        faults = (f"{'/'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in invalid.errors()[:20])
        stop(f"{printable(' '.join(faults))} (invalid_request)")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = (progress.SpinnerColumn(), progress.BarColumn(), progress.TaskProgressColumn(), "{task.description}")
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage.replace("_", " "), completed=fraction)


def show_left_out(reading: Reading) -> None:
    """On standard error, so that `--json` prints only the result."""
    if reading.left_out_rows:
        shown = ", ".join(f"{entry.row} ({entry.reason})" for entry in reading.left_out[:20])
        more = f" and {reading.left_out_rows - 20:,} more" if reading.left_out_rows > 20 else ""
        print(f"Data rows left out: {shown}{more}.", file=sys.stderr)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _estimates(heading: str, estimates: Sequence[tuple[str, Estimate]], scale: Scale) -> Table:
    rows = [
        [
            label,
            scale.of(found.estimate),
            scale.interval(found.interval),
            numbers.p_value(found.p_value),
            f"{found.used.treated}/{found.used.control}" if found.used else numbers.NONE,
            numbers.fixed(numbers.largest_smd(found)),
            "failed" if found.error else "yes" if found.reliable else "NO",
        ]
        for label, found in estimates
    ]
    return _table([heading, "Effect", "95% interval", "p", "Rows", "Max SMD", "Reliable"], rows)


def _notices(about: str, notices: Sequence[Notice | None]) -> Iterator[Text]:
    for notice in filter(None, notices):
        yield Text(printable(f"! {about}{notice.message} ({notice.code})"), style="yellow")


def _outcome(outcome: OutcomeResult, balance: bool) -> Iterator[Text | Table]:
    scale = Scale.of_outcome(outcome)
    sample = outcome.sample
    sizes = f": {sample.treated:,} treated, {sample.control:,} control" if sample else ""
    sizes += "".join(f", {entry.rows:,} {entry.reason}" for entry in (sample.excluded if sample else []))
    unit = f" (effects in {scale.unit})" if scale.unit else ""
    yield Text(
        printable("Placebo " * (outcome.role == "placebo") + numbers.outcome_name(outcome) + sizes + unit), style="bold"
    )
    if outcome.estimates:
        yield _estimates("Method", [(found.name, found) for found in outcome.estimates], scale)
    if balance and (balanced := [found for found in outcome.estimates if found.balance]):
        lines = [[line.label, *map(numbers.fixed, [line.before, *line.after])] for line in balance_lines(balanced)]
        yield _table(["SMD", "before", *(found.name for found in balanced)], lines)
    for subgroup in outcome.splits:
        firsts = [(level.level, level.estimates[0]) for level in subgroup.levels if level.estimates]
        yield _estimates(printable(subgroup.column), firsts, scale)
        if subgroup.tests and (test := subgroup.tests[0]).p_value is not None:
            yield Text(f"Test of equal effects ({test.name}): p {numbers.p_value(test.p_value)}")
        for level in subgroup.levels:
            notices = [level.estimates[0].error, *level.estimates[0].warnings] if level.estimates else [level.error]
            yield from _notices(f"{subgroup.column} = {level.level}: ", notices)
    if outcome.explanation:
        gap = [[part.covariate, scale.of(part.contribution)] for part in outcome.explanation.gap[:10]]
        yield _table(["Accounts for the raw gap", "Amount"], gap)
    yield from _notices("", [outcome.error, *outcome.warnings])
    yield from _notices("scores: ", outcome.propensity.warnings if outcome.propensity else [])
    for found in outcome.estimates:
        yield from _notices(f"{found.name}: ", [found.error, *found.warnings])


def show(result: Result, balance: bool) -> None:
    console = Console(highlight=False)
    console.print(Text(printable(result.summary)), width=min(console.width, 100))
    for notice in _notices("", result.warnings):
        console.print(notice)
    for outcome in result.outcomes:
        previous = None
        for part in _outcome(outcome, balance):
            if previous is None or Table in (type(previous), type(part)):
                console.print()
            console.print(previous := part)
