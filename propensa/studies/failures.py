"""Lets one method, outcome or subgroup level fail while the rest answer."""

import logging
from collections.abc import Callable
from typing import TypeVar

from numpy.linalg import LinAlgError

from propensa.errors import InputError, Notice

T = TypeVar("T")
log = logging.getLogger(__name__)


def attempt(work: Callable[[], T]) -> T | Notice:
    """The work's answer, or why these rows have none. Any other exception is a bug, and passes through."""
    try:
        return work()
    except InputError as error:
        return error.notice
    except (ArithmeticError, LinAlgError) as error:
        # A blank twin, so that no handler can print a message or a cause that quotes a student's values.
        kind = type(error)
        log.error("A computation broke down", exc_info=kind.__new__(kind).with_traceback(error.__traceback__))
        message = f"The computation broke down on these rows ({kind.__name__}). Try another method."
        return Notice(code="computation_failed", message=message)
