"""What the learners learn from, and what they return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from propensa.arrays import Floats, Ints
from propensa.kernels.binning import Binned, bin_columns
from propensa.run import Run


@dataclass(frozen=True)
class Prediction:
    """Every row's probability of treatment, from a model that saw neither the row nor its cluster."""

    held_out: Floats
    fitted: Floats | None = None  # from a fit to all rows, where that may enter the final score


@dataclass(frozen=True)
class Training:
    x: Floats  # rows x terms, standardised, the rows in random order
    y: Floats  # 1 for treated, 0 for control
    fold: Ints
    clustered: bool
    run: Run
    _shared: dict[str, Floats] = field(default_factory=dict, init=False)

    @cached_property
    def folds(self) -> range:
        return range(int(self.fold.max()) + 1)

    @cached_property
    def treated_share(self) -> float:
        return float(self.y.mean())

    @cached_property
    def base_log_odds(self) -> float:
        return float(np.log(self.treated_share / (1 - self.treated_share)))

    @cached_property
    def binned(self) -> Binned:
        # Coarser bins regularise a small sample.
        return bin_columns(self.x, 32 if len(self.y) < 2000 else 64 if len(self.y) < 50_000 else 128)

    def cached(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """Work that several learners need."""
        if name not in self._shared:
            self._shared[name] = compute()
        return self._shared[name]

    def test_rows(self, fold: int) -> Ints:
        return np.flatnonzero(self.fold == fold)

    def train_rows(self, fold: int, max_rows: int | None = None) -> Ints:
        """The other folds' rows; beyond `max_rows`, the same fraction of each arm."""
        rows = np.flatnonzero(self.fold != fold)
        if max_rows is None or len(rows) <= max_rows:
            return rows
        arms = rows[self.y[rows] == 0], rows[self.y[rows] == 1]
        return np.sort(np.concatenate([arm[: -(-len(arm) * max_rows // len(rows))] for arm in arms]))

    def cross_predict(self, predict: Callable[[int], Floats]) -> Floats:
        """Each fold's predictions for its own rows, put back in row order."""
        parts = self.run.map(predict, self.folds)
        joined = np.empty((len(self.y), *parts[0].shape[1:]))
        for fold, part in enumerate(parts):
            joined[self.test_rows(fold)] = part
        return joined

    def early_stopping(self, advance: Callable[[int], Floats], stages: int, patience: int) -> Floats:
        """Train every fold's model in step, and keep the held-out log odds of the best stage.

        `advance(fold)` trains one stage further and returns the log odds of the fold's rows. One stopping
        point for all folds costs no training rows, and is too coarse a choice to overfit.
        """
        best, best_loss, waited = self.y, np.inf, 0
        for _ in range(stages):
            log_odds = self.cross_predict(advance)
            loss = np.mean(np.log1p(np.exp(-np.abs(log_odds))) + np.maximum(log_odds, 0) - self.y * log_odds)
            if not np.isfinite(loss):
                raise FloatingPointError("the loss is not finite")
            waited = 0 if loss < best_loss * (1 - 2e-4) else waited + 1  # about scikit-learn's `tol` for a network
            if loss < best_loss:
                best, best_loss = log_odds, loss
            if waited == patience:
                break
        return best
