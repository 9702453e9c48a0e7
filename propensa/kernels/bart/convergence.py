"""Split R-hat and effective draws, as in Gelman et al., Bayesian Data Analysis, third edition, chapter 11."""

import numpy as np

from propensa.arrays import Floats


def convergence(draws: Floats) -> tuple[float, float]:
    """R-hat and the effective number of draws of a chains x draws array."""
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    centred = halves - halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(centred, 2 * length)) ** 2
    covariances = np.fft.irfft(power.mean(axis=0))[:length] / length
    if covariances[0] == 0:
        return 1.0, float(draws.size)
    within = covariances[0] * length / (length - 1)
    pooled = covariances[0] + halves.mean(axis=1).var(ddof=1)
    correlations = 1 - (within - covariances) / pooled
    correlations[0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and fall; what follows the first negative is noise.
    pairs = np.minimum.accumulate(correlations[: length - 1 : 2] + correlations[1::2])
    lag = max(2 * pairs[pairs > 0].sum() - 1, 1)
    return float(np.sqrt(pooled / within)), float(halves.size / lag)
