"""What was worked out from analyses' results, kept until it is crowded out or the analysis is deleted."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

MOST_ANALYSES = 4096


class ResultCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[str, dict[Hashable, Any]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, analysis_id: str, variant: Hashable, make: Callable[[], T]) -> T:
        # The entry comes first, so that a deletion during `make` takes its answer along.
        with self._lock:
            entry = self._entries.setdefault(analysis_id, {})
            self._entries.move_to_end(analysis_id)
            if len(self._entries) > MOST_ANALYSES:
                self._entries.popitem(last=False)
        if variant not in entry:
            entry[variant] = make()
        return entry[variant]

    def forget(self, analysis_id: str) -> None:
        with self._lock:
            self._entries.pop(analysis_id, None)
