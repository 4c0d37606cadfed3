"""Where y can lie: on the whole numbers or not, within which limits, and at which point masses.

The law of y is a mixture of the point masses, *the rest* and a faint tail. An estimator supplies
the rest, and the probability of each mass. Invariant: only `bounds` make a value impossible, since
the tail passes every limit that was inferred from the rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from condens._backend.laws import Cells, Law, Mixture, PerRow, PointMass
from condens._bandwidth.rules import standard_deviation
from condens._distributions.step import ONE, Step
from condens._input.scalars import check_choice
from condens._input.training import Training
from condens._response.caps import Cap
from condens._response.masses import find_masses, starts_at_common_zero, with_caps
from condens._response.tail import Tail
from condens._response.whole_numbers import (
    MAX_WHOLE,
    find_step,
    frequencies,
    is_whole,
    looks_discrete,
)
from condens._saving.saved import with_parts
from condens._types import Floats, Integers, State

RESPONSES = ("auto", "continuous", "discrete")
# The last whole number is a limit if the next would have had this many rows, as at a rating of 5.
MIN_MISSING_ROWS = 10
# Shares, mean ratings and percentages end at these.
PERCENT = 100
SCALE_TOPS = (1, 5, 10, PERCENT)
# Rows are near a top if they are within this share of it, and these many deviations of y. A wider
# band would hold the bulk of a narrow y, such as summer temperatures, and hide how it tapers.
TOP_BAND, TOP_BAND_DEVIATIONS = 0.05, 0.5
# Shares need not reach 1, if they come within this part of a band.
SHORT_OF_ONE = 0.2
# With less weight near a top, little passes it, and reflections would not repay their cost.
MIN_TOP_SHARE = 0.02
MIN_PROBABILITY = 1e-9


@dataclass(frozen=True, kw_only=True)
class Support:
    bounds: tuple[float, float]
    """Nothing lies beyond these."""
    limits: tuple[float, float]
    """The bounds, or narrower ones that the rows suggest. The rest stays within them."""
    is_whole: bool = False
    """Whether y is taken as continuous, though every training row's was a whole number."""
    is_discrete: bool = False
    step: Step = ONE
    """Of a discrete y. The bounds, the limits and the law count these steps."""
    point_masses: Floats = field(default_factory=lambda: np.empty(0))
    caps: list[Cap] = field(default_factory=list)

    @classmethod
    def decide(
        cls, training: Training, response: str, *, y_bounds: Any, point_masses: Floats | None = None
    ) -> Self:
        """`y_bounds` is the option as it was given. Point masses are found unless given."""
        check_choice("response", response, RESPONSES)
        step = None if response == "continuous" else find_step(training)
        if step and (response == "discrete" or looks_discrete(training, step)):
            return cls._discrete(training, step, y_bounds=y_bounds)
        if response == "discrete":
            y = training.y
            odd = y[(y != np.round(y)) | (np.abs(y) > MAX_WHOLE)][0]
            raise ValueError(
                f"a discrete response must hold whole numbers up to {MAX_WHOLE:g}, or move in "
                f"steps such as halves, but y has {odd}: rescale or round y, or pass "
                "response='continuous'"
            )
        has_common_zero = starts_at_common_zero(training)
        if point_masses is None:
            masses = find_masses(training, need_not_stand_out=response == "auto")
        else:
            masses = with_caps(training, point_masses)
        lower, upper = training.y_bounds
        least, greatest = float(training.y.min()), float(training.y.max())
        if least in masses.values:
            lower = least
        elif _stays_positive(least, y_bounds) and not has_common_zero:
            # Reflecting the kernels of many rows at the limit itself would raise the mean.
            lower = 0.0
        top = greatest if greatest in masses.values else _top_of_scale(training, y_bounds)
        return cls(
            bounds=training.y_bounds,
            limits=(lower, min(top, upper)),
            is_whole=is_whole(training.y),
            point_masses=masses.values,
            caps=masses.caps,
        )

    @classmethod
    def _discrete(cls, training: Training, step: Step, *, y_bounds: Any) -> Self:
        counts = replace(training, y=step.counts(training.y))
        given = (0.0, 1.0) if training.y_type == "boolean" else training.y_bounds
        lower, upper = step.counts(np.array(given))
        lower, upper = bounds = float(np.ceil(lower)), float(np.floor(upper))
        least, greatest = float(counts.y.min()), float(counts.y.max())
        if _ends_abruptly(counts, least, inwards=1):
            lower = least
        elif _stays_positive(least, y_bounds):
            lower = max(lower, 0.0)
        is_top = _top_of_scale(training, y_bounds) == step.value(greatest) == PERCENT
        if is_top or _ends_abruptly(counts, greatest, inwards=-1):
            upper = greatest
        return cls(bounds=bounds, limits=(lower, upper), is_discrete=True, step=step)

    @classmethod
    def as_given(cls, training: Training) -> Self:
        """A continuous y, of which nothing is inferred."""
        bounds = training.y_bounds
        return cls(bounds=bounds, limits=bounds, is_whole=is_whole(training.y))

    @property
    def response(self) -> str:
        return "discrete" if self.is_discrete else "continuous"

    @property
    def smooths_whole_numbers(self) -> bool:
        """Whether `pmf` would be 0 at values that a user expects to have a probability."""
        return self.is_whole and not len(self.point_masses)

    def attributes(self) -> dict[str, Any]:
        return {"response_": self.response, "point_masses_": self.point_masses.copy()}

    def labels(self, y: Floats) -> Integers:
        """The number of the mass that each y is at. The rest have the next number."""
        labels = np.full(len(y), len(self.point_masses))
        for label, value in enumerate(self.point_masses):
            labels[y == value] = label
        return labels

    def limits_at(self, coded: Floats) -> tuple[PerRow, PerRow]:
        """The limits at coded rows, with the caps that apply there."""
        lower: PerRow = self.limits[0]
        upper: PerRow = self.limits[1]
        for cap in self.caps:
            applies = cap.applies(coded) & (lower < cap.value) & (cap.value < upper)
            if cap.is_upper:
                upper = np.where(applies, cap.value, upper)
            else:
                lower = np.where(applies, cap.value, lower)
        return lower, upper

    def law(
        self, rest: Law, *, coded: Floats, masses: dict[float, Floats], tail: Tail | None
    ) -> Law:
        """The whole law at coded rows. `masses` has the probability of each value set aside."""
        laws: list[Law] = [rest]
        shares: list[PerRow] = [1.0]
        if masses:
            lower, upper = self.limits_at(coded)
            shares = [np.maximum(1 - sum(masses.values()), MIN_PROBABILITY)]
            for value, probability in masses.items():
                is_within = (lower <= value) & (value <= upper)
                laws.append(Cells(PointMass(value)) if self.is_discrete else PointMass(value))
                shares.append(np.maximum(is_within * probability, MIN_PROBABILITY))
        if tail is not None:
            laws.append(self._tail_law(tail))
            shares.append(tail.share)
        return Mixture(laws, shares) if len(laws) > 1 else rest

    def _tail_law(self, tail: Tail) -> Law:
        if self.is_discrete:
            return Cells(tail.law(cell_edges(self.bounds)))
        return tail.law(self.bounds)

    def save(self) -> State:
        return {
            "bounds": self.bounds,
            "limits": self.limits,
            "is_whole": self.is_whole,
            "is_discrete": self.is_discrete,
            "step": tuple(self.step),
            "point_masses": self.point_masses,
            "caps": [cap.save() for cap in self.caps],
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        caps = [Cap.restore(cap) for cap in state["caps"]]
        return cls(**with_parts(state, step=Step(*state["step"]), caps=caps))


def cell_edges(limits: tuple[float, float]) -> tuple[float, float]:
    """The interval that rounds to the whole numbers within `limits`."""
    return limits[0] - 0.5, limits[1] + 0.5


def _stays_positive(least: float, y_bounds: Any) -> bool:
    """Whether y was never negative, and the user has not said how low it may go."""
    return least >= 0 and (y_bounds is None or y_bounds[0] is None)


def _top_of_scale(training: Training, y_bounds: Any) -> float:
    """The limit that the rows crowd against, if y looks like a share, a score or a percentage."""
    y = training.y
    if y.min() < 0 or (y_bounds is not None and y_bounds[1] is not None):
        return math.inf
    greatest = float(y.max())
    top = max(greatest, 1.0)
    if top not in SCALE_TOPS:
        return math.inf
    band = min(TOP_BAND * top, TOP_BAND_DEVIATIONS * standard_deviation(y, training.sample_weight))
    is_reached = np.count_nonzero(y == top) >= 2
    is_approached = top == 1 and 1 - greatest < SHORT_OF_ONE * band
    if not band or not (is_reached or is_approached):
        return math.inf
    # Each band must hold equally many values of a rounded y.
    gap = top - y[y < top].max(initial=0)
    band = gap * max(1, math.floor(band / gap + 1e-9))
    is_crowded = np.average(y > top - band, weights=training.sample_weight) >= MIN_TOP_SHARE
    return top if is_crowded and _ends_abruptly(training, top, inwards=-band) else math.inf


def _ends_abruptly(training: Training, end: float, *, inwards: float) -> bool:
    """Whether many rows would lie past `end`, if frequencies kept falling at their last rate.

    Rows are counted in bands, whose width and direction are those of `inwards`.
    """
    bands = np.floor((training.y - end) / inwards + 1e-9)
    last, before = np.array([bands == 0, bands == 1]) @ frequencies(training)
    # Of a yes or no, the second value is no tail of the first.
    is_binary = ((training.y == end) | (training.y == end + inwards)).all()
    rate = min(last / before, 1.0) if before and not is_binary else 1.0
    return bool(last * rate >= MIN_MISSING_ROWS)
