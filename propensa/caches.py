"""Somewhere for numba's compiled kernels and Matplotlib's fonts, where the home folder cannot be written."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def _can_write(folder: Path) -> bool:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return os.access(existing, os.W_OK)


def _is_private(folder: Path) -> bool:
    """numba unpickles its cache, so a folder that another user could have filled is never used."""
    with suppress(OSError):
        status = folder.lstat()
        return status.st_uid == os.getuid() and status.st_mode & 0o170777 == stat.S_IFDIR | 0o700
    return False


def _stand_in(usual: Path, version: str) -> Path:
    """The same folder for every process of this user. It starts with the kernels that an image was built with."""
    folder = Path(tempfile.gettempdir(), f"propensa-{version}-{os.getuid()}")
    if _is_private(folder):
        return folder
    fresh = Path(tempfile.mkdtemp(prefix="propensa-"))
    with suppress(OSError):
        for file in usual.glob("numba/*/*"):
            copy = fresh / file.relative_to(usual)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    try:
        return fresh.rename(folder)
    except OSError:
        return fresh


def find_writable_caches(version: str) -> None:
    """Both libraries fall back on the user's cache folder, and child processes inherit the choice."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
    if os.name == "posix" and not _can_write(usual):
        with suppress(OSError):  # with no temporary folder either, whatever needs a cache says so
            folder = _stand_in(usual, version)
            os.environ["XDG_CACHE_HOME"] = str(folder)
            os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
