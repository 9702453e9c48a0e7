"""Which values mean treated, control and event. It works from a column's list of values alone."""

import re
from collections.abc import Mapping, Sequence

from propensa.errors import InputError, listed
from propensa.spec import Spec
from propensa.spec.columns import OutcomeSpec, TreatmentSpec
from propensa.spec.fields import Value
from propensa.table.profile import ColumnProfile
from propensa.table.values import value_key

YES = {"1", "true", "yes", "y", "t"}
NO = {"0", "false", "no", "n", "f"}
# As a covariate's level these may be real words. As a treatment or an outcome they say "not known".
UNKNOWN = {"na", "n/a", "#n/a", "null", "nan", ".", "-", "?"}
NEGATION = re.compile(r"(no|not|non|none|never|did not|didn't|control)\b")


def settle_blanks(spec: Spec, columns: Mapping[str, ColumnProfile]) -> Spec:
    """The spec with each `blank` set. The whole column decides, so that `where` cannot change what a blank means."""

    def settled(role: TreatmentSpec | OutcomeSpec, counted: str) -> TreatmentSpec | OutcomeSpec:
        column = columns[role.column]
        ticked = column.missing and len(_others([entry.value for entry in column.values or []], [])) == 1
        blank = role.blank or (counted if ticked and not column.ambiguity else "exclude")
        return role.model_copy(update={"blank": blank})

    outcomes = [settled(outcome, "no_event") for outcome in spec.outcomes]
    return spec.model_copy(update={"treatment": settled(spec.treatment, "control"), "outcomes": outcomes})


def _is_yes_or_no(values: Sequence[str]) -> bool:
    keys = {value_key(value) for value in values} - UNKNOWN
    # A lone 'f' or 't' may be female or transfer, so each needs its opposite.
    return keys <= YES | NO and ("f" in keys) == ("t" in keys)


def matching_values(wanted: Value, values: Sequence[str]) -> list[str]:
    """The values that `wanted` names. In a yes/no column, `true`, `1` and `yes` name each other."""
    key = value_key(wanted)
    keys = next((side for side in (YES, NO) if key in side and _is_yes_or_no(values)), {key})
    return [value for value in values if value_key(value) in keys]


def _named(wanted: Value, values: Sequence[str], column: str, code: str, pointer: str) -> list[str]:
    if found := matching_values(wanted, values):
        return found
    raise InputError(
        code,
        f"No row of '{column}' holds '{wanted}'. Its values are {listed(values, 20)}.",
        pointer,
        [column],
    )


def _others(values: Sequence[str], taken: Sequence[str]) -> list[str]:
    return [value for value in values if value not in taken and value_key(value) not in UNKNOWN]


def _tick(values: Sequence[str], column: str, field: str, code: str, pointer: str) -> str | None:
    """The only value beside blanks that mean no, such as `Y` or `x`. It must not say no itself."""
    if len(known := _others(values, [])) != 1:
        return None
    if (key := value_key(known[0])) in NO or NEGATION.match(key):
        message = (
            f"'{column}' holds only {listed(known)} and blanks, and a blank is never taken for yes. "
            f"Fill in the blanks, or set '{field}' to {listed(known)} if that is the value to count."
        )
        raise InputError(code, message, f"{pointer}/{field}", [column])
    return known[0]


def arm_values(treatment: TreatmentSpec, values: Sequence[str], blanks: bool) -> tuple[list[str], list[str]]:
    """The values that mean treated, and those that mean control. `blanks` is whether any row has no value."""
    column, shown, wanted = treatment.column, listed(values, 20), treatment.treated
    counted = blanks and treatment.blank == "control"
    if len(values) + counted < 2:
        held = f"only {shown}" if values else "no values"
        fix = " If a blank means control, set 'blank' to 'control'." if values and blanks else ""
        message = f"'{column}' holds {held}, so one arm is empty.{fix}"
        raise InputError("empty_arm", message, "/treatment/column", [column])
    if wanted is None and counted:
        wanted = _tick(values, column, "treated", "treated_value_needed", "/treatment")
    if wanted is None and not _is_yes_or_no(values):
        raise InputError(
            "treated_value_needed",
            f"'{column}' holds {shown}. Set 'treated' to the value that means treated.",
            "/treatment/treated",
            [column],
        )
    treated = _named("yes" if wanted is None else wanted, values, column, "empty_arm", "/treatment/treated")
    if treatment.control is not None:
        control = _named(treatment.control, values, column, "empty_arm", "/treatment/control")
    else:
        control = _others(values, treated)
        if len(control) > 1 and not _is_yes_or_no(values):
            raise InputError(
                "control_value_needed",
                f"'{column}' holds more than two values: {shown}. Set 'control' to the one to compare with.",
                "/treatment/control",
                [column],
            )
    if not (control or counted) or set(control) & set(treated):
        raise InputError(
            "empty_arm",
            f"'{column}' holds {shown}, which leaves no control value beside the treated one.",
            "/treatment/control",
            [column],
        )
    return treated, control


def _higher_of_two(values: Sequence[str]) -> str | None:
    try:
        return max(values, key=float) if len(values) == 2 else None
    except ValueError:
        return None


def event_values(outcome: OutcomeSpec, values: Sequence[str], pointer: str) -> tuple[list[str], list[str]] | None:
    """The values that are the event and those that are not, or None if the outcome is not binary."""
    wanted = outcome.event
    if wanted is None and outcome.blank == "no_event":
        wanted = _tick(values, outcome.column, "event", "event_needed", pointer)
    if wanted is None and (wanted := "yes" if _is_yes_or_no(values) else _higher_of_two(values)) is None:
        return None
    event = _named(wanted, values, outcome.column, "unknown_value", f"{pointer}/event")
    return event, _others(values, event)
