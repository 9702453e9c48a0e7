"""Turns the stages' reports into steady progress and into time by stage."""

import threading
from collections import defaultdict
from time import perf_counter

from propensa.run import Progress


class Clock:
    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self._lock = threading.Lock()
        self._stage, self._fraction = "preparing", 0.0
        self._started = self._last = perf_counter()
        self._seconds: dict[str, float] = defaultdict(float)

    def __call__(self, stage: str, fraction: float) -> None:
        with self._lock:
            now = perf_counter()
            self._seconds[self._stage] += now - self._last
            # Threads report out of order, and a progress bar must not move back.
            self._stage, self._last, self._fraction = stage, now, min(max(fraction, self._fraction), 1.0)
            if self._progress:
                self._progress(stage, self._fraction)

    def seconds(self) -> dict[str, float]:
        seconds = {**self._seconds, "total": perf_counter() - self._started}
        return {stage: round(spent, 4) for stage, spent in seconds.items()}
