"""A supervised process for work that may crash, hang or take all memory. It stays warm between calls."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from propensa_worker.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

WATCH_SECONDS = 0.05
# A child that has grown beyond this is not kept: allocators seldom give memory back.
IDLE_BYTES = 2**30
# Among a call's arguments, it stands for a function that reports progress to the caller.
PROGRESS: Any = ...


class Died(Exception):
    """The process ended without an answer."""


class Crashed(Exception):
    """The call raised something unforeseen. The argument is its type and frames."""


class Unavailable(Exception):
    """The database or the disk failed the call. The argument is the `Cause`."""


class OutOfMemory(Exception):
    """The process grew beyond its limit, or an allocation failed."""


class OutOfTime(Exception):
    """The call took longer than its limit."""


class Abandoned(Exception):
    """The caller no longer wants the answer."""


class Child:
    """Used by one thread at a time. The process starts on first use, and again after a kill."""

    def __init__(self) -> None:
        # Spinning OpenMP threads would slow down the job in the next slot.
        self._environment = {"OMP_WAIT_POLICY": "passive", **os.environ}
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection
        self._prepared: set[Callable[[], None]] = set()
        self.killed_at = float("-inf")

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _start(self) -> int:
        if self._process is None or not self.alive:
            self.kill()
            self._pipe, theirs = Pipe()
            self._last_words, fault_fd = os.pipe()
            os.set_blocking(self._last_words, False)
            os.set_blocking(fault_fd, False)
            with theirs, open(fault_fd, "wb"):
                descriptors = [theirs.fileno(), fault_fd]
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "propensa_worker.child_main", *map(str, descriptors)],
                    pass_fds=descriptors,
                    env=self._environment,
                    stdin=subprocess.PIPE,  # closes when this process dies, which ends the child
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # libraries' warnings may quote cells
                )
        return self._process.pid

    def prepare(self, function: Callable[[], None]) -> None:
        """Have the process run `function` once in its life, without waiting for it."""
        self._start()
        if function not in self._prepared:
            self._prepared.add(function)
            try:
                self._pipe.send((function, (), False))
            except OSError:
                self.kill()

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        seconds: float,
        memory: int,
        abandoned: Callable[[], bool] = lambda: False,
        progress: Callable[[str, float], None] = lambda stage, fraction: None,
    ) -> T:
        """What the function returns, or the `InputError` that it raises."""
        deadline = time.monotonic() + seconds
        pid = self._start()
        try:
            process = psutil.Process(pid)
            self._pipe.send((function, arguments, True))
            while True:
                if self._pipe.poll(WATCH_SECONDS):
                    kind, content = self._pipe.recv()
                    if kind == "progress":
                        progress(*content)
                    elif kind == "logged":
                        log.log(content[0], "child logged", extra=fields(**content[1]))
                    else:
                        break
                if abandoned():
                    raise Abandoned
                if time.monotonic() > deadline:
                    raise OutOfTime
                if process.memory_info().rss > memory:
                    raise OutOfMemory
            if kind == "crashed" or process.memory_info().rss > min(IDLE_BYTES, memory):
                self.kill()
        except (EOFError, OSError, psutil.Error):
            raise Died(self.kill()) from None
        except BaseException:
            self.kill()
            raise
        if kind == "returned":
            return content
        raise content

    def kill(self) -> int | None:
        """End the process, and give its exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        self._prepared.clear()
        self.killed_at = time.monotonic()
        self._pipe.close()
        with process:
            process.kill()
        with open(self._last_words, "rb", buffering=0) as last_words:
            if stack := last_words.read():
                log.error("fatal signal", extra=fields(stack=stack.decode(errors="replace").splitlines()))
        return process.returncode
