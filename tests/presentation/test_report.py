import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest

import propensa
from propensa.privacy import mask_result
from propensa.result import BalanceRow
from propensa.simulation.example import EXAMPLE_SPEC, example_table
from propensa_service.report import render_report
from propensa_service.report.tables import why_not_equivalent

ODD = ["<script>document.title='ran'</script>", "aid in $ and $\\frac{", "学号 (4.0)", "_hidden", 'a "b" & {{ c }}']
QUICK = {"propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}, {"type": "matching"}]}


@cache
def example():
    more = {"subgroups": ["campus"], "explain": True, "cluster": "section"}
    methods = [*QUICK["methods"], {"type": "outcome_model", "learner": "ols"}]
    return propensa.analyze(example_table(), EXAMPLE_SPEC | QUICK | more | {"methods": methods})


def test_the_finding_comes_first_and_every_part_follows(page):
    result = example()
    page.set_content(render_report(result, title="Tutoring, 2026", min_cell=10))
    assert page.title() == "Tutoring, 2026"
    shown = mask_result(result, 10)
    assert shown.summary in page.locator("section").first.inner_text()
    assert page.locator(".card b").first.inner_text() == f"{shown.outcomes[0].headline.estimate:+.3f}"
    assert page.locator("#outcome-1 h3").all_inner_texts() == [
        "How far to trust it",
        "Effects by method",
        "How large it is",
        "Effects by campus",
        "Balance",
        "Overlap",
        "Sample flow",
        "Group characteristics",
        "The propensity model",
        "Individual effects",
        "The outcome model",
        "Sensitivity to hidden causes",
        "Factor analysis: why the groups' outcomes differ",
    ]
    methods = page.locator(".paste").inner_text()
    assert all(words in methods for words in ("logistic regression", "caliper 0.2 SD", "clustering by section"))
    descriptions = page.locator("svg").evaluate_all("charts => charts.map(chart => chart.ariaLabel)")
    assert len(descriptions) > 10 and all(re.search(r"\d", description) for description in descriptions)


def test_a_phone_shows_every_table_without_scrolling_sideways(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(render_report(example(), title=None, min_cell=10))
    assert max(page.locator(".scroll").evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)")) == 0
    shown = page.locator("#outcome-1 thead th:visible").all_inner_texts()
    assert shown.count("Verdict") == 2 and {"95% interval", "SMD before", "Weighting", "Matching"} <= set(shown)


@pytest.mark.parametrize(
    ("adjustment", "size", "verdict", "words"),
    [
        ("linear", -0.312, "not_satisfied", "'hs_gpa' is beyond the limit."),
        ("none", 0.081, "adjustment_required", "'hs_gpa' is beyond the stricter limit"),
        ("linear", None, "not_satisfied", "'hs_gpa' is beyond the limit."),
        ("linear", 0.081, "adjustment_required", "The covariate that decides it is masked"),
    ],
)
def test_unmet_baseline_equivalence_names_its_covariate(adjustment, size, verdict, words):
    estimate = example().outcomes[0].estimates[0].model_copy(update={"adjustment": adjustment})
    estimate.balance = [
        BalanceRow(covariate="sat", effect_size_after=0.06, baseline_equivalence="adjustment_required"),
        BalanceRow(covariate="hs_gpa", effect_size_after=size, baseline_equivalence=verdict),
    ]
    assert words in why_not_equivalent(estimate)


def test_it_is_self_contained_and_the_same_from_any_thread():
    result = propensa.analyze(example_table(), EXAMPLE_SPEC | QUICK)
    with ThreadPoolExecutor(3) as pool:
        [text] = set(pool.map(lambda _: render_report(result, title=None, min_cell=10), range(3)))
    assert not re.search(r"https?:|<script|src=", text)


def test_a_failed_check_and_a_failed_method_are_told(page):
    methods = [{"type": "matching", "ratio": 3, "caliper": None}, {"type": "coarsened_exact", "bins": 1000}]
    table = example_table().assign(age=np.arange(3000) * 7 % 3001)
    result = propensa.analyze(table, EXAMPLE_SPEC | QUICK | {"methods": methods})
    page.set_content(render_report(result, title=None, min_cell=10))
    assert "Not reliable" in page.locator(".card").first.inner_text()
    assert re.match(r"Fail\s+Balance\..*'hs_gpa'", page.locator(".checks li").first.inner_text())
    assert re.search(r"stricter convention.*'hs_gpa' is beyond", page.locator(".equivalence").first.inner_text())
    assert "Failed" in page.locator("tr", has_text="Coarsened exact").first.inner_text()


@pytest.mark.parametrize("width", [360, 1100])
def test_a_hundred_long_and_odd_names_stay_text_and_legible(page, width):
    rng = np.random.default_rng(0)
    capitals = "SWRMGPA_MAXIMUM_HOURS_WITHDRAWN_CUM"
    names = [
        *ODD,
        capitals,
        *(f"credits_attempted_in_the_first_year_of_study_before_any_advising_term_{i}" for i in range(94)),
    ]
    table = pd.DataFrame(rng.normal(size=(1500, 100)), columns=names)
    table = table.assign(t=rng.integers(0, 2, 1500), group=rng.choice(ODD, 1500), **{"$y$": rng.normal(size=1500)})
    spec = {"treatment": {"column": "t"}, "outcomes": [{"column": "$y$"}], "covariates": names, "subgroups": ["group"]}
    result = propensa.analyze(table, spec | QUICK | {"methods": [{"type": "weighting"}]})
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(render_report(result, title=ODD[0], min_cell=10))

    assert page.title() == ODD[0] and not page.locator("script").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    love = page.get_by_role("img", name="Love plot")
    labels = love.locator("text").evaluate_all(
        "labels => labels.map(label => ({text: label.textContent, ...label.getBoundingClientRect().toJSON()}))"
    )
    assert max(part.bounding_box()["height"] / part.bounding_box()["width"] for part in love.all()) < 2.2
    assert set(ODD[1:]) <= {label["text"] for label in labels}
    assert sum(bool(re.search(r"_\d+$|^\d\d?$", label["text"])) for label in labels) >= 94
    assert min(label["left"] for label in labels) >= love.first.bounding_box()["x"] - 1
    assert min(label["height"] for label in labels) >= 8
    tops = sorted(label["top"] for label in labels if "_" in label["text"])
    assert np.diff(tops).min() >= 8
