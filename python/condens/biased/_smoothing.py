"""A population's density: its masses under Gaussian kernels, f(x) = Σ π_i K_h(x - X_i).

That is the population's mean of a kernel, so it has a mean's standard error. Divided by the
kernel's peak it lies between 0 and 1, and takes the limits of a share.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from condens._bandwidth.rules import reference_factor, standard_deviation
from condens._density.bandwidths import choose_bandwidths
from condens._density.domains import Domain
from condens._density.plain import PlainDensity
from condens._inference.limits import KINK, PEAK, UNDERSMOOTHING
from condens._input.arrays import read_positive
from condens._input.column_options import bounds_by_position, by_position
from condens._input.training import LIGHTEST, effective_size
from condens._types import Floats
from condens.biased._estimates import weighted_mean
from condens.biased._sampling import Sampling

# A chain is thinned for the search, but to no fewer rows than this.
MIN_THINNED_ROWS = 200
# No smooth density on the line calls for a wider kernel than this rule's (Terrell, 1990).
OVERSMOOTHED = 1.144
PROBES = 200  # The points at which the leak is measured.
# Over a shorter range a density would be too high for a double.
SHORTEST_RANGE = 1e-300
MAX_KERNEL_VALUES = 1 << 21  # Held at once, for the limits.


@dataclass(frozen=True, eq=False)
class Kernels:
    """A kernel on each of `points`, of shape (N, p). Queries `at` have shape (m, p)."""

    sampling: Sampling
    points: Floats
    domains: tuple[Domain, ...]
    bandwidths: Floats

    @classmethod
    def cross_validated(
        cls, sampling: Sampling, points: Floats, domains: tuple[Domain, ...], names: list[str]
    ) -> Kernels:
        """With the bandwidths of `KernelDensity`, for which the masses are the rows' weights.

        A chain's neighbouring rows would predict each other and drive the bandwidths down. So the
        search sees one row in each autocorrelation time, and its result is carried to all rows.
        """
        rows = np.flatnonzero(sampling.masses > LIGHTEST * sampling.masses.max())
        longest = max(len(rows) // MIN_THINNED_ROWS, 1)
        stride = min(math.ceil(sampling.autocorrelation_times.max()), longest)
        rows = rows[::stride]
        columns = [values[rows] for values in points.T]
        for values, name in zip(columns, names, strict=True):
            if not (len(values) and np.ptp(values) > SHORTEST_RANGE):
                raise ValueError(
                    f"Column {name!r} is constant among the points that have mass, so it has no "
                    "density. Choose another with column=, or give a bandwidth."
                )
        weights = sampling.masses[rows] / sampling.masses[rows].max()
        bandwidths = choose_bandwidths(columns, sample_weight=weights, domains=domains)
        # A heavy point in a tail is predicted only by a kernel that flattens everything else.
        factor = reference_factor(effective_size(weights, len(rows)), len(columns), OVERSMOOTHED)
        widest = [
            factor * _deviation(values, weights, domain)
            for values, domain in zip(columns, domains, strict=True)
        ]
        bandwidths = np.minimum(bandwidths, widest)
        return cls(sampling, points, domains, bandwidths * stride ** (-1 / (4 + len(columns))))

    def without_leak(self) -> Kernels:
        """Narrowed, if mass leaks from heavy points into regions that were sampled on purpose.

        Cross-validation hardly scores light points, such as those on an energy barrier. At the
        points as they were sampled, log f has a mean bias b ∝ h² and a variance v ∝ 1/hᵖ, and
        b² + v is least where 4 b² = p v.
        """
        sampled = self.points[self.sampling.masses > LIGHTEST * self.sampling.masses.max()]
        dimensions = sampled.shape[1]
        ranks = np.linspace(0, len(sampled) - 1, PROBES).astype(int)
        probes = sampled[sampled[:, 0].argsort()[ranks]]
        narrow = replace(self, bandwidths=self.bandwidths / math.sqrt(2))
        bias = 2 * np.mean(np.log(self.density(probes) / narrow.density(probes)))
        volume = np.prod(2 * math.sqrt(math.pi) * self.bandwidths)
        variance = 1 / np.median(len(sampled) * volume * self._on(sampled).pdf(probes))
        excess = max(4 * max(bias, 0) ** 2 / (dimensions * variance), 1)
        return replace(self, bandwidths=self.bandwidths * excess ** (-1 / (4 + dimensions)))

    def density(self, at: Floats) -> Floats:
        """With a small relative error however far out a query lies, as a free energy needs."""
        masses = self.sampling.masses
        densities = np.zeros(len(at))
        finite = np.isfinite(at).all(axis=1)
        if masses.any():
            densities[finite] = masses.sum() * self._population.pdf(at[finite])
        return densities

    def limits(self, at: Floats, level: float) -> Floats:
        """Of shape (m, 2). Each query costs a pass over the points."""
        is_possible = np.isfinite(at).all(axis=1)
        for values, domain in zip(at.T, self.domains, strict=True):
            is_possible &= domain.contains(domain.wrap(values))
        possible = np.flatnonzero(is_possible)
        limits = np.zeros((len(at), 2))
        batch_size = max(MAX_KERNEL_VALUES // len(self.points), 1)
        for start in range(0, len(possible), batch_size):
            batch = possible[start : start + batch_size]
            terms = np.array([self._terms(x) for x in at[batch]])
            peaks = terms.max(axis=1, keepdims=True)
            memberships = (terms[:, 1:] / peaks).T
            shares = weighted_mean(self.sampling, memberships, np.zeros(len(batch)), is_share=True)
            limits[batch] = peaks * shares.conf_int(level)
        return limits

    def unbiased_limits(self, at: Floats, level: float) -> Floats:
        """The limits of narrower kernels, each moved out by the bias that these may still have.

        As for `ConditionalKDE`, that is a multiple of the change which the narrowing made.
        """
        narrow = replace(self, bandwidths=UNDERSMOOTHING * self.bandwidths)
        estimate = self.density(at)
        change = estimate - narrow.density(at)
        allowance = np.column_stack([KINK * change.clip(min=0), PEAK * change.clip(max=0)])
        lower, upper = (narrow.limits(at, level) - allowance).clip(0).T
        return np.column_stack([np.minimum(lower, estimate), np.maximum(upper, estimate)])

    @cached_property
    def _population(self) -> PlainDensity:
        """Kept, since indexing the points costs more than most queries do."""
        return self._on(self.points, self.sampling.masses)

    def _terms(self, x: Floats) -> Floats:
        """The kernel's value at x if it stood there, and then that of each point's kernel."""
        terms = np.ones(len(self.points) + 1)
        radii = self._on(x[None]).exact_radii
        for column, (domain, width) in enumerate(zip(self.domains, self.bandwidths, strict=True)):
            centres = domain.wrap(np.append(x[column], self.points[:, column])) / width
            images = domain.images(x[[column]], radii[column]).points / width
            heights = sum(np.exp(-0.5 * np.square(centres - image)) for image in images)
            terms *= heights / (math.sqrt(math.tau) * width)
        return terms

    def _on(self, centres: Floats, masses: Floats | None = None) -> PlainDensity:
        return PlainDensity(
            list(centres.T), self.bandwidths.tolist(), sample_weight=masses, domains=self.domains
        )


def _deviation(values: Floats, weights: Floats, domain: Domain) -> float:
    """The standard deviation. On a circle it is Mardia's, which is the same wherever 0 lies."""
    if not domain.is_circular:
        return standard_deviation(values, weights)
    radians = math.tau / domain.length
    direction = np.angle(weights @ np.exp(1j * radians * values))
    # The mean of 1 - cos, in a form that keeps the digits of a narrow peak.
    variance = np.average(2 * np.sin((radians * values - direction) / 2) ** 2, weights=weights)
    return math.sqrt(-2 * math.log1p(-variance)) / radians if variance < 1 else math.inf


def read_domains(
    bounds: Any, period: Any, points: Floats, names: list[str], defaults: list[tuple[float, float]]
) -> tuple[Domain, ...]:
    """Each column's period, or else its bounds, or else its default bounds."""
    periods = _read_periods(period, names)
    pairs = bounds_by_position(bounds, list(names), periods)
    domains = []
    for position, (values, name, length) in enumerate(zip(points.T, names, periods, strict=True)):
        if length is None:
            domain = Domain(*pairs.get(position, defaults[position]))
        elif position in pairs:
            raise ValueError(f"Give column {name!r} either bounds or a period, and not both.")
        else:
            domain = Domain.circle(length)
        if not domain.contains(domain.wrap(values)).all():
            raise ValueError(
                f"Column {name!r} runs from {values.min():g} to {values.max():g}, outside the "
                f"bounds ({domain.lower:g}, {domain.upper:g})."
            )
        domains.append(domain)
    return tuple(domains)


def _read_periods(period: Any, names: list[str]) -> list[float | None]:
    if not isinstance(period, Mapping):
        if np.ndim(period):
            raise ValueError(f"period must be one number, or a dict by column; got {period!r}.")
        period = dict.fromkeys(names, period)
    periods: list[float | None] = [None] * len(names)
    for position, _, length in by_position("period", period, list(names)):
        periods[position] = None if length is None else read_positive(length, "period").item()
    return periods


def read_bandwidths(given: Any, count: int) -> Floats:
    values = read_positive(given, "bandwidth").ravel()
    if values.size not in (1, count):
        raise ValueError(
            f"bandwidth must be a positive number, or one for each of {count} columns; "
            f"got {given!r}."
        )
    return values * np.ones(count)


def cut_to(domain: Domain, lowest: float, highest: float) -> Domain:
    """Kernels are reflected where the population stops being known, or its density would sag."""
    if domain.is_circular:
        return domain
    return Domain(max(domain.lower, lowest), min(domain.upper, highest))
