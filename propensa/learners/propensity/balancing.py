"""The ensemble's last step: the least change to its scores that removes clear imbalance in any covariate."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from propensa.arrays import Floats, Ints
from propensa.kernels.logistic import log_odds

TOLERANCE = 0.5  # in standard errors: any less, and the scores move further from the true ones


def balance_scores(x: Floats, y: Floats, scores: Floats, cluster: Ints | None = None) -> Floats:
    """Add a lasso-penalised linear term to the log odds.

    Learners that predict well still ignore weak covariates and rare levels, and matching on their scores leaves
    those unbalanced. A column's imbalance is `x @ (y - scores)`. Logistic regression makes it 0, at the price of
    fitting noise in every column; the lasso brings it within its penalty, and leaves the other columns alone.
    """
    offset, sd = logit(scores), np.sqrt(scores * (1 - scores))
    # Each imbalance's standard error, were all rows of a cluster assigned as one.
    group = np.arange(len(y)) if cluster is None else cluster
    penalty = TOLERANCE * np.array([np.linalg.norm(np.bincount(group, column * sd)) for column in x.T])
    # The search is fastest in units in which every coefficient has the same curvature.
    unit = 1 / np.array([np.linalg.norm(sd), *(np.linalg.norm(column * sd) for column in x.T)])
    cost = np.tile(unit * [0, *penalty], 2)

    def coefficients(parts: Floats) -> Floats:
        """From their positive and negative parts, in which the penalty is linear."""
        return unit * (parts[: len(unit)] - parts[len(unit) :])

    def objective(parts: Floats) -> tuple[float, Floats]:
        beta = coefficients(parts)
        eta = offset + beta[0] + x @ beta[1:]
        residual = expit(eta) - y
        gradient = unit * [residual.sum(), *(residual @ x)]
        return np.logaddexp(0, eta).sum() - y @ eta + cost @ parts, np.concatenate([gradient, -gradient]) + cost

    options = {"gtol": 0.01, "ftol": 0, "maxiter": 200}
    found = minimize(objective, np.zeros(len(cost)), jac=True, bounds=[(0, None)] * len(cost), options=options)
    return expit(offset + log_odds(x, coefficients(found.x)))
