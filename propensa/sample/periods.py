"""Terms in time order."""

import re
from collections.abc import Sequence

from propensa.errors import InputError, listed
from propensa.spec.columns import PeriodSpec
from propensa.table.values import value_key

SEASONS = {"wi": 0, "sp": 1, "su": 2, "fa": 3, "au": 3}
SEASON = re.compile(r"(?<![a-z])(wi(?:n|nter)?|sp(?:r|ring)?|su(?:m|mmer)?|fa(?:ll)?|au(?:t|tumn)?)(?![a-z])")
NUMBER = re.compile(r"\d+(?:\.\d+)?")
SCHOOL_YEAR = re.compile(r"(?<!\d)((?:\d\d)?(\d\d))[-/–](?:\d\d)?(\d\d)(?![-/\d])")


def _time(label: str) -> tuple[str, tuple[float, ...]] | None:
    """The label's pattern, and its place among labels of that pattern; None if that is a guess."""
    text = re.sub("term|semester|quarter", "", label.casefold())
    if NUMBER.fullmatch(label.removeprefix("-")):
        return "number", (float(label),)
    years = SCHOOL_YEAR.search(text)
    if school_year := bool(
        years and (int(years[3]) - int(years[2])) % 100 == 1 and not re.fullmatch(r"\d{4}-\d\d", text)
    ):
        text = SCHOOL_YEAR.sub(r"\1", text)
    numbers = [float(number) for number in NUMBER.findall(text)]
    if season := SEASON.search(text):
        if len(numbers) != 1 or re.search("[a-z]", SEASON.sub("", text)) or numbers[0] < 10 and "0" not in text:
            return None
        # "Fall 2023-24" comes before "Spring 2023-24"; "Fall 2024" comes after "Spring 2024".
        place = SEASONS[season[1][:2]]
        return "season", ((numbers[0] + (school_year and place < 3) + 30) % 100, place)
    year = [number for number in numbers if number > 1900]
    clear = len(numbers) == 1 or (len(year) == 1 and (len(numbers) == 2 or numbers[0] > 1900))
    return (NUMBER.sub("0", text), (*year, *numbers)) if clear else None


def in_time_order(period: PeriodSpec, labels: Sequence[str]) -> list[str]:
    if period.order:
        places = {value_key(value): place for place, value in enumerate(period.order)}
        if unlisted := [label for label in labels if value_key(label) not in places]:
            message = (
                f"'order' lacks {listed(unlisted)}, which '{period.column}' holds. List every term, earliest first."
            )
            raise InputError("period_order_needed", message, "/period/order", [period.column])
        return sorted(labels, key=lambda label: places[value_key(label)])
    times = {label: time for label in labels if (time := _time(label))}
    if len(labels) < 2:
        return list(labels)
    if len({pattern for pattern, _ in times.values()}) > 1 or len(set(times.values())) < len(labels):
        message = f"The order in time of {listed(labels)} is unclear. List them in 'order', earliest first."
        raise InputError("period_order_needed", message, "/period/order", [period.column])
    return sorted(labels, key=times.__getitem__)
