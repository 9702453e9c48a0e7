"""The outcome's regression on some columns and the treatment, with a robust error for every slope."""

from dataclasses import dataclass

import numpy as np

from propensa.arrays import Floats
from propensa.errors import InputError
from propensa.inference.fit import fit_linear
from propensa.inference.intervals import p_value
from propensa.inference.robust import robust_estimate
from propensa.linear_algebra import independent_columns
from propensa.result import Coefficient
from propensa.sample.arrays import Outcome, Sample


@dataclass(frozen=True)
class LeastSquares:
    """One entry a column, then one for the treatment."""

    slopes: Floats
    std_errors: Floats
    standardizer: Floats  # the column's SD over the outcome's
    degrees_of_freedom: float
    r_squared: float

    def coefficient(
        self, j: int, name: str, level: str | None = None, scale: float = 1.0, with_error: bool = True
    ) -> Coefficient:
        """`scale` is what the column was divided by."""
        slope, error = self.slopes[j], self.std_errors[j] if with_error else np.nan
        return Coefficient(
            covariate=name,
            level=level,
            estimate=slope / scale,
            std_error=error / scale,
            standardized=slope * self.standardizer[j],
            standardized_std_error=error * self.standardizer[j],
            p_value=p_value(slope, error, self.degrees_of_freedom),
        )


def regress(sample: Sample, outcome: Outcome, axes: Floats | None = None) -> LeastSquares:
    """On the sample's terms, or on their projections on `axes` (terms x components)."""
    rows, columns = len(sample), (sample.x if axes is None else axes).shape[1]
    if rows < columns + 4:
        message = f"{rows} rows are too few to explain with {columns} terms. Use fewer covariates."
        raise InputError("too_few_rows", message)
    # With every column centred, the intercept is apart from the rest and the Gram matrix holds the variances.
    design = np.ones((rows, columns + 2), order="F")
    if axes is None:
        design[:, 1:-1] = sample.x
    else:
        np.matmul(axes.T, sample.x.T, out=design[:, 1:-1].T)
    design[:, -1] = sample.treated - sample.treated.mean()
    gram = design.T @ design
    if len(independent_columns(gram)) < len(gram):
        raise InputError(
            "no_overlap",
            "The covariates together tell treated from control rows exactly, so the gap cannot be split between "
            "them and the treatment. Remove the covariates that define or follow from the treatment.",
        )
    y = outcome.y - outcome.y.mean()
    fit = fit_linear(design, y, np.ones(rows), gram)
    labels = [str(j) for j in range(columns + 1)]
    slopes = robust_estimate(labels, fit.coefficients[1:], np.eye(len(gram))[:, 1:], fit, sample)
    return LeastSquares(
        slopes=slopes.values,
        std_errors=slopes.std_errors,
        standardizer=np.sqrt(np.diag(gram)[1:] / (y @ y)),
        degrees_of_freedom=slopes.degrees_of_freedom,
        r_squared=float(1 - fit.residuals @ fit.residuals / (y @ y)),
    )
