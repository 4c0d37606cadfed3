"""Heston's model fitted to an option chain, by least squares on implied volatilities.

It minimises the sum of (model's volatility - quoted volatility)² in the coordinates (ln v0,
ln kappa, ln theta, ln sigma, atanh rho), within a box. The Jacobian is exact, and is summed on the
same nodes as the prices (compare Cui, del Baño Rollin and Germano, 2017).
"""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, field, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from condens._errors import ConvergenceWarning, NotIdentifiedError, warn
from condens._saving.saved import Saved
from condens._types import Booleans, Floats, State
from condens.finance._options.black import (
    VOL_POINTS,
    black_price,
    black_vega,
    implied_total_vol,
    price_ceiling,
)
from condens.finance._options.chain import OptionChain, require_chain
from condens.finance._risk_neutral.density import DensityErrors, RiskNeutralDensity
from condens.finance._risk_neutral.fourier import (
    ControlVariate,
    Exponent,
    HestonLaw,
    Parameters,
    Phases,
    cut_off,
    frequencies,
    midpoints,
    table_shape,
    tails,
)
from condens.finance._risk_neutral.heston import Heston
from condens.finance._risk_neutral.smile_plot import plot_smiles
from condens.finance._units import DAYS_PER_YEAR, read_days

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VOL_TOL = 3e-6  # The quadrature's error, in the volatility of the least informative quote.
RELATIVE_GAIN = 1e-4  # Steps converge fast, so far less than this is left to gain.
NODES_SERVE_WITHIN = 0.3
MAX_NODES = 2**14  # Only degenerate models ask for more, and a search only passes through them.
MAX_STEPS = 300
MANY_QUOTES = 2000


def _coordinates(v0: float, kappa: float, theta: float, sigma: float, rho: float) -> Floats:
    with np.errstate(divide="ignore"):  # A start on the edge is then moved into the box.
        return np.append(np.log([v0, kappa, theta, sigma]), np.arctanh(rho))


def _parameters(x: Floats) -> Parameters:
    v0, kappa, theta, sigma = np.exp(x[:4]).tolist()
    return Parameters(v0, kappa, theta, sigma, rho=math.tanh(x[4]))


LOWER = _coordinates(1e-4, 0.01, 1e-4, 0.01, -0.999)
UPPER = _coordinates(4, 50, 4, 10, 0.999)


class _Point(NamedTuple):
    x: Floats
    errors: Floats
    jacobian: Floats
    total_vol: Floats
    compact: Floats
    """The Jacobian's five columns and the errors, or six rows that have the same products."""

    @property
    def loss(self) -> float:
        return float(self.errors @ self.errors)


class _Objective:
    """The errors in volatility points of all quotes at once, on nodes chosen for one model."""

    def __init__(self, chain: OptionChain) -> None:
        self.expiries = expiries = chain.expiries
        self.maturities = np.array([expiry.maturity for expiry in expiries])
        self.log_strikes = [expiry.log_strike for expiry in expiries]
        self.k = np.concatenate(self.log_strikes)
        self.quote_counts = [len(k) for k in self.log_strikes]
        self.maturity = self.maturities.repeat(self.quote_counts)
        self.total_vol = np.concatenate([expiry.total_vol for expiry in expiries])
        self.points = VOL_POINTS / np.sqrt(self.maturity)
        self.floor = 1e-3 * black_price(self.k, self.total_vol)
        self.ceiling = (1 - 1e-9) * price_ceiling(self.k)
        self.damping = np.exp(self.k / 2)
        vega = black_vega(self.k, self.total_vol) * np.sqrt(self.maturity)
        firsts = np.searchsorted(self.maturity, self.maturities)
        self.tol = VOL_TOL * np.minimum.reduceat(vega, firsts)[:, None]
        self.centre = np.full(5, np.inf)
        self.lowest, self.highest = np.array([k[[0, -1]] for k in self.log_strikes]).T

    def _choose_nodes(self, x: Floats) -> None:
        self.centre = x
        model = _parameters(x)
        low, high = tails(model, self.maturities, self.tol)
        period = np.maximum(high - self.lowest, self.highest - low)
        steps, counts = midpoints(period, cut_off(model, self.maturities, self.tol, density=False))
        counts = np.minimum(counts, MAX_NODES)
        shapes = list(map(table_shape, counts.tolist(), self.quote_counts))
        sizes = [rows * columns for rows, columns in shapes]
        self.phases = list(map(Phases, self.log_strikes, steps.tolist(), shapes))
        self.slices = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        u = np.concatenate(list(map(frequencies, steps.tolist(), shapes)))
        self.z = u - 0.5j
        self.node_maturity = self.maturities.repeat(sizes)
        # Any variance serves for the control variate, so it stays fixed with the nodes.
        variances = model.mean_variance(self.maturities)
        self.control = ControlVariate(u, variances.repeat(sizes))
        self.black_price = black_price(self.k, np.sqrt(variances).repeat(self.quote_counts))

    def evaluate(self, x: Floats, guess: Floats) -> _Point:
        if np.abs(x - self.centre).max() > NODES_SERVE_WITHIN:
            self._choose_nodes(x)
        exponent = Exponent(_parameters(x), self.z, self.node_maturity)
        transform = np.exp(exponent.value)
        slopes = exponent.gradient() * (self.control.factor * transform)
        terms = np.vstack([self.control.terms(transform), slopes])
        blocks = zip(self.phases, self.slices, strict=True)
        sums = self.damping * np.concatenate([each.sum(terms[:, at]) for each, at in blocks], 1)
        price = self.black_price + sums[0]
        # Far below the quote the price may be rounding noise, so the error goes on linearly.
        invertible = price.clip(self.floor, self.ceiling)
        total_vol = implied_total_vol(self.k, invertible, guess)
        vega = black_vega(self.k, total_vol)
        errors = self.points * (total_vol - self.total_vol + (price - invertible) / vega)
        columns = np.vstack([sums[1:] * (self.points / vega), errors])
        return _Point(x, errors, columns[:5], total_vol, _compact(columns))


def _compact(columns: Floats) -> Floats:
    """A step depends only on the columns' products, so SciPy need not factor every quote's row."""
    if columns.shape[1] <= MANY_QUOTES:
        return columns.T
    sizes, axes = np.linalg.eigh(columns @ columns.T)
    return (axes * np.sqrt(sizes.clip(0))).T


def _minimise(objective: _Objective, start: Floats, free: Booleans) -> _Point:
    latest = objective.evaluate(start, objective.total_vol)

    def point_at(values: Floats) -> _Point:
        """The errors and the Jacobian come from one sum, though SciPy asks for them apart."""
        nonlocal latest
        if values.tolist() != latest.x[free].tolist():
            x = start.copy()
            x[free] = values
            latest = objective.evaluate(x, latest.total_vol)
        return latest

    result = least_squares(
        lambda values: point_at(values).compact[:, 5],
        start[free],
        jac=lambda values: point_at(values).compact[:, :5][:, free],
        bounds=(LOWER[free], UPPER[free]),
        method="dogbox",
        ftol=RELATIVE_GAIN,
        max_nfev=MAX_STEPS,
    )
    if not result.success:
        warn(f"The Heston fit was still improving after {MAX_STEPS} steps", ConvergenceWarning)
    return point_at(result.x)


@dataclass(frozen=True, eq=False)
class HestonFit(Saved):
    """A calibrated Heston model.

    Attributes
    ----------
    model : Heston
    rmse : float
        The root mean square error, in volatility points.
    errors : ndarray
        Model minus market in volatility points, for each row of ``chain.to_frame()``.
    chain : OptionChain
    """

    model: Heston
    rmse: float
    errors: Floats = field(repr=False)
    chain: OptionChain = field(repr=False)
    # The error in the search's coordinates is this matrix times standard normals.
    _coordinate_errors: Floats = field(repr=False)

    def density(self, days: float) -> RiskNeutralDensity:
        """The risk-neutral density of the gross return over `days` calendar days.

        Between expiries, the forward and the range of quoted strikes are interpolated.
        Outside them the model extrapolates, with a warning.
        """
        chain = self.chain
        days = read_days(days)
        if expiry := chain._expiry_near(days):
            days = expiry.days
        if not chain.days[0] <= days <= chain.days[-1]:
            warn(f"No quotes pin down {days} days: the expiries are at {list(chain.days)} days")

        def between(values: list[float], power: float) -> float:
            """Interpolate a quantity that grows as days**power."""
            rates = np.array(values) / np.array(chain.days) ** power
            return float(np.interp(days, chain.days, rates) * days**power)

        carry = between([np.log(expiry.forward / chain.spot) for expiry in chain.expiries], 1)
        low, high = (between([e.log_strike[end] for e in chain.expiries], 0.5) for end in (0, -1))
        q = self.model.density(days, chain.spot * np.exp(carry), chain.spot)
        return replace(
            q,
            date=chain.date,
            quoted=(float(np.exp(carry + low)), float(np.exp(carry + high))),
            expiry=expiry,
            errors=self._density_errors(q),
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the fitted smile of each expiry through its quotes, and return the axes."""
        return plot_smiles([self.density(days) for days in self.chain.days], ax)

    def _density_errors(self, q: RiskNeutralDensity) -> DensityErrors:
        assert isinstance(q.law, HestonLaw)
        x = DensityErrors.grid(*np.log(q.ppf(DensityErrors.LEVELS)) - q.shift)
        slopes = q.law.pdf_slopes(self.model._parameters, q.days / DAYS_PER_YEAR, x)
        return DensityErrors(x, slopes @ self._coordinate_errors)

    def _save(self) -> State:
        return {
            "model": self.model,
            "rmse": self.rmse,
            "errors": self.errors,
            "chain": self.chain,
            "coordinate_errors": self._coordinate_errors,
        }

    def _restore(self, state: State) -> None:
        HestonFit.__init__(
            self,
            model=state["model"],
            rmse=state["rmse"],
            errors=state["errors"],
            chain=state["chain"],
            _coordinate_errors=state["coordinate_errors"],
        )


def _coordinate_errors(point: _Point, free: Booleans) -> Floats:
    """A square root of the covariance of least squares, with no coordinate off by more than 1."""
    variance = point.loss / max(len(point.errors) - free.sum(), 1) + 1e-12
    jacobian = point.jacobian * free[:, None]
    curvatures, axes = np.linalg.eigh(jacobian @ jacobian.T)
    return free[:, None] * axes / np.sqrt(np.maximum(curvatures / variance, 1))


def calibrate_heston(chain: OptionChain, start: Heston | None = None) -> HestonFit:
    """Fit Heston's model to all expiries of a chain, by least squares on implied volatilities.

    One expiry cannot identify five parameters, so `kappa` and `theta` then stay at the start.

    Parameters
    ----------
    chain : OptionChain
    start : Heston, optional
        By default, taken from the at-the-money volatilities of the first and last expiry.
        If the search ends with a flat smile or `rho` near ±1, other starts are tried too.

    Returns
    -------
    HestonFit

    Warns
    -----
    UserWarning
        If a parameter ends at its bound, or the error is over 1 volatility point.
    """
    require_chain(chain)
    free = np.array([True, len(chain.days) > 1, len(chain.days) > 1, True, True])
    if len(chain) < free.sum():
        raise NotIdentifiedError(f"{len(chain)} quotes cannot identify {free.sum()} parameters")
    if not (start is None or isinstance(start, Heston)):
        raise ValueError(f"start must be a Heston model; got {start!r}")
    first, last = chain.expiries[0].atm_vol, chain.expiries[-1].atm_vol
    starts = [_coordinates(first**2, 2, last**2, 4 * first, rho) for rho in (-0.6, 0.6)]
    if start is not None:
        starts.insert(0, _coordinates(*astuple(start)))

    objective = _Objective(chain)
    found = []
    for x in starts:
        found.append(_minimise(objective, np.where(free, x, starts[0]).clip(LOWER, UPPER), free))
        point = min(found, key=lambda point: point.loss)
        # A start with the wrong skew can end by flattening the smile, which is no optimum.
        if _parameters(point.x).sigma > 0.05 and abs(_parameters(point.x).rho) < 0.99:
            break
    model = _parameters(point.x)
    rmse = float(np.sqrt(point.loss / len(chain)))
    doubts = [
        f"{Parameters._fields[i]} ended at its bound, {model[i]:.3g}"
        for i in np.flatnonzero(free & ((point.x <= LOWER) | (point.x >= UPPER)))
    ]
    if rmse > 1:
        doubts.append(f"the error is {rmse:.2f} volatility points")
    if doubts:
        warn(f"In the Heston fit {' and '.join(doubts)}. Compare it with mixture_density.")
    return HestonFit(Heston(*model), rmse, point.errors, chain, _coordinate_errors(point, free))
