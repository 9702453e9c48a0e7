"""The bundled example: synthetic students, of whom the less prepared more often choose tutoring."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

EXAMPLE_FILE = Path(__file__).with_name("students.csv")
EXAMPLE_SPEC: dict[str, Any] = json.loads(EXAMPLE_FILE.with_suffix(".json").read_text(encoding="utf-8"))
TRUE_EFFECT = 0.2  # of tutoring on every student's `gpa`
TRUE_RETENTION_EFFECT = 0.06  # on every student's chance of being `retained`


def example_table() -> "pd.DataFrame":
    import pandas as pd

    return pd.read_csv(EXAMPLE_FILE)
