"""The rows that an outcome is learned from, and the rows that they stand for."""

from dataclasses import dataclass, replace

import numpy as np

from propensa.arrays import Bools, Floats, Ints
from propensa.methods.weighting import target_rows
from propensa.sample.prepare import covariate_matrix
from propensa.sample.roles import OutcomeColumn, Roles
from propensa.studies.missing.bounds import Bounds, lee_bounds
from propensa.studies.missing.retention import FEWEST_LOST, SMALLEST_CHANCE, chance_of_staying, unrepresented


@dataclass(frozen=True)
class Selection:
    """Each mask is over the roles' rows, and lies within the one before."""

    everyone: Bools  # whom the estimate describes
    complete: Bools  # those who have the required covariates
    used: Bools  # and the outcome
    required: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, roles: Roles, column: OutcomeColumn, required: tuple[str, ...] = (), dropped: bool = False
    ) -> "Selection":
        """If `dropped`, nobody stands for the rows without a required covariate."""
        complete = roles.eligible() & ~roles.lacks(required)
        return cls(complete if dropped else roles.eligible(), complete, complete & ~np.isnan(column.y), required)

    @property
    def index(self) -> Ints:
        return np.flatnonzero(self.used)

    def within(self, rows: Bools) -> "Selection":
        return replace(self, everyone=self.everyone & rows, complete=self.complete & rows, used=self.used & rows)

    def stand_in_weights(self, roles: Roles, estimand: str) -> tuple[Floats | None, float]:
        """Each row's inverse chance of being used, if that varies; and the share of the target that nobody is like."""
        chance, target = np.ones(len(self.used)), target_rows(roles.treated, estimand)
        for before, after, unknown in ((self.everyone, self.complete, self.required), (self.complete, self.used, ())):
            if np.count_nonzero(before & ~after & target) >= FEWEST_LOST:
                x, _ = covariate_matrix(roles, np.flatnonzero(before), without=unknown)
                chance[before] *= chance_of_staying(x, after[before], target[before])
        share = unrepresented(chance, self.everyone & target)
        return (1 / np.maximum(chance, SMALLEST_CHANCE) if np.ptp(chance[self.used]) else None), share

    def bounds(self, roles: Roles, column: OutcomeColumn, estimand: str) -> Bounds | None:
        index = np.flatnonzero(self.complete)
        if len(index) - self.used.sum() < FEWEST_LOST:
            return None
        treated = roles.treated[index]
        return lee_bounds(covariate_matrix(roles, index)[0], treated, column.y[index], target_rows(treated, estimand))
