"""Table + spec -> result."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from threadpoolctl import ThreadpoolController

from propensa.diagnostics.comparisons import adjust_p_values
from propensa.errors import InputError
from propensa.methods.check import check_methods
from propensa.pipeline.clock import Clock
from propensa.pipeline.rows import count_sample, reasons_by_row, row_table
from propensa.result import Provenance, Result
from propensa.run import Progress, Run, available_cores
from propensa.sample.names import needed_columns
from propensa.sample.roles import read_roles
from propensa.simulation import simulate
from propensa.spec import Spec
from propensa.studies.two_arms.analysis import analyse_outcomes
from propensa.summary import summarize
from propensa.table.frame import from_frame

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ResultWithRows:
    result: Result
    rows: pa.Table  # for each outcome, every row of the table


def analyze(
    dataframe: "pd.DataFrame",
    spec: Spec | Mapping[str, Any],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Result:
    """Estimate the effects that `spec` asks for. Raises `InputError` if there is no estimate at all.

    `reading` takes an upload's `missing_values`, `skip_rows`, `keep_rows` and `column_types`.
    """
    return analyze_with_rows(dataframe, spec, threads=threads, progress=progress, **reading).result


def analyze_with_rows(
    dataframe: "pd.DataFrame",
    spec: Spec | Mapping[str, Any],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> ResultWithRows:
    """As `analyze`, with each row's score, weights, matched sets and effects beside the result."""
    spec = spec if isinstance(spec, Spec) else Spec.from_request(spec)
    table = from_frame(
        dataframe, needed_columns(spec, [str(name).strip() for name in dataframe.columns], len(dataframe)), **reading
    )
    return run_analysis(table, spec, threads=threads, progress=progress)


def run_analysis(
    table: pa.Table,
    spec: Spec,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    dataset_sha256: str | None = None,
) -> ResultWithRows:
    """The analysis of a typed table. Every interface comes through here."""
    clock = Clock(progress)
    run = Run(spec.seed, threads or available_cores(), clock, "preparing")
    run.report(0)
    # A threaded BLAS adds in another order for each thread count, which would move the last digits.
    with _thread_pools().limit(limits=1):
        check_methods(spec, None if spec.where else len(table))
        roles = read_roles(table, spec, run)
        outputs = analyse_outcomes(roles, spec, run.part(0.02, 0.98))
    outcomes = [found.result for found in outputs]
    real = [outcome for outcome in outcomes if outcome.role == "outcome"]
    if all(outcome.error for outcome in real) and (error := real[0].error):
        raise InputError(error.code, error.message, columns=error.columns)

    clock("finishing", 0.98)
    tables = []
    for column, found in zip(roles.outcomes, outputs, strict=True):
        if not column.error:
            reasons = reasons_by_row(roles, column, found)
            found.result.sample = count_sample(roles, reasons, found)
            tables.append(row_table(roles, reasons, found))
    adjust_p_values(outcomes)
    filled = Spec(**{name: getattr(spec, name) for name in Spec.model_fields} | {"methods": spec.planned_methods()})
    clock("finishing", 1)
    result = Result(
        summary=summarize(filled, outcomes, roles.warnings),
        outcomes=outcomes,
        warnings=roles.warnings,
        provenance=Provenance(
            spec=filled, dataset_sha256=dataset_sha256, versions=_versions(), seconds=clock.seconds()
        ),
    )
    return ResultWithRows(result, pa.concat_tables(tables, promote_options="default"))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("propensa", "numpy", "scipy", "scikit-learn", "numba")}
    return {**libraries, "python": platform.python_version()}


def warm_up() -> None:
    """Compile or load the default analysis' kernels, so that the first real job need not."""
    spec = {"treatment": {"column": "treatment"}, "outcomes": [{"column": "outcome"}], "covariates": ["x1", "x2", "x5"]}
    analyze(simulate(rows=200), spec)
