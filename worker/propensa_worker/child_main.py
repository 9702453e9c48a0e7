"""The child's side of the pipe: run what the parent sends, one call at a time."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from propensa.errors import InputError
from propensa_store.database import UNAVAILABLE
from propensa_store.outages import cause_of, is_disk_full
from propensa_worker.child import PROGRESS, Crashed, OutOfMemory, Unavailable
from propensa_worker.logs import where_raised

PROGRESS_SECONDS = 0.1


class Reporter:
    """Sends progress from any thread, as often as is of use."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._stage, self._sent_at = "", 0.0

    def __call__(self, stage: str, fraction: float) -> None:
        with self._lock:
            if stage != self._stage or time.monotonic() > self._sent_at + PROGRESS_SECONDS:
                self._stage, self._sent_at = stage, time.monotonic()
                self._pipe.send(("progress", (stage, float(fraction))))


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _answer(function: Callable[..., Any], arguments: list[Any]) -> tuple[str, Any]:
    try:
        return "returned", function(*arguments)
    except InputError as error:
        return "refused", error.with_traceback(None)
    except MemoryError:
        return "crashed", OutOfMemory()
    except Exception as error:
        cause = cause_of(error)
        if isinstance(error, UNAVAILABLE) or is_disk_full(cause):
            return "refused", Unavailable(cause)
        return "crashed", Crashed(where_raised(error))


def main() -> None:
    # Ctrl-C and service managers signal the whole group, but stopping is the parent's decision.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(OSError):  # on Linux, be the kernel's first choice when memory runs out
        Path("/proc/self/oom_score_adj").write_text("1000")
    pipe = Connection(int(sys.argv[1]))
    while True:
        function, arguments, wants_answer = pipe.recv()
        answer = _answer(function, [Reporter(pipe) if each is PROGRESS else each for each in arguments])
        if wants_answer:
            pipe.send(answer)
        del answer, arguments


if __name__ == "__main__":
    main()
