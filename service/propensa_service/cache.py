"""What was worked out from analyses' results, kept until it is crowded out or the analysis is deleted."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress

from anyio import CancelScope
from cachetools import LRUCache

MOST_BYTES = 2**28  # room for the largest result that the default PROPENSA_MAX_RESULT_BYTES allows

Key = tuple[str, Hashable]
Make = Callable[[], Awaitable[bytes]]


class _Work:
    """One making of an entry, which all who ask meanwhile wait for."""

    task: asyncio.Task[bytes | Exception | None]

    def __init__(self) -> None:
        self.scope = CancelScope()
        self.waiting = 0


class ResultCache:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._kept: LRUCache[Key, bytes] = LRUCache(most_bytes, getsizeof=len)
        self._under_way: dict[Key, _Work] = {}
        self._variants: set[Hashable] = set()
        self._lock = threading.Lock()  # `forget` is called from other threads

    async def get(self, analysis_id: str, variant: Hashable, make: Make) -> bytes:
        """Concurrent callers share one call of `make`, which is cancelled when the last of them is."""
        key = analysis_id, variant
        with self._lock:
            if key in self._kept:
                return self._kept[key]
            work = self._under_way.get(key)
            if work is None or work.scope.cancel_called:
                self._variants.add(variant)
                work = self._under_way[key] = _Work()
                work.task = asyncio.create_task(self._make(key, work, make))
        work.waiting += 1
        try:
            outcome = await asyncio.shield(work.task)
        finally:
            work.waiting -= 1
            if not work.waiting:
                work.scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        assert outcome is not None  # work is cancelled only when nobody waits
        return outcome

    async def _make(self, key: Key, work: _Work, make: Make) -> bytes | Exception | None:
        outcome: bytes | Exception | None = None
        try:
            with work.scope:
                outcome = await make()
        except Exception as error:  # returned, since asyncio would log the message of one that nobody waits for
            outcome = error
        with self._lock, suppress(ValueError):  # larger than the whole cache
            if self._under_way.get(key) is work:  # else its analysis was deleted meanwhile
                del self._under_way[key]
                if isinstance(outcome, bytes):
                    self._kept[key] = outcome
        return outcome

    def forget(self, analysis_id: str) -> None:
        with self._lock:
            for variant in self._variants:
                self._kept.pop((analysis_id, variant), None)
                self._under_way.pop((analysis_id, variant), None)
