"""The cache of what is worked out from results."""

import asyncio

import pytest

from propensa_service.cache import ResultCache

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Drawing:
    """Work that ends when it is told to."""

    def __init__(self, outcome=b"page", held=False):
        self.outcome, self.calls, self.cancelled, self.go = outcome, 0, False, asyncio.Event()
        if not held:
            self.go.set()

    async def __call__(self):
        self.calls += 1
        try:
            await self.go.wait()
        except asyncio.CancelledError:
            self.cancelled = True
            raise
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


async def settled():
    for _ in range(10):
        await asyncio.sleep(0)


async def asking(cache, draw, callers):
    tasks = [asyncio.create_task(cache.get("a", "report", draw)) for _ in range(callers)]
    await settled()
    return tasks


async def test_shared_work_outlives_the_caller_who_began_it():
    cache, draw = ResultCache(), Drawing(held=True)
    first, *others = await asking(cache, draw, 3)
    first.cancel()
    await settled()
    draw.go.set()
    assert await asyncio.gather(*others, cache.get("a", "report", draw)) == [b"page"] * 3
    assert draw.calls == 1


async def test_work_is_cancelled_with_its_last_caller_and_a_later_one_starts_afresh():
    cache, draw = ResultCache(), Drawing(held=True)
    [only] = await asking(cache, draw, 1)
    only.cancel()
    await asyncio.sleep(0)
    assert await cache.get("a", "report", Drawing(b"again")) == b"again"
    await settled()
    assert draw.cancelled and await cache.get("a", "report", draw) == b"again"


async def test_a_failure_reaches_every_caller_and_is_not_kept():
    cache, draw = ResultCache(), Drawing(KeyError(), held=True)
    tasks = await asking(cache, draw, 2)
    draw.go.set()
    assert await asyncio.gather(*tasks, return_exceptions=True) == [draw.outcome] * 2
    assert await cache.get("a", "report", Drawing()) == b"page"


async def test_a_deletion_forgets_what_is_kept_and_what_is_under_way():
    cache, draw = ResultCache(), Drawing(held=True)
    for id in "ab":
        await cache.get(id, "result", Drawing())
    [task] = await asking(cache, draw, 1)
    cache.forget("a")
    draw.go.set()
    await task
    keys = [("a", "result"), ("a", "report"), ("b", "result")]
    assert [await cache.get(*key, Drawing(b"new")) for key in keys] == [b"new", b"new", b"page"]


async def test_the_cache_is_bounded_in_bytes():
    cache = ResultCache(most_bytes=100)
    for id, size in {"a": 60, "b": 60, "huge": 101}.items():
        assert len(await cache.get(id, "report", Drawing(bytes(size)))) == size
    assert [len(await cache.get(id, "report", Drawing(b""))) for id in ("b", "a", "huge")] == [60, 0, 0]
