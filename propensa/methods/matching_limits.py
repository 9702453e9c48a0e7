"""The sizes past which a method cannot answer in reasonable time or memory. Light enough for the API."""

from propensa.spec.methods import Method

MAX_MATCHES = 50_000_000  # rows x ratio, where every match sought takes memory
MAX_ASSIGNMENT_CELLS = 50_000_000  # optimal Mahalanobis matching holds this many distances
MAX_ASSIGNMENT_ROWS = 50_000  # past this, only an arm of under 2% fits in those cells
MAX_SEARCH_WORK = 2.5e12  # greedy Mahalanobis matching, in the units of `search_work`
TREE_TERMS = 8  # up to here a k-d tree finds neighbours, and the time grows as n log n
PAIRS_PER_SQUARED_ROW = 0.25  # treated rows x controls, at most


def search_work(pairs: float, terms: int) -> float:
    """The cost of comparing this many pairs of rows: a product for each term, and an overhead."""
    return pairs * (terms + 20)


def check_size(method: Method, rows: int, covariates: int) -> str | None:
    """Why the method cannot take a sample of this size and what can, or None."""
    if method.type != "matching":
        return None
    if (method.replace or method.algorithm == "optimal") and rows * method.ratio > MAX_MATCHES:
        return (
            f"A ratio of {method.ratio} is too large for {rows:,} rows: the most is {MAX_MATCHES // rows}. "
            "Lower it, or use 'weighting', which uses every row."
        )
    # Exact strata divide the work by an amount that only the rows show, so matching checks that case itself.
    if method.distance != "mahalanobis" or method.exact:
        return None
    if method.algorithm == "optimal" and not method.replace and rows > MAX_ASSIGNMENT_ROWS:
        return (
            f"Optimal Mahalanobis matching takes at most {MAX_ASSIGNMENT_ROWS:,} rows, not {rows:,}. "
            "Use algorithm 'greedy', or distance 'logit', which is optimal at any size."
        )
    if covariates <= TREE_TERMS:
        return None
    # A caliper of c SDs holds at most about 0.6 c of a bell-shaped pool.
    searched = 1.0 if method.caliper is None else min(max(0.6 * method.caliper, 0.01), 1.0)
    most = int(round((MAX_SEARCH_WORK / search_work(PAIRS_PER_SQUARED_ROW * searched, covariates)) ** 0.5, -4))
    if rows > most:
        return (
            f"With {covariates} covariates and this caliper, Mahalanobis matching takes at most {most:,} "
            f"rows, not {rows:,}. Narrow the caliper, divide the rows with 'exact', or use distance 'logit', "
            "which takes any size."
        )
    return None
