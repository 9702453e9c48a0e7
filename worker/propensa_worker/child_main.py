"""The child's side of the pipe: run what the parent sends, one call at a time."""

import faulthandler
import logging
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

from sqlalchemy.exc import DBAPIError

from propensa.errors import InputError
from propensa_store.database import UNAVAILABLE
from propensa_store.outages import cause_of, is_disk_full
from propensa_worker.child import PROGRESS, Crashed, OutOfMemory, Unavailable
from propensa_worker.logs import where_raised

log = logging.getLogger("propensa_worker.child")

PROGRESS_SECONDS = 0.1
_sending = threading.Lock()


class Reporter:
    """Sends progress from any thread, as often as is of use."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._stage, self._sent_at = "", 0.0

    def __call__(self, stage: str, fraction: float) -> None:
        with _sending:
            if stage != self._stage or time.monotonic() > self._sent_at + PROGRESS_SECONDS:
                self._stage, self._sent_at = stage, time.monotonic()
                self._pipe.send(("progress", (stage, float(fraction))))


class Relay(logging.Handler):
    """Sends where a record came from, and its exception's type and frames. Its text may quote cells."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        about: dict[str, Any] = {"logger": record.name, "place": f"{record.pathname}:{record.lineno}"}
        if record.exc_info and (error := record.exc_info[1]):
            about |= {"exception": where_raised(error), **cause_of(error)}
        with _sending:
            self._pipe.send(("logged", (record.levelno, about)))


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
        if isinstance(error, (*UNAVAILABLE, DBAPIError)) or is_disk_full(cause):
            log.exception("the database or a disk failed")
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
    faulthandler.enable(int(sys.argv[2]))  # on a fatal signal it writes each thread's frames, and no values
    for name in ("propensa", log.name):
        logging.getLogger(name).addHandler(Relay(pipe))
    while True:
        function, arguments, wants_answer = pipe.recv()
        answer = _answer(function, [Reporter(pipe) if each is PROGRESS else each for each in arguments])
        if wants_answer:
            pipe.send(answer)
        del answer, arguments


if __name__ == "__main__":
    main()
