"""The service's own speed: start-up, small jobs, a large upload, polling, two workers and recovery.

Polling needs `wrk`; `workers` and `recovery` need Postgres and Redis; `workers` needs Linux and two cores.
"""

import argparse
import os
import re
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from sqlalchemy import insert, select

from propensa.simulation.example import EXAMPLE_FILE, EXAMPLE_SPEC, example_table
from propensa_store import keys, tables
from propensa_store.database import open_database
from propensa_store.settings import Settings
from tests.support.cluster import Postgres, Redis, cluster
from tests.support.server import Client, Server, Worker, at_rest, serving, until

DEFAULT = EXAMPLE_SPEC | {"outcomes": EXAMPLE_SPEC["outcomes"][:1]}
LOGISTIC = DEFAULT | {"propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}]}
LARGE = {"treatment": {"column": "tutoring"}, "outcomes": [{"column": "x0"}], "covariates": ["x1", "x2", "n0", "major"]}
Lines = Iterator[tuple[str, str]]


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median."""

    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return median(once() for _ in range(runs))


def student_records(rows: int) -> pa.Table:
    """Synthetic: an id, three columns of words, ten of counts and sixteen of measurements."""
    rng = np.random.default_rng(0)
    words = {"tutoring": ["yes", "no"], "campus": ["North", "South", "Central"], "major": [f"M{n}x" for n in range(60)]}
    return pa.table(
        {"student_id": np.char.add("S", np.arange(rows).astype(str))}
        | {name: rng.choice(levels, rows) for name, levels in words.items()}
        | {f"n{number}": rng.integers(0, 4 ** (1 + number % 5), rows) for number in range(10)}
        | {f"x{number}": rng.normal(size=rows).round(2 + number % 5) for number in range(16)}
    )


class Benchmark:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options = folder, options
        self.small = example_table().head(500).to_csv(index=False).encode()

    @cached_property
    def large(self) -> Path:
        path, plain = self.folder / "large.csv", pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(student_records(1000), path, plain)
        rows = int(self.options.megabytes * 1e6 / path.stat().st_size * 1000)
        pyarrow.csv.write_csv(student_records(rows), path, plain)
        return path

    def start(self) -> Lines:
        with Server(self.folder / "start") as server:
            server.warm()  # fills the kernels' cache
        with server:
            yield "First default job after a start", f"{self._first_job(server):.1f} s"
        took = []
        for _ in range(self.options.runs):
            took.append(seconds(server.start))
            server.stop()
        yield "Start-up, until it listens", f"{median(took):.2f} s"

    def install(self) -> Lines:
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(self.folder / "empty")), Server(self.folder / "new") as server:
            yield "First default job after installing (compiles the kernels)", f"{self._first_job(server):.1f} s"

    def _first_job(self, server: Server) -> float:
        return seconds(lambda: server.client.analyze(server.client.upload(EXAMPLE_FILE), DEFAULT))

    def jobs(self) -> Lines:
        with serving() as server:
            dataset = server.client.upload(self.small)
            for name, spec in {"logistic weighting": LOGISTIC, "default methods": DEFAULT}.items():
                took = seconds(lambda spec=spec: server.client.analyze(dataset, spec), 2 * self.options.runs + 1)
                yield f"500 rows, {name}, submit to result", f"{took:.3f} s"

    def upload(self) -> Lines:
        path, runs = self.large, self.options.runs
        pandas = seconds(lambda: pd.read_csv(path), runs)
        with serving() as server:
            took = seconds(lambda: server.client.upload(path), runs)
        work = f"Upload of a {path.stat().st_size / 1e6:.0f} MB CSV, to the 201"
        yield work, f"{took:.2f} s: {took / pandas:.2f}x `pandas.read_csv` ({pandas:.2f} s)"

    def polling(self) -> Lines:
        with serving() as server:
            client, database = server.client, open_database(Settings(data_dir=server.data_dir))
            client.analyze(client.upload(self.small), LOGISTIC)
            real = database.all(select(tables.analyses))[0]._asdict()
            copies = [real | {"id": tables.new_id()} for _ in range(self.options.stored)]
            with database.write() as connection:
                connection.execute(insert(tables.analyses), copies)
            key = keys.create(database, "default", "analyst", "benchmark")[1]
            paths = [f"/v1/analyses/{copy['id']}" for copy in copies]
            yield (
                f"Status polls, {len(copies):,} stored analyses",
                f"{self._polls_a_second(server, key, paths):.0f} a second",
            )

            dataset = client.upload(self.large)
            job = client.submit(dataset, LARGE)
            waits = self._polls_during_uploads(server, key, paths)
            assert client.analysis(job)["status"] == "running", "The job ended early: raise --megabytes"
            p95 = quantiles(waits, n=20)[-1]
            yield "The same at 100 a second, during a job and uploads", f"p95 {1000 * p95:.0f} ms"

    def _polls_a_second(self, server: Server, key: str, paths: list[str]) -> float:
        (self.folder / "paths").write_text("\n".join(paths))
        (self.folder / "poll.lua").write_text(
            'paths = {} for path in io.lines("paths") do paths[#paths + 1] = path end\n'
            'request = function() return wrk.format("GET", paths[math.random(#paths)]) end\n'
        )
        command = ["wrk", "-t1", "-c16", "-d5s", "-s", "poll.lua", "-H", f"Authorization: Bearer {key}", server.url]
        report = subprocess.check_output(command, cwd=self.folder, text=True)
        assert "Non-2xx" not in report and "Socket errors" not in report, report
        return float(re.findall(r"Requests/sec: +([\d.]+)", report)[0])

    def _polls_during_uploads(self, server: Server, key: str, paths: list[str], polls: int = 800) -> list[float]:
        """Each poll's time from when it was due, so that a stall counts against every poll that it delays."""
        poller, done, start = Client(server.url, key), threading.Event(), time.perf_counter()

        def keep_uploading() -> None:
            while not done.is_set():
                server.client.upload(self.large)

        def poll(number: int) -> float:
            due = start + number / 100
            time.sleep(max(0, due - time.perf_counter()))
            poller.fetch(secrets.choice(paths))
            return time.perf_counter() - due

        with ThreadPoolExecutor(17) as pool:
            uploads = pool.submit(keep_uploading)
            try:
                return list(pool.map(poll, range(polls)))
            finally:
                done.set()
                uploads.result()

    def workers(self) -> Lines:
        spec, rates = DEFAULT if self.options.spec == "default" else LOGISTIC, []
        with Postgres() as postgres, Redis() as broker:
            for count in (1, 2):
                with cluster(self.folder / f"crew-{count}", postgres, broker, count, slots=1, job_threads=1) as site:
                    for worker in site.workers:
                        worker.expect("kernels compiled")
                    at_rest(*site.workers)
                    for core, worker in zip(os.sched_getaffinity(0), site.workers, strict=False):
                        _pin(worker, core)
                    rates.append(self._jobs_a_second(site.api.client, spec))
        work = f"{self.options.jobs} jobs of 500 rows ({self.options.spec}), two one-core workers against one"
        yield work, f"{rates[1] / rates[0]:.2f}x ({rates[1]:.2f} and {rates[0]:.2f} jobs a second)"

    def _jobs_a_second(self, client: Client, spec: dict) -> float:
        dataset = client.upload(self.small)
        ids = [client.submit(dataset, spec) for _ in range(self.options.jobs)]
        client.wait(ids[-1])
        ended = [client.wait(id) for id in ids]
        assert {analysis["status"] for analysis in ended} == {"succeeded"}
        first, last = ended[0]["created_at"], max(analysis["finished_at"] for analysis in ended)
        return len(ids) / (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()

    def recovery(self) -> Lines:
        with (
            Postgres() as postgres,
            Redis() as broker,
            cluster(self.folder / "kill", postgres, broker, 2, warm_up=False) as site,
        ):
            client = site.api.client
            id = client.submit(client.upload(self.large), LARGE)
            until(lambda: client.analysis(id)["progress"]["fraction"] > 0)
            holder, other = sorted(site.workers, key=lambda worker: not worker.children())
            holder.kill()
            took = seconds(lambda: until(lambda: client.analysis(id)["attempts"] == 2))
            yield "From a worker's SIGKILL to its job's restart", f"{took:.1f} s"
            until(lambda: client.analysis(id)["progress"]["fraction"] > 0)
            took = seconds(lambda: (client.post(f"/v1/analyses/{id}/cancel"), until(lambda: not other.children())))
            yield "From a cancel to the end of the job's process", f"{took:.2f} s"


def _pin(worker: Worker, core: int) -> None:
    for process in (psutil.Process(worker.process.pid), *worker.children()):
        for thread in process.threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, {core})


def main() -> None:
    parts = ["start", "jobs", "upload", "polling", "workers", "recovery", "install"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts[:4], help="by default the first four")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--stored", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--spec", choices=["default", "logistic"], default="default", help="of the workers' jobs")
    options = parser.parse_args()
    print("| Work | Measured |\n| --- | --- |")
    with TemporaryDirectory() as folder:
        benchmark = Benchmark(Path(folder), options)
        for part in options.only:
            for work, figure in getattr(benchmark, part)():
                print(f"| {work} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
