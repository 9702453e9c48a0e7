"""Whether a column, as its profile shows it, can play the role that the spec gives it."""

import math
import re
from datetime import datetime

from propensa.errors import InputError, listed
from propensa.sample.coding import arm_values, event_values, matching_values
from propensa.spec.columns import Filter, OutcomeSpec, TreatmentSpec
from propensa.table.profile import ColumnProfile

NUMERIC = ("integer", "number")
MOST_SUBGROUP_LEVELS = 50
ID_DIGITS = 7  # no measurement has this many digits in every row
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|seqn|uid|key|number|no|nr)$|(student|empl|person|user)id$)|[a-z]I[Dd]$|学号")


def _refusal(column: ColumnProfile, code: str, why: str, pointer: str) -> InputError:
    return InputError(code, f"'{column.name}' {why}", pointer, [column.name])


def _values(column: ColumnProfile) -> list[str] | None:
    return None if column.values is None else [entry.value for entry in column.values]


def _check_reading(column: ColumnProfile, pointer: str, fix: str = "") -> None:
    if column.ambiguity:
        raise _refusal(column, "ambiguous_column", f"can be read in two ways. {column.ambiguity}", pointer)
    if stray := column.stray:
        others = f" ({stray.rows} such cells in all)" if stray.rows > 1 else ""
        raise _refusal(
            column,
            "stray_value",
            f"holds numbers, but data row {stray.row} holds {listed([stray.value])}{others}. "
            f"Correct or empty the cell, or leave those rows out with 'where'{fix}.",
            pointer,
        )
    if max(abs(column.minimum or 0), abs(column.maximum or 0)) > 1e100:
        raise _refusal(column, "value_out_of_range", "holds a number beyond 1e100. Correct the cell.", pointer)


def check_treatment(treatment: TreatmentSpec, column: ColumnProfile) -> None:
    if (values := _values(column)) is not None:
        arm_values(treatment, values, bool(column.missing))
    elif treatment.treated is None or treatment.control is None:
        why = f"holds {column.distinct} different values. Set both 'treated' and 'control', or choose another."
        raise _refusal(column, "treated_value_needed", why, "/treatment")


def check_outcome(outcome: OutcomeSpec, column: ColumnProfile, pointer: str) -> None:
    counted = outcome.blank == "no_event"
    if (column.distinct or 0) + bool(counted and column.missing) < 2:
        why = "holds fewer than two different values, so there is no effect to find."
        why += " If a blank means no event, set 'blank' to 'no_event'." if column.distinct and column.missing else ""
        raise _refusal(column, "constant_outcome", why, f"{pointer}/column")
    if not isinstance(outcome.event, str) or _number(outcome.event) is not None:
        _check_reading(column, f"{pointer}/column")
    values = _values(column)
    binary = outcome.event is not None if values is None else event_values(outcome, values, pointer) is not None
    if not binary and column.type not in NUMERIC:
        held = listed(values, 20) if values else f"{column.type} values"
        why = f"holds {held}, not numbers. Set 'event' to the value to count."
        raise _refusal(column, "event_needed", why, f"{pointer}/event")
    if not binary and counted:
        why = "is a quantity, so a blank cannot mean no event. Set 'event' to the value to count, or remove 'blank'."
        raise _refusal(column, "event_needed", why, f"{pointer}/event")


def check_covariate(column: ColumnProfile, categorical: bool, rows: int, pointer: str) -> None:
    categorical |= column.categorical
    if not categorical:
        _check_reading(column, pointer, "; if its numbers are codes, list it under 'categorical'")
    if _identifies_rows(column, categorical, rows - (column.missing or 0)):
        raise _refusal(
            column,
            "identifier_covariate",
            f"has {column.distinct} different values in {rows} rows, like an ID or free text, so it cannot "
            "make students comparable. Remove it from 'covariates'; an ID belongs in 'id_column'.",
            pointer,
        )


def _identifies_rows(column: ColumnProfile, categorical: bool, present: int) -> bool:
    distinct = column.distinct or 0
    if distinct <= 20:
        return False
    if column.type == "text" or categorical:
        return distinct > 0.75 * present
    if column.type != "integer":
        return False
    if ID_NAME.search(column.name):
        return distinct > max(0.2 * present, 50) or distinct == present
    low, high = int(column.minimum or 0), int(column.maximum or 0)
    # A class rank looks like a running number, and only its name tells.
    running = high - low + 1 == present and "rank" not in column.name.lower()
    return distinct == present > 100 and (running or len(str(low)) == len(str(high)) >= ID_DIGITS)


def check_subgroup(column: ColumnProfile, pointer: str) -> None:
    if (column.distinct or 0) > MOST_SUBGROUP_LEVELS:
        why = f"has {column.distinct} values; subgroups take at most {MOST_SUBGROUP_LEVELS}. Group them first."
        raise _refusal(column, "too_many_levels", why, pointer)


def check_scores(column: ColumnProfile) -> None:
    pointer = "/propensity/column"
    _check_reading(column, pointer)
    if column.type not in NUMERIC or not 0 <= (column.minimum or 0) <= (column.maximum or 0) <= 1:
        raise _refusal(column, "invalid_scores", "must hold probabilities from 0 to 1.", pointer)


def check_filter(condition: Filter, column: ColumnProfile, pointer: str, filtered: bool = False) -> None:
    values = _values(column)
    if condition.op in ("gte", "lte"):
        # Codes for gaps are judged after `where`, which may be there to leave them out.
        if filtered or column.type not in NUMERIC:
            _check_reading(column, f"{pointer}/column")
        bound(condition, column.type, pointer)
    elif condition.op == "in" and values and not any(matching_values(v, values) for v in condition.operands):
        why = f"holds none of {listed(condition.operands)}. Its values are {listed(values, 20)}."
        raise _refusal(column, "no_rows", why, f"{pointer}/values")


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def bound(condition: Filter, column_type: str, pointer: str) -> float:
    """The bound of a `gte` or `lte` as a number; for a date, in days since 1970."""
    value = condition.operands[0]
    if column_type in NUMERIC and (number := _number(value)) is not None:
        return number
    if column_type == "date":
        try:
            moment = datetime.fromisoformat(str(value))
        except ValueError:
            pass
        else:
            return (moment.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() / 86400
    raise InputError(
        "invalid_filter",
        f"'{condition.op}' compares numbers with a number, or dates with a date such as 2026-09-01, "
        f"but '{condition.column}' is of type {column_type} and the bound is '{value}'.",
        pointer,
        [condition.column],
    )
