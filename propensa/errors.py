"""What Propensa tells a user about their input: an error that stops the work, or a notice beside it."""

from collections.abc import Sequence

from pydantic import BaseModel, Field


class Notice(BaseModel):
    """A warning, or the reason why something has no answer."""

    code: str = Field(description="A stable name to branch on. New codes may appear.")
    message: str = Field(description="What happened and what to do, in plain words.")
    columns: list[str] = Field(default_factory=list, description="The dataset's columns that it concerns.")


class InputError(ValueError):
    """The table or the spec cannot give an answer. The message may quote cells, so it is never logged."""

    def __init__(self, code: str, message: str, pointer: str | None = None, columns: Sequence[str] = ()) -> None:
        super().__init__(code, message, pointer, columns)
        self.code = code
        self.message = message
        self.pointer = pointer  # JSON pointer to the field at fault, such as /covariates/2
        self.columns = list(columns)

    def __str__(self) -> str:
        return self.message

    @property
    def notice(self) -> Notice:
        return Notice(code=self.code, message=self.message, columns=self.columns)


def listed(names: Sequence[object], most: int = 8) -> str:
    """Quote names or values for a message, cutting a long list or a long value short."""
    shown = ", ".join(f"'{str(name)[:80]}'" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
