"""The bandwidths of a plain density, one for each column.

"cv_ml" maximises the mean log density of rows that are left out (Duin, 1976), with the same floor
and the same treatment of ties as a conditional density has. "cv_ls" minimises ∫f² less twice their
mean density (Rudemo, 1982). Within bounds and periods too, ∫f² is the mean density at the rows
under √2 times the bandwidths. Both use Gaussian kernels, since all kernels have unit variance.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from condens._backend.leave_out import Estimates, Hidden, LeaveOut, Observations
from condens._backend.statistics import FoldedKernel, LogDensity, LogTotal, Smoothing
from condens._bandwidth.criteria import outlier_floors
from condens._bandwidth.rules import (
    FEW_OUTLIERS,
    centre_and_spread,
    reference_factor,
    silverman_factor,
)
from condens._bandwidth.sample import MAX_WIDTH, MIN_WIDTH, in_spreads
from condens._bandwidth.search import Axis, Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.subsample import rescale, subsample
from condens._bandwidth.ties import TIE, Ties, minimise_despite_ties
from condens._density.domains import Domain
from condens._input.training import effective_size
from condens._types import Floats

RULES = ("cv_ml", "cv_ls", "normal_reference", "scott", "silverman")
# A search costs the square of its rows, so beyond this many it takes a sample. Within
# bounds and periods no row can be passed over, and each costs more.
MAX_SEARCH_ROWS, MAX_FOLDED_SEARCH_ROWS = 6000, 3000
# In bandwidths. An image that is further from the domain adds under 1e-7 to a criterion.
IMAGE_RADIUS = 6.0


def choose_bandwidths(
    columns: Sequence[Floats],
    rule: str = "cv_ml",
    *,
    sample_weight: Floats | None = None,
    domains: Sequence[Domain] | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """For finite columns that vary, within their `domains`, and with positive weights."""
    domains = [Domain()] * len(columns) if domains is None else list(domains)
    columns = list(map(_from_far_side, columns, domains))
    size = effective_size(sample_weight, len(columns[0]))
    if rule in ("cv_ml", "cv_ls"):
        return _cross_validate(columns, rule, sample_weight, domains, size, n_jobs)
    factors = {
        "normal_reference": reference_factor(size, len(columns)),
        "scott": reference_factor(size, len(columns), constant=1.0),
        "silverman": silverman_factor(size, len(columns)),
    }
    spreads = [centre_and_spread(c, sample_weight, outliers=FEW_OUTLIERS)[1] for c in columns]
    return factors[rule] * np.array(spreads)


def _is_folded(domains: list[Domain]) -> bool:
    return not all(domain.is_whole_line for domain in domains)


def _from_far_side(values: Floats, domain: Domain) -> Floats:
    """Angles from the point opposite their mean, so that their spread is not cut by the origin."""
    if not domain.is_circular:
        return values
    mean = np.angle(np.exp(1j * math.tau * (values / domain.length)).sum()) / math.tau
    turned = domain.wrap(values - (mean + 0.5) * domain.length)
    # Angles that differ by less than the rounding of the period would all be equal.
    return turned if np.ptp(turned) else values


def _cross_validate(
    columns: list[Floats],
    rule: str,
    sample_weight: Floats | None,
    domains: list[Domain],
    size: float,
    n_jobs: int | None,
) -> Floats:
    max_rows = MAX_FOLDED_SEARCH_ROWS if _is_folded(domains) else MAX_SEARCH_ROWS
    drawn = subsample(columns, max_rows, sample_weight=sample_weight)
    weights = (1.0 if drawn.sample_weight is None else drawn.sample_weight) / drawn.oversampling
    standardised, in_units, spreads = [], [], []
    for column, domain in zip(columns, domains, strict=True):
        centre, spread = centre_and_spread(column[drawn.rows], weights, outliers=FEW_OUTLIERS)
        spread = spread or float(column.std())
        standardised.append(in_spreads(column[drawn.rows], centre, spread))
        lower, upper = ((bound - centre) / spread for bound in (domain.lower, domain.upper))
        in_units.append(domain._replace(lower=lower, upper=upper))
        spreads.append(spread)
    growth = size / effective_size(weights, len(weights))
    loss = _Loss(standardised, weights / weights.sum(), in_units, rule, growth, n_jobs)
    minimum = loss.search()
    warn_if_stalled(minimum, rule)

    widths = np.exp(minimum.parameters)
    no_predictors = np.empty(0), np.empty(0, dtype=bool)
    log_factor = rescale(*no_predictors, growth=growth, responses=len(columns)).log_factor
    # More rows do not fill the steps of a rounded column.
    steps = [ties.resolution() if ties.any else 0.0 for ties in loss.ties]
    least = np.minimum(widths, np.divide(steps, 2))
    return np.maximum(widths * math.exp(log_factor), least) * spreads


class _Loss:
    """A criterion as a function of the log bandwidths, for columns in units of their spreads."""

    def __init__(
        self,
        columns: list[Floats],
        shares: Floats,
        domains: list[Domain],
        rule: str,
        growth: float,
        n_jobs: int | None,
    ) -> None:
        self.ties = [Ties.find(column, spread=1.0) for column in columns]
        self._tied = [position for position, ties in enumerate(self.ties) if ties.any]
        self._shares = shares
        self._domains = domains
        self._rule = rule
        self._threads = (n_jobs, None)
        size = effective_size(shares, len(shares))
        bounds = [(domain.lower, domain.upper) for domain in domains]
        self._log_floors = np.log(outlier_floors(columns, bounds, size, growth).clip(1e-300))
        self._start = np.full(len(columns), math.log(reference_factor(size, len(columns))))
        self._is_folded = _is_folded(domains)
        # A folded kernel is a kernel on responses. Any other is the weights, and skips far rows.
        rows = Observations(
            predictors=[] if self._is_folded else columns,
            responses=columns if self._is_folded else [],
            sample_weight=shares,
            ties=[columns[position] for position in self._tied],
        )
        smoothing = Smoothing([1.0] * len(rows.predictors))
        self._rows = LeaveOut(rows, smoothing=smoothing, threads=self._threads)
        # Least squares has the size of the density, which is tiny with many columns.
        self._unit = math.sqrt(4 * math.pi) ** -len(columns)

    def search(self) -> Minimum:
        def descend(start: Floats, space: Space, hide_ties: bool) -> Minimum:
            hidden = Hidden(tie=TIE if hide_ties else 0.0)
            loss = self._likelihood if self._rule == "cv_ml" else self._squared_error
            # The loss is a mean over rows, and its curvature falls as they grow in number.
            gtol = 4e-3 / math.sqrt(len(self._shares))
            return minimise(lambda at: loss(np.exp(at), hidden), start, space, gtol=gtol)

        space = Space.of(
            Axis(math.log(MIN_WIDTH), math.log(min(MAX_WIDTH, domain.length)))
            for domain in self._domains
        )
        return minimise_despite_ties(descend, self._start, space, self._tied)

    def _likelihood(self, widths: Floats, hidden: Hidden) -> tuple[float, Floats]:
        logs, estimates = self._log_densities(widths, hidden)
        floored = np.logaddexp(logs, self._log_floors)
        loss = -float(np.sum(self._shares * floored))
        return loss, -self._gradient(estimates, self._shares * np.exp(logs - floored))

    def _squared_error(self, widths: Floats, hidden: Hidden) -> tuple[float, Floats]:
        loss, gradient = 0.0, np.zeros(len(widths))
        for factor, stretch, hide in (1, math.sqrt(2), None), (-2, 1, hidden):
            logs, estimates = self._log_densities(stretch * widths, hide)
            terms = factor / self._unit * self._shares * np.exp(logs)
            loss += float(terms.sum())
            gradient += self._gradient(estimates, terms)
        return loss, gradient

    def _log_densities(self, widths: Floats, hide: Hidden | None) -> tuple[Floats, Estimates]:
        """At each row, and the estimates that have their gradients."""
        evaluate = partial(self._rows.evaluate, hide=hide, threads=self._threads)
        if self._is_folded:
            columns = map(Domain.folded_column, self._domains, widths, IMAGE_RADIUS * widths)
            estimates = evaluate(LogDensity(FoldedKernel(list(columns))), smoothing=Smoothing([]))
            return estimates.values, estimates
        log_peak = -float(np.log(math.sqrt(math.tau) * widths).sum())
        estimates = evaluate(LogTotal(log_peak), smoothing=Smoothing(widths.tolist()))
        visible = 1.0 if hide is None else np.maximum(1 - self._shares, np.finfo(float).eps)
        return estimates.values - np.log(visible), estimates

    def _gradient(self, estimates: Estimates, factors: Floats) -> Floats:
        """Of the sum of the log densities times `factors`."""
        gradient = estimates.gradient(factors)
        return gradient.statistic if self._is_folded else gradient.log_bandwidths - factors.sum()
