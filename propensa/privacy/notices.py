"""Warnings and errors without the values and counts that their messages may quote."""

from collections.abc import Sequence

from propensa.errors import Notice, listed
from propensa.notices import CODES

UNKNOWN = "An analyst's key shows the message, which may quote the data."


def mask_notice(notice: Notice) -> Notice:
    """The code's fixed text, with the columns concerned. No word of the original message is kept."""
    message = CODES[notice.code].text if notice.code in CODES else UNKNOWN
    if notice.columns:
        message += f" It concerns {listed(notice.columns)}."
    return Notice(code=notice.code, message=message, columns=notice.columns)


def mask_notices(notices: Sequence[Notice]) -> list[Notice]:
    """One a code, since their texts would be the same."""
    columns: dict[str, dict[str, None]] = {}
    for notice in notices:
        columns.setdefault(notice.code, {}).update(dict.fromkeys(notice.columns))
    return [mask_notice(Notice(code=code, message="", columns=list(names))) for code, names in columns.items()]


def masking_notice(min_cell: int) -> Notice:
    return Notice(
        code="small_cells_masked",
        message=f"To protect students, counts are rounded to the nearest {min_cell} and other figures to about half "
        f"their standard error. Groups of under {min_cell} and extremes are left out. The estimates were fitted and "
        "checked on all the data.",
    )
