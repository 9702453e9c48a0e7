"""The sizes beyond which an outcome model is refused. Light enough to import when a spec is submitted."""

from propensa.spec.methods import OutcomeModel

# knn compares every row with every other; the limits are rows, at up to KNN_COVARIATES covariates.
KNN_COVARIATES = 30
KNN_EUCLIDEAN_ROWS = 200_000
KNN_WHOLE_POWER_ROWS = 80_000
KNN_FRACTIONAL_POWER_ROWS = 20_000
MLP_WEIGHTS = 100_000


def minkowski_power(method: OutcomeModel) -> float:
    return {"euclidean": 2.0, "manhattan": 1.0, "minkowski": method.p}[method.distance]


def _most_knn_rows(method: OutcomeModel, covariates: int) -> int:
    power = minkowski_power(method)
    rows = KNN_EUCLIDEAN_ROWS if power == 2 else KNN_FRACTIONAL_POWER_ROWS if power % 1 else KNN_WHOLE_POWER_ROWS
    work = max(1, covariates / KNN_COVARIATES * max(1, power / 3), method.k / 50)
    return int(round(rows / work**0.5, -2))


def check_size(method: OutcomeModel, rows: int, covariates: int) -> str | None:
    """Why the method is refused at this size, or None."""
    instead = "The 'bart' and 'ols' learners and 'doubly_robust' have no such limit."
    if method.learner == "knn" and rows > (most := _most_knn_rows(method, covariates)):
        return (
            f"With these options and {covariates} covariates, the 'knn' outcome model takes at most "
            f"{most:,} rows, not {rows:,}. {instead}"
        )
    if method.learner == "mlp":
        weights = sum(a * b for a, b in zip([covariates, *method.layers], [*method.layers, 1], strict=True))
        if weights > MLP_WEIGHTS:
            return (
                f"The 'mlp' outcome model takes at most {MLP_WEIGHTS:,} weights, and these layers on "
                f"{covariates} covariates make {weights:,}. Use smaller layers. {instead}"
            )
    return None
