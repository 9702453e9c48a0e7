"""Results stay as they were frozen, unless a change means to move them."""

import re

import pytest

from tests.golden.studies import SAMPLED, SOLVED, figures, frozen


@pytest.mark.parametrize("name", SOLVED)
def test_solved_methods_keep_every_figure(name):
    now, then = figures(name), frozen(name)
    for path, value in then.items():
        assert now.get(path) == (pytest.approx(value, rel=1e-7, abs=1e-9) if type(value) is float else value), path


@pytest.mark.parametrize("name", SAMPLED)
def test_sampled_methods_stay_within_their_monte_carlo_error(name):
    now, then = figures(name), frozen(name)
    estimates = [found[1] for path in then if (found := re.fullmatch(r"(/\d+/estimates/\d+)/estimate", path))]
    assert estimates
    for path in estimates:
        error = then[f"{path}/std_error"]
        # Other scores give matching other pairs, which moves it more than the rest.
        slack = 1 if then[f"{path}/method"] == "matching" else 0.4
        assert now[f"{path}/estimate"] == pytest.approx(then[f"{path}/estimate"], abs=slack * error), path
        assert now[f"{path}/std_error"] == pytest.approx(error, rel=0.15), path
