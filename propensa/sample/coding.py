"""Which values mean treated, control and event. It works from a column's list of values alone."""

from collections.abc import Sequence

from propensa.errors import InputError, listed
from propensa.spec.columns import OutcomeSpec, TreatmentSpec
from propensa.spec.fields import Value
from propensa.table.values import value_key

YES = {"1", "true", "yes", "y", "t"}
NO = {"0", "false", "no", "n", "f"}
# As a covariate's level these may be real words. As a treatment or an outcome they say "not known".
UNKNOWN = {"na", "n/a", "#n/a", "null", "nan", ".", "-", "?"}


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


def arm_values(treatment: TreatmentSpec, values: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values that mean treated, and those that mean control."""
    column, shown = treatment.column, listed(values, 20)
    if len(values) < 2:
        held = f"only {shown}" if values else "no values"
        raise InputError("empty_arm", f"'{column}' holds {held}, so one arm is empty.", "/treatment/column", [column])
    if treatment.treated is None and not _is_yes_or_no(values):
        raise InputError(
            "treated_value_needed",
            f"'{column}' holds {shown}. Set 'treated' to the value that means treated.",
            "/treatment/treated",
            [column],
        )
    wanted = "yes" if treatment.treated is None else treatment.treated
    treated = _named(wanted, values, column, "empty_arm", "/treatment/treated")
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
    if not control or set(control) & set(treated):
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
    if wanted is None and (wanted := "yes" if _is_yes_or_no(values) else _higher_of_two(values)) is None:
        return None
    event = _named(wanted, values, outcome.column, "unknown_value", f"{pointer}/event")
    return event, _others(values, event)
