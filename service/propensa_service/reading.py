"""Reading a stored result: masked for whoever must not see small cells, and walked flat."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from anyio import to_thread

from propensa.privacy import mask_result
from propensa.result import Estimate, OutcomeResult, Result, SubgroupLevel
from propensa.spec.methods import Method
from propensa_service.runtime import Runtime
from propensa_store import analyses


def result_for(runtime: Runtime, viewer: bool, analysis_id: str) -> Result:
    result = Result.model_validate_json(analyses.result_document(runtime.database, analysis_id))
    return mask_result(result, runtime.settings.min_cell) if viewer else result


async def derived(runtime: Runtime, viewer: bool, analysis_id: str, render: Callable[[Result], bytes]) -> bytes:
    """What `render` makes of the result as this caller may see it. A result never changes, so it is made once."""

    def work() -> bytes:
        return render(result_for(runtime, viewer, analysis_id))

    return await runtime.cache.get(
        analysis_id, (render, viewer), lambda: to_thread.run_sync(work, limiter=runtime.children.threads)
    )


@dataclass(frozen=True)
class Placed:
    """One method on one outcome, in the whole sample or in a subgroup's level."""

    outcome: OutcomeResult
    subgroup: str | None
    level: SubgroupLevel | None
    method: Method
    estimate: Estimate | None  # None where the outcome or the level as a whole has no answer
    headline: bool

    @property
    def place(self) -> dict[str, str | None]:
        return {
            "outcome": self.outcome.column,
            "role": self.outcome.role,
            "event": self.outcome.event,
            "subgroup": self.subgroup,
            "subgroup_level": self.level.level if self.level else None,
            "name": self.method.name,
            "method": self.method.type,
        }


def placed_estimates(result: Result) -> Iterator[Placed]:
    methods = result.provenance.spec.planned_methods()
    for outcome in result.outcomes:
        levels = [(subgroup.column, level) for subgroup in outcome.splits for level in subgroup.levels]
        for subgroup, level in [(None, None), *levels]:
            estimates = {estimate.name: estimate for estimate in (level or outcome).estimates}
            for method in methods:
                headline = level is None and method is methods[0] and outcome.role == "outcome"
                yield Placed(outcome, subgroup, level, method, estimates.get(method.name or ""), headline)
