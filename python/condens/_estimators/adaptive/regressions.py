"""Every kind of regression, by its name in a saved state."""

from __future__ import annotations

from collections.abc import Sequence

from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.boosting import Boosted
from condens._estimators.adaptive.directions import Directions
from condens._estimators.adaptive.features import Regression
from condens._estimators.adaptive.least_squares import LeastSquares
from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.local import Local
from condens._types import State

_KINDS: dict[str, type[Regression]] = {
    kind.kind: kind for kind in (Additive, Boosted, Directions, LeastSquares, Linear, Local)
}


def save_regressions(regressions: Sequence[Regression]) -> list[tuple[str, State]]:
    return [(regression.kind, regression.save()) for regression in regressions]


def restore_regressions(states: Sequence[tuple[str, State]]) -> list[Regression]:
    return [_KINDS[kind].restore(state) for kind, state in states]
