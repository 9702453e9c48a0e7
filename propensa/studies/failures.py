"""Lets one method, outcome or subgroup level fail while the rest answer."""

import logging
import traceback
from collections.abc import Callable
from typing import TypeVar

from propensa.errors import InputError, Notice

T = TypeVar("T")
log = logging.getLogger(__name__)


def attempt(work: Callable[[], T]) -> T | Notice:
    """The work's answer, or why it has none."""
    try:
        return work()
    except InputError as error:
        return error.notice
    except (ArithmeticError, ValueError) as error:
        # Only the place is logged: the message may quote a student's values.
        log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        message = f"The computation broke down on these rows ({type(error).__name__}). Try another method."
        return Notice(code="computation_failed", message=message)
