"""The sizes past which a method cannot answer in reasonable time or memory. Light enough for the API."""

from propensa.spec import Method

MAX_MATCHES = 50_000_000  # rows x ratio, where every match sought takes memory
MAX_ASSIGNMENT_CELLS = 50_000_000  # optimal Mahalanobis matching holds this many distances
MAX_ASSIGNMENT_ROWS = 50_000  # past this, only an arm of under 2% fits in those cells
MAX_SEARCH_WORK = 5e13  # greedy Mahalanobis matching: rows^2 x (covariates + 20) x the share searched


def check_size(method: Method, rows: int, covariates: int) -> str | None:
    """Why the method cannot take a sample of this size and what can, or None."""
    if method.type != "matching":
        return None
    if (method.replace or method.algorithm == "optimal") and rows * method.ratio > MAX_MATCHES:
        return (
            f"A ratio of {method.ratio} is too large for {rows:,} rows: the most is {MAX_MATCHES // rows}. "
            "Lower it, or use 'weighting', which uses every row."
        )
    if method.distance != "mahalanobis":
        return None
    if method.algorithm == "optimal" and not method.replace and not method.exact and rows > MAX_ASSIGNMENT_ROWS:
        return (
            f"Optimal Mahalanobis matching takes at most {MAX_ASSIGNMENT_ROWS:,} rows, not {rows:,}. "
            "Use algorithm 'greedy', or distance 'logit', which is optimal at any size."
        )
    # A caliper of c SDs holds at most about 0.6 c of a bell-shaped pool.
    searched = 1.0 if method.caliper is None else min(max(0.6 * method.caliper, 0.01), 1.0)
    most = int(round((MAX_SEARCH_WORK / ((covariates + 20) * searched)) ** 0.5, -4))
    if rows > most:
        return (
            f"With {covariates} covariates and this caliper, Mahalanobis matching takes at most {most:,} "
            f"rows, not {rows:,}. Narrow the caliper, or use distance 'logit', which takes any size."
        )
    return None
