"""Stand-ins for `ingest`, run in the upload's real child. The file's name says where they fail, and how."""

import errno
import os
import resource
import signal

import sqlalchemy

ERRORS = {"bug": TypeError(), "outage": sqlalchemy.exc.TimeoutError(), "full": OSError(errno.ENOSPC, "No space")}


def failing(settings, actor, new, path, file_name, options, progress):
    stage, how = file_name.split()
    progress(stage, 0)
    if how in ERRORS:
        raise ERRORS[how]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), signal.Signals[how])
