"""statsmodels' settings for the choice of bandwidths."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from condens._saving.saved import Saved
from condens._types import State

# The rows that `efficient=True` searches on.
EFFICIENT_ROWS = 3000


@dataclass(eq=False)
class EstimatorSettings(Saved):
    """Settings for the choice of bandwidths.

    Parameters
    ----------
    efficient : bool
        Whether a search on many rows uses a fixed sample of them, and rescales its result.
    n_jobs : int, optional
        Limits the threads.
    randomize, n_res, n_sub, return_median, return_only_bw
        These describe statsmodels' blocks, and have no effect.
    """

    efficient: bool = False
    randomize: bool = False
    n_res: int = 25
    n_sub: int = 50
    return_median: bool = True
    return_only_bw: bool = False
    n_jobs: int | None = -1

    def _save(self) -> State:
        return asdict(self)

    def _restore(self, state: State) -> None:
        vars(self).update(state)
