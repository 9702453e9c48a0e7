"""Why the store refuses a request."""

from propensa.errors import InputError


class NotFound(InputError):
    """No such thing in the caller's project."""


class Conflict(InputError):
    """The request does not fit what has already happened."""


class Gone(InputError):
    """It existed, and was erased."""


class QueueFull(InputError):
    """The project has as many waiting jobs as it may."""


def not_found(kind: str, pointer: str | None = None) -> NotFound:
    message = f"This key's project has no {kind} with that id. Check the id, and that it was not deleted."
    return NotFound("not_found", message, pointer)
