"""What a computation gets besides data: its seed, its threads and somewhere to report progress."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import joblib
import numpy as np
import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, float], None]  # stage, fraction of the whole job


def available_cores() -> int:
    """The machine's cores, or as many as the process's affinity or its container's CPU quota allows."""
    return joblib.cpu_count()


def limit_arrow_threads() -> None:
    """Arrow sizes its pool by the machine, whatever the quota."""
    pa.set_cpu_count(min(pa.cpu_count(), available_cores()))


@dataclass(frozen=True)
class Run:
    seed: int = 0
    threads: int = 1
    progress: Progress | None = None
    stage: str = "starting"
    start: float = 0.0
    end: float = 1.0

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that adding one step never shifts another's draws."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Results in the order of the items. Threads only help work that releases the GIL."""
        items = list(items)
        if self.threads == 1 or len(items) < 2:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, items))

    def report(self, fraction: float) -> None:
        """Say how much of this part is done."""
        if self.progress:
            self.progress(self.stage, self.start + fraction * (self.end - self.start))

    def part(self, start: float, end: float, stage: str | None = None) -> "Run":
        """The run of a step that takes from `start` to `end` of this one's time."""
        span = self.end - self.start
        return replace(self, stage=stage or self.stage, start=self.start + start * span, end=self.start + end * span)

    def split(self, costs: Sequence[float]) -> list["Run"]:
        """The runs of consecutive steps, each with a share of the time in proportion to its cost."""
        limits = np.cumsum([0, *costs]) / (sum(costs) or 1)
        return [self.part(float(limits[i]), float(limits[i + 1])) for i in range(len(costs))]
