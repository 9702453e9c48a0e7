"""Samples for the design tests, built without the product's own preparation."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from propensa.sample.arrays import Covariate, Sample, Term

DATA = Path(__file__).parents[1] / "data"
REFERENCE = json.loads((DATA / "reference.json").read_text())["datasets"]


def sample_of(frame, treated, codes=None, rows=None, cluster=None):
    frame = pd.DataFrame(frame).rename(columns=str)
    terms, columns, covariates = [], [], []
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            covariates.append(Covariate(name, column.to_numpy(float)))
            terms.append(Term(name, binary=set(column) <= {0, 1}))
            columns.append(column.to_numpy(float))
        else:
            values, levels = pd.factorize(column, sort=True)
            covariates.append(Covariate(name, values.astype(float), tuple(levels)))
            terms += [Term(name, level, True) for level in levels[1:]]
            columns += [(values == code).astype(float) for code in range(1, len(levels))]
    x = np.column_stack(columns)
    center, scale = x.mean(axis=0), x.std(axis=0)
    return Sample(
        rows=np.arange(len(frame)) if rows is None else rows,
        treated=np.asarray(treated, bool),
        x=np.asfortranarray((x - center) / scale),
        terms=tuple(terms),
        center=center,
        scale=scale,
        covariates=tuple(covariates),
        cluster=cluster,
        codes=codes or {},
    )


@cache
def published(name):
    """A reference dataset, shuffled as the product would, with its logistic score and its outcome."""
    spec = REFERENCE[name]["spec"]
    frame = pd.read_csv(DATA / f"{name}.csv").sample(frac=1, random_state=0)
    codes = {spec["exact"]: pd.factorize(frame[spec["exact"]])[0]}
    sample = sample_of(frame[spec["covariates"]], frame[spec["treatment"]], codes, frame.index.to_numpy())
    score = sm.Logit(sample.treated, sm.add_constant(sample.x)).fit(disp=0, tol=1e-14).predict()
    return sample, score, frame[spec["outcome"]].to_numpy()


def synthetic(rng, rows, columns=3, share=0.3, strata=1, decimals=None):
    """Self-selected rows and their true score. Rounding the covariates makes ties."""
    x = rng.normal(size=(rows, columns))
    if decimals is not None:
        x = x.round(decimals)
    x[0], x[1] = -1, 1  # no column is constant
    score = expit(np.log(share / (1 - share)) + 0.8 * x[:, 0])
    treated = rng.random(rows) < score
    treated[:2] = False, True
    return sample_of(x, treated, {"campus": rng.integers(strata, size=rows)}, rng.permutation(rows)), score


def in_file_order(sample, values):
    return values[np.argsort(sample.rows)]
