"""Why a database or a disk failed, by codes alone: an error's message may quote cells."""

import errno

Cause = dict[str, str]

_DISK_FULL = {
    "errno": ("ENOSPC", "EDQUOT", "EFBIG"),
    # SQLite reports a spent quota, or no room for its index, as a failed write.
    "sqlite_errorname": ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"),
    "sqlstate": ("53100",),
}


def cause_of(error: BaseException | None) -> Cause:
    """The `errno`, `sqlite_errorname` or `sqlstate` of an error, or of the one that it wraps."""
    while error is not None:
        if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
            return {"errno": errno.errorcode[error.errno]}
        for name in ("sqlite_errorname", "sqlstate"):
            if value := getattr(error, name, None):
                return {name: value}
        error = error.__cause__ or error.__context__
    return {}


def is_disk_full(cause: Cause) -> bool:
    return any(value in _DISK_FULL[name] for name, value in cause.items())
