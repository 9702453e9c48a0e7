"""The files that a command writes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from propensa_service.cli.startup import stop


def check_targets(targets: list[Path | None], sources: list[Path | None]) -> None:
    """Before the work starts, so that none is lost and no input is overwritten."""
    taken = [source for source in sources if source]
    for target in filter(None, targets):
        if any(target.resolve() == path.resolve() or _same_file(target, path) for path in taken):
            stop(f"Writing {target} would overwrite another file of this command. Choose another name.")
        if not target.parent.is_dir():
            stop(f"Cannot write {target}: there is no folder {target.parent}.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            stop(f"Cannot write {target}: permission denied.")
        taken.append(target)


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


@contextmanager
def written(path: Path | None) -> Iterator[BinaryIO]:
    """The file, or standard output."""
    if path is None:
        yield sys.stdout.buffer
        return
    try:
        with path.open("wb") as sink:
            yield sink
    except OSError as error:
        stop(f"Cannot write {path}: {error.strerror}.")
