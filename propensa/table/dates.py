"""Dates in any one spelling that pandas recognises."""

import re
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

YEAR, PART = r"(19|20)[0-9]{2}", r"([0-9]{1,2}|[A-Za-z]{3,9}\.?)"
TIME = r"([ T:,]+[0-9]{1,2}:[0-9]{2}.*)?"
# Three parts, so that a term such as 2024-25 stays a category.
YEAR_FIRST = rf"{YEAR}[-/.]{PART}[-/.][0-9]{{1,2}}"
YEAR_LAST = rf"{PART}[-/. ]{PART}([-/. ]|, )({YEAR}|[0-9]{{2}})|[0-9]{{2}}[A-Za-z]{{3}}{YEAR}"
DATE = rf"^({YEAR_FIRST}|{YEAR_LAST}){TIME}$"
SHORT_YEAR = r"^([0-9A-Za-z]{{1,3}}[-/. ][0-9A-Za-z]{{1,3}}[-/. ])([{}][0-9])( |$)"
FORMAT_SAMPLES = 5

# Both orders are tried on purpose. `catch_warnings` would not be safe in threads.
warnings.filterwarnings("ignore", "Parsing dates in .* format when dayfirst", UserWarning)


def date_readings(texts: pa.Array, dayfirst: bool | None = None) -> dict[str, pa.Array]:
    """The formats that fit the most texts, each with its dates. Two mean that day and month may be swapped."""
    texts = pc.if_else(pc.match_substring_regex(texts, DATE), texts, None)
    for decades, century in (("0-4", "20"), ("5-9", "19")):
        texts = pc.replace_substring_regex(texts, SHORT_YEAR.format(decades), rf"\1 {century}\2\3")
    texts = pc.replace_substring_regex(texts, r"([-/. ]) ((19|20)[0-9]{2})", r"\1\2")
    candidates = texts.drop_null()
    samples = candidates[:: max(1, len(candidates) // FORMAT_SAMPLES)].to_pylist()
    formats = {"ISO8601"} if any(text[:4].isdigit() for text in samples) else set()
    for text in samples:
        if not text[:4].isdigit() or not text[5].isdigit() or text.lower().endswith("m"):
            formats |= {_guess(text, first) for first in (True, False)} - {""}
    swapped = {None: (), True: ("%m",), False: ("%d/%m", "%d-%m", "%d.%m", "%d %m")}[dayfirst]
    series = texts.to_pandas()
    readings = {
        form: pa.array(pd.to_datetime(series, format=form, errors="coerce", utc=True).dt.tz_localize(None))
        for form in sorted(formats)
        if not form.startswith((*swapped, "%Y/%d", "%Y-%d", "%Y.%d"))
    }
    fewest = min((dates.null_count for dates in readings.values()), default=0)
    best: dict[str, pa.Array] = {}
    for form, dates in readings.items():
        if dates.null_count == fewest and not any(map(dates.equals, best.values())):
            best[form] = dates
    return best


def _guess(text: str, dayfirst: bool) -> str:
    return guess_datetime_format(re.sub("[A-Z]{3,}", lambda month: month[0].title(), text), dayfirst) or ""


def plain_dates(moments: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Days if none has a time of day, else times without a zone."""
    moments = moments.cast(pa.timestamp("ms"), safe=False)
    days = moments.cast(pa.date32())
    return days if days.cast(moments.type).equals(moments) else moments


def within_calendar(moments: pa.ChunkedArray) -> bool:
    """Whether all fall in the years 1 to 9999, which Python can hold."""
    try:
        pc.min_max(moments).as_py()
    except (OverflowError, ValueError):
        return False
    return True
