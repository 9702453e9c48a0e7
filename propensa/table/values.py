"""When two spellings name one value. Light enough for the API process to import."""

import re
import unicodedata
from datetime import datetime, time

# No leading zeros and no exponent: '007' and '1E3' are codes.
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


def value_text(value: object) -> str:
    """A value as a label: `1` for 1.0, `true` for True, a date in ISO 8601."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).strip()


def value_key(value: object) -> str:
    """The same for 1, "1" and 1.0, and for `Yes`, `yes.` and `YES `."""
    text = " ".join(unicodedata.normalize("NFKC", value_text(value)).lower().split())
    if text[-2:-1].isalpha():
        return text.removesuffix(".")
    return text.rstrip("0").removesuffix(".") if _FRACTION.fullmatch(text) else text
