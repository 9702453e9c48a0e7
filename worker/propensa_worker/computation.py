"""What a job's child process runs. The parent imports this too, so the heavy imports wait until a call."""

import os
from collections.abc import Callable
from importlib import import_module

import pyarrow as pa

from propensa.sample.names import needed_columns
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa.spec import Spec
from propensa.table.profile import TableProfile
from propensa_store import datasets, formats, parquet
from propensa_store.database import open_database, patiently
from propensa_store.jobs import Lease, RowChunk
from propensa_store.settings import Settings


def _load(settings: Settings, lease: Lease, spec: Spec) -> tuple[pa.Table, str]:
    database = open_database(settings)
    dataset = datasets.get(database, lease.project, lease.dataset_id)
    profile = TableProfile.model_validate_json(dataset.profile)
    names = [column.name for column in profile.columns]
    numbers = sorted(map(names.index, needed_columns(spec, names, profile.rows)))
    return parquet.join_columns(datasets.column_files(database, dataset.id, numbers)), dataset.sha256


def compute(settings: Settings, lease: Lease, progress: Callable[[str, float], None]) -> tuple[str, list[RowChunk]]:
    """The result as JSON, and the row-level output."""
    from propensa.pipeline.analysis import run_analysis

    spec = formats.read_spec(lease.spec, lease.format_version)
    table, sha256 = patiently(lambda: _load(settings, lease, spec))
    analysis = run_analysis(table, spec, threads=settings.job_threads, progress=progress, dataset_sha256=sha256)
    return analysis.result.model_dump_json(), parquet.split_rows(analysis.rows)


def import_libraries() -> None:
    import_module("propensa.pipeline.analysis")


def load_kernels() -> None:
    from propensa.pipeline.analysis import warm_up

    warm_up()


def compile_kernels() -> None:
    """Fill numba's cache on disk, giving way to any job."""
    from propensa.pipeline.analysis import analyze

    os.nice(19)
    # A first job compiles the score's kernels itself, so begin with those that it needs next.
    analyze(example_table().head(200), EXAMPLE_SPEC | {"propensity": {"model": "logistic"}}, threads=1)
    load_kernels()
