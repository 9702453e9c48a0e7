"""What each field of a result is to a viewer. A field that declares nothing is withheld, and fails a test."""

from enum import Enum, auto


class Kind(Enum):
    """Declared on a field that holds a model, it replaces the kinds of that model's fields."""

    PUBLIC = auto()  # a name, a code or a verdict
    NEVER = auto()
    COUNT = auto()  # of rows
    # Figures with an error:
    ESTIMATE = auto()  # the one that its model is about
    SCALED = auto()  # that estimate in other units
    LIMIT = auto()  # that estimate, plus or minus a margin
    P_VALUE = auto()
    MEAN = auto()  # a mean or a quantile; of two arms, the treated's
    CONTROL_MEAN = auto()  # that mean less the estimate
    SPREAD = auto()  # an SD or another size, whose error is in proportion to itself
    SHARE = auto()  # on a scale of about 0 to 1
