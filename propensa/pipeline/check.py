"""Refuses a spec for whatever it and the table's profile already show. Light enough for the API process."""

from propensa.methods.check import check_methods
from propensa.sample.check import check_spec_columns
from propensa.spec import Spec
from propensa.table.profile import TableProfile


def check_spec(spec: Spec, profile: TableProfile) -> None:
    """Raise `InputError` at the first fault."""
    check_spec_columns(spec, profile)
    check_methods(spec, None if spec.where else profile.rows)
