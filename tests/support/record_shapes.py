"""Synthetic studies shaped like student records. Each gives its table, its true effect on the treated, and its spec."""

import numpy as np
import pandas as pd
from scipy.special import expit

import propensa
from tests.support.studies import QUICK


def students(rng, n):
    gpa = rng.normal(size=n)
    table = pd.DataFrame({"hs_gpa": gpa, "sat": 0.6 * gpa + 0.8 * rng.normal(size=n), "age": 17 + rng.gamma(2, 1, n)})
    return table.assign(pell=rng.binomial(1, expit(-0.5 * gpa))), gpa


def finish(rng, table, need, outcome, effect=0.2):
    took_part = rng.binomial(1, expit(need))
    return table.assign(t=took_part, y=outcome + effect * took_part + 0.6 * rng.normal(size=len(table)))


def healthy(rng):
    table, gpa = students(rng, 2000)
    return finish(rng, table, -1 - gpa, 0.7 * gpa), 0.2, {}


def random_gaps(rng):
    """The main confounder was lost for 30% of the students."""
    table, truth, spec = healthy(rng)
    return table.assign(hs_gpa=table.hs_gpa.mask(rng.random(len(table)) < 0.3)), truth, spec


def optional_scores(rng):
    """Weak students withhold their grades, and advisers refer students by the grades that they can see."""
    table, gpa = students(rng, 2000)
    withheld = rng.random(2000) < expit(-1 - gpa)
    table = finish(rng, table, np.where(withheld, -0.5, -1 - gpa), 0.7 * gpa)
    return table.assign(hs_gpa=table.hs_gpa.mask(withheld)), 0.2, {}


def sections(rng, count=100):
    """Some instructors both send more students to tutoring and grade higher."""
    table, gpa = students(rng, 3000)
    section = rng.integers(0, count, 3000)
    instructor = rng.normal(size=count)[section]
    table = finish(rng, table, -1 - 0.5 * gpa + instructor, 0.6 * gpa + 0.5 * instructor)
    return table.assign(section=[f"S{code}" for code in section]), 0.2, {"cluster": "section"}


def sections_as_covariate(rng):
    table, truth, _ = sections(rng, 300)
    return table, truth, {"covariates": ["section"]}


def terms(rng):
    """Take-up grows and grades drift upward."""
    table, gpa = students(rng, 3000)
    term = rng.integers(0, 4, 3000)
    table = finish(rng, table, -2 + 0.6 * term - 0.5 * gpa, 0.6 * gpa + 0.15 * term)
    names = np.array(["Fall 2023", "Spring 2024", "Fall 2024", "Spring 2025"])
    return table.assign(term=names[term]), 0.2, {"subgroups": ["term"]}


def term_codes(rng):
    """Codes that look like a quantity."""
    table, gpa = students(rng, 2000)
    term = rng.choice([202310, 202320, 202330, 202410, 202420, 202430], 2000)
    season = 1.0 * (term % 100 == 10) - (term % 100 == 20)
    table = finish(rng, table, -1 + season, 0.6 * gpa + 0.5 * season).assign(term=term)
    return table, 0.2, {"covariates": ["term"], "propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}]}


def bad_term_first(rng):
    """Students seek help after a bad term. Comparing a student with their own other terms is biased."""
    ability, rows = rng.normal(size=700), []
    last = 0.5 * ability + 0.6 * rng.normal(size=700)
    fixed, _ = students(rng, 700)
    for _ in range(4):
        rows.append(finish(rng, fixed.assign(id=range(700), last_gpa=last), -1.2 - 1.2 * last, 0.6 * last))
        last = rows[-1].y.to_numpy()
    return pd.concat(rows, ignore_index=True), 0.2, {"covariates": ["last_gpa"], "id_column": "id"}


def weak_students_leave(rng):
    """They gain the most, and have no grade."""
    table, gpa = students(rng, 2000)
    effect = 0.3 - 0.3 * gpa
    table = finish(rng, table, -1 - 0.7 * gpa, 0.7 * gpa, effect)
    return table.assign(y=table.y.mask(rng.random(2000) < expit(-1.8 - 1.2 * gpa))), effect[table.t == 1].mean(), {}


def programme_keeps_them(rng):
    """It changes no grade, but keeps failing students enrolled. No estimate is right: bounds are."""
    table, gpa = students(rng, 3000)
    table = finish(rng, table, -1 - 0.3 * gpa, 0.4 * gpa, effect=0)
    return table.assign(y=table.y.mask(table.y + 0.4 * rng.normal(size=3000) + 0.5 * table.t < -0.9)), 0, {}


def doubled_by_a_join(rng):
    table, gpa = students(rng, 700)
    table = finish(rng, table, -1 - 0.7 * gpa, 0.7 * gpa)
    return table.loc[table.index.repeat(rng.integers(2, 6, 700))], 0.2, {}


def coded_gaps(rng):
    """-99 stands for no grade."""
    table, truth, spec = healthy(rng)
    return table.assign(y=table.y.mask(rng.random(2000) < np.where(table.t, 0.03, 0.08), -99)), truth, spec


def cutoff_left_out(rng):
    """A grade decides who takes part, and was taken off the covariates as the refusal advised."""
    table, gpa = students(rng, 2000)
    first_term = 0.5 * gpa + rng.normal(size=2000)
    return (
        finish(rng, table.assign(first_term=first_term), np.where(first_term < -0.8, 99, -99), 0.6 * first_term),
        0.2,
        {},
    )


def middle_band(rng):
    """Means balance, although nobody overlaps."""
    table, gpa = students(rng, 2000)
    table = finish(rng, table, np.where(abs(gpa) < 0.4, 99, -99), 0.6 * gpa**2)
    return table, 0.2, {"propensity": {"model": "logistic"}, "methods": [{"type": "weighting"}]}


def binary(rng, table, need, odds, effect=0.5):
    """The effect is on the log odds."""
    took_part = rng.binomial(1, expit(need))
    truth = (expit(odds + effect) - expit(odds))[took_part == 1].mean()
    return table.assign(t=took_part, y=rng.binomial(1, expit(odds + effect * took_part))), truth


def lose(rng, table, column, chance):
    return table.assign(**{column: table[column].mask(rng.random(len(table)) < chance)})


def small_with_gaps(rng):
    table, gpa = students(rng, 300)
    return lose(rng, finish(rng, table, -0.5 - 0.7 * gpa, 0.7 * gpa), "hs_gpa", 0.2), 0.2, {}


def binary_gaps(rng):
    table, gpa = students(rng, 1500)
    table, truth = binary(rng, table, -1 - gpa, 1.2 * gpa)
    return lose(rng, table, "hs_gpa", np.where(table.pell, 0.4, 0.2)), truth, {}


def curved_gaps(rng):
    """The weakest and the strongest take part, and no line shows that the grade matters."""
    table, gpa = students(rng, 1200)
    return lose(rng, finish(rng, table, -1.8 + 1.2 * abs(gpa), 0.8 * abs(gpa)), "hs_gpa", 0.25), 0.2, {}


def scattered_gaps(rng):
    """In covariates that hardly matter."""
    table, gpa = students(rng, 800)
    return lose(rng, lose(rng, finish(rng, table, -1 - gpa, 0.7 * gpa), "age", 0.2), "sat", 0.2), 0.2, {}


def transfers_lack_grades(rng):
    """A whole kind of student has no value, and it bore on whether they took part."""
    table, gpa = students(rng, 1200)
    transfer = rng.binomial(1, 0.3, 1200)
    table = finish(rng, table.assign(transfer=transfer), -1 - gpa, 0.7 * gpa)
    return lose(rng, table, "hs_gpa", transfer), 0.2, {"covariates": ["transfer"]}


def binary_sections(rng):
    table, gpa = students(rng, 1200)
    section = rng.integers(0, 40, 1200)
    instructor = rng.normal(size=40)[section]
    table, truth = binary(rng, table.assign(section=section), -1 - 0.5 * gpa + 0.8 * instructor, gpa + 0.8 * instructor)
    return table, truth, {"cluster": "section"}


def whole_sections(rng):
    """Each section is treated or not as one."""
    table, gpa = students(rng, 800)
    section = rng.integers(0, 40, 800)
    need, luck = np.where(section % 3 == 0, 99, -99), 0.2 * rng.normal(size=40)[section]
    return finish(rng, table.assign(section=section), need, 0.6 * gpa + luck), 0.2, {"cluster": "section"}


def uneven_schools(rng):
    """A few large schools, and a long tail of small ones."""
    table, gpa = students(rng, 1200)
    school = (200 * rng.random(1200) ** 3).astype(int)
    quality = rng.normal(size=200)[school]
    table = finish(rng, table, -1 - 0.5 * gpa - 0.7 * quality, 0.6 * gpa + 0.3 * quality)
    return table.assign(school=[f"H{code}" for code in school]), 0.2, {"covariates": ["school"]}


def recurring_students(rng):
    """The same students in three terms, while take-up and grades rise."""
    table, gpa = students(rng, 300)
    own = 0.4 * rng.normal(size=300)
    names = ["Fall 2024", "Spring 2025", "Fall 2025"]
    parts = [
        finish(rng, table.assign(id=range(300), term=name), -1.3 + 0.6 * i - 0.5 * gpa, 0.6 * gpa + own + 0.2 * i)
        for i, name in enumerate(names)
    ]
    return pd.concat(parts, ignore_index=True), 0.2, {"id_column": "id", "period": {"column": "term"}}


def keeps_and_helps(rng):
    """It raises grades, and also keeps failing students enrolled."""
    table, gpa = students(rng, 1200)
    table = finish(rng, table, -1 - 0.3 * gpa, 0.4 * gpa)
    return lose(rng, table, "y", table.y + 0.4 * rng.normal(size=1200) + 0.4 * table.t < -0.8), 0.2, {}


def hidden_cause(rng):
    """Motivation is in no covariate, and shows in last year's grade."""
    table, gpa = students(rng, 1000)
    motivation = rng.normal(size=1000)
    table = table.assign(last_year=0.5 * gpa + 0.5 * motivation + 0.6 * rng.normal(size=1000))
    outcomes = [{"column": "y"}, {"column": "last_year", "role": "placebo"}]
    return finish(rng, table, -1 + 0.8 * motivation, 0.5 * gpa + 0.4 * motivation), 0.2, {"outcomes": outcomes}


def cutoff_with_exceptions(rng):
    """A few on each side of the threshold are waived in or out."""
    table, gpa = students(rng, 800)
    placement = (20 + 4 * (0.5 * gpa + rng.normal(size=800))).round()
    table = finish(rng, table.assign(placement=placement), np.where(placement < 18, 3, -4), 0.1 * placement)
    return table, 0.2, {}


def joined_with_gaps(rng):
    """Three faults: the treated repeat for each visit, the confounder has gaps, and the weak leave."""
    table, gpa = students(rng, 800)
    table = lose(rng, finish(rng, table, -0.7 - 0.7 * gpa, 0.7 * gpa), "hs_gpa", 0.2)
    table = lose(rng, table, "y", expit(-2 - table.sat))
    return table.loc[table.index.repeat(np.where(table.t, rng.integers(1, 8, 800), 1))], 0.2, {}


def large_with_all(rng):
    """Four faults in 10,000 rows: sections, term codes, gaps and leavers."""
    table, gpa = students(rng, 10_000)
    section = rng.integers(0, 400, 10_000)
    instructor, spring = rng.normal(size=400)[section], rng.binomial(1, 0.5, 10_000)
    table = table.assign(section=section, term=100 * rng.choice([2024, 2025], 10_000) + 10 + 10 * spring)
    need = -1 - 0.7 * gpa + 0.6 * instructor + 0.5 * spring
    table = finish(rng, table, need, 0.6 * gpa + 0.15 * gpa**2 + 0.3 * instructor + 0.2 * spring)
    table = lose(rng, lose(rng, table, "hs_gpa", 0.3), "y", expit(-2 - gpa))
    return table, 0.2, {"cluster": "section", "covariates": ["term"]}


SHAPES = [
    healthy, random_gaps, optional_scores, sections, sections_as_covariate, terms, bad_term_first, term_codes,
    weak_students_leave, programme_keeps_them, doubled_by_a_join, coded_gaps, cutoff_left_out, middle_band,
    small_with_gaps, binary_gaps, curved_gaps, scattered_gaps, transfers_lack_grades, binary_sections, whole_sections,
    uneven_schools, recurring_students, keeps_and_helps, hidden_cause, cutoff_with_exceptions, joined_with_gaps,
    large_with_all,
]  # fmt: skip


def draw(shape, seed, **changes):
    """The table, the truth and the whole spec."""
    table, truth, more = shape(np.random.default_rng(seed))
    covariates = ["hs_gpa", "sat", "age", "pell", *more.get("covariates", [])]
    spec = {"treatment": {"column": "t"}, "outcomes": [{"column": "y"}], **more, "covariates": covariates}
    return table, truth, spec | changes


def quick(shape, seed=0, **changes):
    """The first outcome's result, by logistic weighting and matching."""
    table, _, spec = draw(shape, seed, **QUICK | changes)
    return propensa.analyze(table, spec, threads=1).outcomes[0]


def mean_errors(shape, runs, **changes):
    """Each method's bias."""
    found = [
        [each.estimate - draw(shape, seed)[1] for each in quick(shape, seed, **changes).estimates]
        for seed in range(runs)
    ]
    return np.mean(found, axis=0)
