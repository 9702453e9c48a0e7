"""What happens when a method raises."""

import logging

import numpy as np
import pytest

from propensa.methods.registry import DESIGNS
from tests.support.studies import outcome, students

PRIVATE = "a grade of 3.71"


def break_matching(monkeypatch, kind):
    def broken(*arguments):
        raise kind(PRIVATE) from KeyError(PRIVATE)

    monkeypatch.setitem(DESIGNS, "matching", broken)


@pytest.mark.parametrize("kind", [np.linalg.LinAlgError, FloatingPointError, OverflowError])
def test_a_breakdown_fails_one_method_and_logs_its_type_and_frames_alone(monkeypatch, caplog, kind):
    break_matching(monkeypatch, kind)
    weighting, matching = outcome(students()).estimates
    assert weighting.estimate and matching.error.code == "computation_failed"
    (record,) = caplog.records
    printed = logging.Formatter().format(record)
    assert record.exc_info[0] is kind and "in broken" in printed
    assert PRIVATE not in printed + matching.error.message


@pytest.mark.parametrize("kind", [ValueError, IndexError])
def test_a_bug_is_not_blamed_on_the_method(monkeypatch, kind):
    break_matching(monkeypatch, kind)
    with pytest.raises(kind):
        outcome(students())
