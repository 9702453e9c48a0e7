"""How much work the methods take, and how much is too much. Seconds are on two cores, from docs/performance.md."""

MAX_MATCHES = 50_000_000  # rows x ratio, where every match sought takes memory
MAX_ASSIGNMENT_CELLS = 50_000_000  # optimal Mahalanobis matching holds this many distances
MAX_ASSIGNMENT_ROWS = 50_000  # past this, only an arm of under 2% fits in those cells
MAX_SEARCH_WORK = 2.5e12  # greedy Mahalanobis matching, in the units of `search_work`: under a minute
TREE_TERMS = 8  # up to here a k-d tree finds neighbours, and the time grows as n log n
MAX_KNN_ROWS = 200_000  # at 30 covariates and Euclidean distance: about a minute
MAX_MLP_WEIGHTS = 100_000
IMPUTATIONS = 10  # with 30% of the information missing, more would narrow the error by under 2%


def search_work(pairs: float, terms: int) -> float:
    """The cost of comparing this many pairs of rows: a product for each term, and an overhead."""
    return pairs * (terms + 20)


def regression_seconds(rows: int, terms: int, binary: bool) -> float:
    return (0.02 + rows * terms * (1e-7 + 7e-10 * terms)) * (1.5 if binary else 1)


def bart_seconds(rows: int, terms: int, binary: bool) -> float:
    """Chains are shorter past 50,000 rows."""
    sampling = 0.55 + 1e-4 * rows + 9e-5 * min(rows, 50_000)
    return sampling * (1.5 if binary else 1) + 2 * regression_seconds(rows, terms, False)


def score_seconds(model: str, rows: int, terms: int) -> float:
    return {"ensemble": 6e-5, "random_forest": 2.5e-5}.get(model, 1e-6) * (rows + 1500) * (0.7 + terms / 60)
