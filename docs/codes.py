"""Writes codes.md from the registry in propensa/notices.py."""

from pathlib import Path

from propensa import notices
from propensa.notices import Code

PAGE = Path(__file__).with_suffix(".md")


def table(codes: dict[str, Code]) -> str:
    with_status = all(code.status for code in codes.values())
    rows = [["Code", "Status", "Meaning"], ["---"] * 3]
    rows += [[f"`{name}`", str(code.status), code.text] for name, code in codes.items()]
    return "\n".join(f"| {' | '.join(row if with_status else row[::2])} |" for row in rows)


def page() -> str:
    return f"""\
<!-- Written by `python docs/codes.py`, from propensa/notices.py. -->
# Error and warning codes

Every error and warning has a stable `code` to branch on, and a message that names the column or field and says what to
do. New codes may appear, so give a client a default branch. Viewers and reports get the text below in place of the
message, which may quote the data (see [privacy](privacy.md)).

## Warnings that make an estimate unreliable

They stand in the estimate's `warnings`, and set `reliable` to false.

{table({name: code for name, code in notices.CODES.items() if code.doubt})}

## Other warnings

About an estimate, or an outcome's estimates together:

{table({name: code for name, code in notices.ESTIMATE.items() if not code.doubt})}

About the sample, in the outcome's or the result's `warnings`:

{table(notices.SAMPLE)}

About the scores, in `propensity.warnings`:

{table(notices.SCORES)}

## A spec that does not fit the data

These are a 422 at submission. With `where`, the cells are judged only after it has applied, so the code comes as the
job's or the outcome's `error`.

{table(notices.SPEC)}

## Failures

A method, outcome or subgroup level that fails carries the `error` while the rest answer. The job fails only if there is
no estimate at all. A failure that the column profile already shows is a 422. An upload, report or export that is
`out_of_memory` or `out_of_time` is a 413, and a request that meets an `internal_error` is a 500. A job may
also fail with `disk_full`, `database_unavailable` or `newer_format`, below.

{table(notices.FAILURE)}

## A file that cannot be read

These are a 422 from the upload. [Files](files.md) describes the formats and the fields that overrule the reader.

{table(notices.FILE)}

## Other HTTP errors

{table(notices.HTTP)}

## Python and the command line only

{table(notices.LOCAL)}
"""


if __name__ == "__main__":
    PAGE.write_text(page())
