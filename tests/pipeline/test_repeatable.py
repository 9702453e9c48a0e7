"""The same data, spec and seed give the same result."""

import pytest

from propensa.methods.registry import DESIGNS, MODELS
from tests.support.studies import analysis, figures, students, without_times

TYPES = [kind for kind in MODELS | DESIGNS if kind != "outcome_model"]
EVERYTHING = {
    "quick": False,
    "outcomes": [{"column": "gpa"}, {"column": "passed"}],
    "methods": [
        *({"type": kind} for kind in TYPES),
        {"type": "matching", "name": "random", "order": "random"},
        *({"type": "outcome_model", "name": name, "learner": name} for name in ("ols", "knn", "mlp")),
    ],
    "explain": True,
    "id_column": "who",
}


def tied():
    """Many rows are alike in every covariate."""
    frame = students(400)
    return frame.assign(a=frame.a.round(), b=frame.b > 0, who=frame.index)


@pytest.fixture(scope="module")
def first():
    return analysis(tied(), **EVERYTHING)


def test_every_method_answers(first):
    errors = [e.error for outcome in first.result.outcomes for e in outcome.estimates]
    assert errors == [None] * 2 * len(EVERYTHING["methods"])


def test_threads_change_nothing(first):
    second = analysis(tied(), threads=3, **EVERYTHING)
    assert without_times(second.result.model_dump()) == without_times(first.result.model_dump())
    assert second.rows.equals(first.rows)


def test_the_order_of_the_rows_changes_nothing(first):
    second = analysis(tied().sample(frac=1, random_state=5), **EVERYTHING)
    assert without_times(second.result.model_dump()) == without_times(first.result.model_dump())
    by_student = [("outcome", "ascending"), ("id", "ascending")]
    assert second.rows.sort_by(by_student).drop(["row"]).equals(first.rows.sort_by(by_student).drop(["row"]))


def test_another_seed_draws_again(first):
    second = analysis(tied(), seed=1, **EVERYTHING)
    assert figures(second.result.outcomes[0]) != figures(first.result.outcomes[0])
