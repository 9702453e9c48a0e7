"""For each part of a result: what is withheld for describing too few students, and the scope that rounds the rest."""

from functools import singledispatch
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from propensa import result as parts
from propensa.privacy.rounding import Scope

M = TypeVar("M", bound=BaseModel)
Narrowed = tuple[Any, Scope]  # the part, or None if nothing of it is shown

OTHER = "(other)"


def only(node: M, *names: str, **given: Any) -> M:
    return type(node).model_construct(**{name: getattr(node, name) for name in names}, **given)


def by_arm(pair: parts.ArmCounts | parts.ArmFigures | None) -> tuple[float, float]:
    return (pair.treated or 0, pair.control or 0) if pair else (0, 0)


def rarer(shares: Any, arms: Any) -> Any:
    """By arm, the rows on the smaller side of a share."""
    return np.minimum(shares, np.subtract(1, shares)) * arms + 1e-6


@singledispatch
def narrow(node: BaseModel, scope: Scope) -> Narrowed:
    return node, scope
