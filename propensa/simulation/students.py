"""The generator of the example. `python -m propensa.simulation.students` rewrites `students.csv`."""

import numpy as np
import pandas as pd
from scipy.special import expit

from propensa.simulation.example import EXAMPLE_FILE, TRUE_EFFECT, TRUE_RETENTION_EFFECT

CAMPUSES = np.array(["North", "Central", "South"])
MAJORS = np.array(["Biology", "Business", "Engineering", "Humanities", "Psychology", "Undeclared"])
SECTIONS_A_CAMPUS = 30


def generate_students(rows: int = 3000, seed: int = 0) -> pd.DataFrame:
    """First-year students. Whatever drives both tutoring and the outcomes is a column of the table."""
    rng = np.random.RandomState(seed)  # unlike Generator, its stream is the same in every NumPy release
    campus = rng.choice(3, rows, p=[0.4, 0.35, 0.25])
    section = campus * SECTIONS_A_CAMPUS + rng.randint(SECTIONS_A_CAMPUS, size=rows)
    major = rng.choice(6, rows, p=[0.17, 0.22, 0.16, 0.15, 0.18, 0.12])
    first_generation = rng.rand(rows) < np.array([0.28, 0.36, 0.46])[campus]
    pell = rng.rand(rows) < np.where(first_generation, 0.6, 0.25)
    readiness = rng.randn(rows) - 0.35 * first_generation - 0.2 * pell + 0.2
    hs_gpa = np.clip(3.2 + 0.33 * readiness + 0.18 * rng.randn(rows), 2, 4).round(2)
    sat = np.clip(1120 + 105 * readiness + 85 * rng.randn(rows), 600, 1600).round(-1)
    no_sat = rng.rand(rows) < 0.07 + 0.08 * first_generation
    age = 17 + rng.geometric(0.6, rows)
    work_hours = np.minimum(rng.poisson(12 + 5 * pell) * (rng.rand(rows) < 0.45 + 0.2 * pell), 40)

    grades = (hs_gpa - 3.2) / 0.4
    test = np.where(no_sat, -0.2, (sat - 1120) / 140)
    science = np.isin(major, (0, 2))
    tutoring = rng.rand(rows) < expit(
        -1.65
        - 0.5 * grades
        - 0.2 * test
        + 0.35 * first_generation
        + 0.25 * pell
        + science * (0.5 - 0.2 * grades)
        - 0.015 * work_hours
        + np.array([0, 0.15, 0.3])[campus]
    )
    expected = (
        2.85
        + 0.27 * grades
        + 0.03 * grades**2
        + 0.1 * test
        - 0.09 * first_generation
        - 0.05 * pell
        - 0.18 * science
        - 0.005 * work_hours
    )
    noise = 0.06 * rng.randn(3 * SECTIONS_A_CAMPUS)[section] + 0.36 * rng.randn(rows)
    # Both ceilings leave room for the effect, so that it is the same for everyone.
    gpa = np.clip(expected + noise, 0, 4 - TRUE_EFFECT).round(2) + TRUE_EFFECT * tutoring
    staying = (1 - TRUE_RETENTION_EFFECT) * expit(1.5 + 1.9 * (expected + 0.5 * noise - 2.7))
    retained = rng.rand(rows) < staying + TRUE_RETENTION_EFFECT * tutoring

    answer = np.array(["no", "yes"])
    return pd.DataFrame(
        {
            "student_id": [f"S{number:05}" for number in range(1, rows + 1)],
            "campus": CAMPUSES[campus],
            "section": [f"{CAMPUSES[c][0]}-{s + 101}" for c, s in zip(campus, section, strict=True)],
            "first_generation": answer[first_generation.astype(int)],
            "pell": answer[pell.astype(int)],
            "major": MAJORS[major],
            "age": age,
            "work_hours": work_hours,
            "hs_gpa": hs_gpa,
            "sat": pd.Series(np.where(no_sat, np.nan, sat)).astype("Int64"),
            "tutoring": answer[tutoring.astype(int)],
            "gpa": gpa.round(2),
            "retained": answer[retained.astype(int)],
        }
    )


def students_csv() -> str:
    return generate_students().to_csv(index=False, float_format="%.2f", lineterminator="\n")


if __name__ == "__main__":
    EXAMPLE_FILE.write_text(students_csv(), encoding="utf-8", newline="")
