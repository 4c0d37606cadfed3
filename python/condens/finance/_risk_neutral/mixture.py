"""A risk-neutral density with no model behind it: a smooth mixture of narrow lognormals.

The components lie on an even grid of log means m. Their weights w >= 0 minimise

    mean((error in volatility / the quote's uncertainty)²) + penalty² |second differences of w|²,

subject to sum(w) = 1 and sum(w exp(m)) = 1. So the law has its mean at the forward, and is free of
arbitrage. The quotes choose the penalty, by Morozov's discrepancy principle: it is the largest
whose error is within the noise of the least. The weights are then held to a single mode, unless the
quotes object. See Jackwerth and Rubinstein (1996) for the penalty, and Bondarenko (2003) for the
mixture.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.special import ndtr

from condens._errors import NotIdentifiedError, warn
from condens._runtime.blas import serial_blas
from condens._types import Floats
from condens.finance._options.black import VOL_POINTS, black_price, black_vega
from condens.finance._options.chain import OptionChain, require_chain
from condens.finance._options.expiry import Expiry, smile_noise
from condens.finance._returns import NormalMixture, normal_table
from condens.finance._risk_neutral.density import DensityErrors, RiskNeutralDensity, implied_vol
from condens.finance._units import DAYS_PER_YEAR, read_days

MIN_QUOTES = 5
MIN_COVERAGE = 0.4  # The share of the law between the lowest and the highest strike.
MAX_COMPONENTS = 1000
WIDTH = 0.15  # Of a component, in at-the-money total volatilities. Wider ones blunt a sharp peak.
CONSTRAINT_WEIGHT = 1e5
PENALTIES = np.geomspace(0.1, 1e4, 31)

# A quote is uncertain by its half-spread, and at least by this volatility and this price.
MIN_VOL_ERROR = 0.0005
MIN_PRICE_ERROR = 1e-5

MID_ERROR = 0.3  # How far a mid is taken to be from the true price, in half-spreads.

# The rest were tuned on simulated and real smiles. Errors are in the quotes' uncertainties.
ERROR_FACTOR = 1.1  # The fit's error may be this many times the least,
SPARE_DEGREES = 10  # and greater by the noise in this many degrees of freedom.
NEGLIGIBLE_ERROR = 0.03
MAJOR_MODE = 0.05  # A share of the highest peak. Lesser modes are ripples in the tails.
ONE_MODE_FACTOR = 1.5  # Removing a mode may multiply the error by this,
ONE_MODE_ERROR = 0.4  # or raise it to this for a major mode,
TAIL_ERROR = 1.0  # or to this for a ripple.


def mixture_density(chain: OptionChain, days: float) -> RiskNeutralDensity:
    """The risk-neutral density at one horizon, fitted without a model of the underlying.

    It is a mixture of narrow lognormals, so it is free of arbitrage, with mass 1 and its mean at
    the forward. It is as smooth as the quotes allow, and has a second mode only if no density
    with one mode fits them.

    Parameters
    ----------
    chain : OptionChain
    days : int, float or timedelta
        The horizon in calendar days, from the first expiry to the last. Within half a day of an
        expiry it is that expiry. Between two, their smiles' total variances are interpolated.

    Returns
    -------
    RiskNeutralDensity
        Its `rmse` is the error of the fitted smile, in volatility points.

    Raises
    ------
    NotIdentifiedError
        If there are under 5 quotes, or the strikes cover under 40% of the law.

    Examples
    --------
    >>> from condens import finance
    >>> chain = finance.OptionChain.from_frame(finance.simulate_market(days=30).quotes)
    >>> q = mixture_density(chain, 30)
    >>> bool(abs(q.mean() - q.forward / q.spot) < 1e-9)
    True
    """
    days = read_days(days)
    quoted = require_chain(chain)._expiry_near(days)
    expiry = quoted or _between_expiries(chain, days)
    law, errors = _fit(expiry)
    q = RiskNeutralDensity(
        law=law,
        shift=float(np.log(expiry.forward / chain.spot)),
        method="mixture",
        days=expiry.days,
        date=chain.date,
        spot=chain.spot,
        quoted=(float(expiry.strike[0] / chain.spot), float(expiry.strike[-1] / chain.spot)),
        expiry=quoted,
        errors=errors,
    )
    misses = np.abs(np.nan_to_num(q.implied_vol(expiry.strike)) - expiry.implied_vol)
    beyond_spread = VOL_POINTS * np.sqrt(np.mean(np.maximum(misses - expiry.vol_error, 0) ** 2))
    if beyond_spread > 1:
        warn(
            f"The mixture misses the quotes by {beyond_spread:.2f} volatility points; "
            "some may be stale."
        )
    return q


def _shortcoming(expiry: Expiry) -> str | None:
    """Why the quotes cannot fix a density, if they cannot."""
    if len(expiry.strike) < MIN_QUOTES:
        return f"has {len(expiry.strike)} usable quotes, and a mixture needs {MIN_QUOTES}"
    k, total_vol = expiry.log_strike[[0, -1]], expiry.total_vol[[0, -1]]
    below, above = ndtr(k / total_vol + total_vol / 2)
    if above - below < MIN_COVERAGE:
        return (
            f"has usable strikes from {expiry.strike[0]:g} to {expiry.strike[-1]:g}, which cover "
            f"about {max(above - below, 0):.0%} of the law, and a mixture needs {MIN_COVERAGE:.0%}"
        )
    return None


def _between_expiries(chain: OptionChain, days: float) -> Expiry:
    """The smile at `days`: linear in total variance, at equal numbers of standard deviations."""
    usable = [expiry for expiry in chain.expiries if _shortcoming(expiry) is None]
    place = bisect_left([expiry.days for expiry in usable], days)
    if not 0 < place < len(usable):
        raise ValueError(
            f"No expiry is {days} days away, and that is not between two with enough quotes: they "
            f"are at {[expiry.days for expiry in usable]} days. calibrate_heston can extrapolate."
        )
    ends = usable[place - 1 : place + 1]
    later = (days - ends[0].days) / (ends[1].days - ends[0].days)
    shares = np.array([1 - later, later])
    units = np.array([end.atm_vol * np.sqrt(end.maturity) for end in ends])
    quoted = [end.log_strike / unit for end, unit in zip(ends, units, strict=True)]
    count = max(len(each) for each in quoted)
    z = np.linspace(max(each[0] for each in quoted), min(each[-1] for each in quoted), count)

    variances, errors = [], []
    for end, unit, end_z in zip(ends, units, quoted, strict=True):
        total_vol = implied_vol(z * unit, _fit(end)[0].price(z * unit), maturity=1.0)
        variances.append(total_vol**2)
        errors.append(np.interp(z, end_z, end.vol_error))
    vol = np.sqrt(shares @ variances * DAYS_PER_YEAR / days)
    forward = float(np.exp(shares @ np.log([end.forward for end in ends])))
    known = np.isfinite(vol)
    return Expiry(
        days=days,
        forward=forward,
        discount=float(np.exp(shares @ np.log([end.discount for end in ends]))),
        forward_from=ends[0].forward_from,
        exercise="european",
        strike=forward * np.exp(z[known] * np.sqrt(shares @ units**2)),
        implied_vol=vol[known],
        vol_error=(shares @ errors)[known],
    )


class _Solution(NamedTuple):
    weights: Floats
    error: float


class _Problem:
    """The least-squares problem of one expiry."""

    def __init__(self, expiry: Expiry) -> None:
        k = expiry.log_strike
        unit = expiry.atm_vol * np.sqrt(expiry.maturity)
        self.scale = WIDTH * unit
        # Deep puts may price a crash far below the lowest strike.
        first = np.floor((min(k[0], -3 * unit) - np.clip(3, 3 * unit, 10 * unit)) / self.scale)
        last = np.ceil((max(k[-1], 2 * unit) + 2 * unit) / self.scale)
        if last - first > MAX_COMPONENTS:
            raise ValueError(
                f"The strikes at {expiry.days} days span {(k[-1] - k[0]) / unit:.0f} standard "
                f"deviations of an at-the-money volatility of {expiry.atm_vol:.2%}. Check them."
            )
        self.log_means = np.arange(first, last + 1) * self.scale

        # Price errors over vega are errors in volatility, to first order.
        vega = black_vega(k, expiry.total_vol) * np.sqrt(expiry.maturity)
        rounding = np.minimum(MIN_PRICE_ERROR / vega, 0.01)
        uncertainty = np.sqrt(expiry.vol_error**2 + MIN_VOL_ERROR**2 + rounding**2)
        from_spreads = MID_ERROR * np.sqrt(np.mean((expiry.vol_error / uncertainty) ** 2))
        self.noise = max(from_spreads, smile_noise(k, expiry.implied_vol, uncertainty))
        payoffs = black_price(k[:, None], self.scale, self.log_means)
        misses = payoffs - black_price(k, expiry.total_vol)[:, None]
        self.errors = misses / (vega * uncertainty * np.sqrt(len(k)))[:, None]

        # The tails are thin, so their second differences count for more.
        curvature = np.diff(np.eye(len(self.log_means)), 2, axis=0)
        self.roughness = (1 + (self.log_means[1:-1, None] / unit) ** 2) * curvature
        moments = np.array([np.ones_like(self.log_means), np.exp(self.log_means)])
        self.constraints = CONSTRAINT_WEIGHT * moments

    def design(self, penalty: float) -> Floats:
        return np.vstack([self.errors, penalty * self.roughness, self.constraints])

    def solve(self, penalty: float, peaks: tuple[int, int] | None = None) -> _Solution:
        """The best weights. With `peaks`, the density rises to one and falls from the other."""
        basis = np.eye(len(self.log_means))
        if peaks is not None:
            # Such a density is a sum of flat blocks in R, each reaching from a tail to its peak.
            row, column = np.indices(basis.shape)
            rising = (column <= row) & (row <= peaks[0])
            falling = (peaks[1] <= row) & (row <= column)
            basis = np.maximum(basis, rising | falling) * np.exp(self.log_means)[:, None]
        design = self.design(penalty) @ basis
        target = np.append(np.zeros(len(design) - 2), [CONSTRAINT_WEIGHT] * 2)
        weights = basis @ _non_negative_fit(design, target)
        return _Solution(weights, float(np.linalg.norm(self.errors @ weights)))

    def without_needless_modes(self, penalty: float, free: _Solution) -> _Solution:
        """The solution with the fewest modes that fits the quotes about as well as `free`."""
        from scipy.signal import find_peaks  # It loads scipy.stats, which is slow.

        heights = np.pad(free.weights, 1)
        major = find_peaks(heights, prominence=MAJOR_MODE * heights.max())[0] - 1
        # Those are peaks in ln R. Each one in R is where the density last rose before it.
        rises = np.flatnonzero(np.diff(free.weights * np.exp(-self.log_means), prepend=-1) > 0)
        major = rises[np.searchsorted(rises, major, side="right") - 1]
        if len(major) > 1:
            # A far smoother fit shows where a single mode would be.
            stiff = self.solve(100 * penalty).weights * np.exp(-self.log_means)
            top = major[0] + int(stiff[major[0] : major[-1] + 1].argmax())
            one_mode = self.solve(penalty, peaks=(top, top + 1))
            if one_mode.error <= max(ONE_MODE_FACTOR * free.error, ONE_MODE_ERROR):
                return one_mode
        tidy = self.solve(penalty, peaks=(major[0], major[-1] + 1))
        return tidy if tidy.error <= max(ONE_MODE_FACTOR * free.error, TAIL_ERROR) else free

    def density_errors(self, penalty: float, solution: _Solution) -> DensityErrors:
        """The posterior spread of the fit when the penalty is read as a prior (Wahba, 1983)."""
        used = solution.weights > 0
        noise = max(solution.error, self.noise) / np.sqrt(len(self.errors))
        triangle = np.linalg.qr(self.design(penalty)[:, used], mode="r")
        centres = self.log_means[used] - self.scale**2 / 2
        mass = np.cumsum(solution.weights[used])
        x = DensityErrors.grid(*np.interp(DensityErrors.LEVELS, mass, centres))
        components = normal_table(x, centres, self.scale)
        return DensityErrors.of(x, noise * solve_triangular(triangle, components.T, trans="T").T)


def _non_negative_fit(design: Floats, target: Floats) -> Floats:
    """The x >= 0 that minimises |design @ x - target|, from the dual problem.

    `nnls` takes a step for each positive unknown. Most weights are positive, so few of their
    Lagrange multipliers are. With design = QR, x = R⁻¹(Qᵀ target + R⁻ᵀ multipliers).
    """
    count = design.shape[1]
    # The heavy rows of the constraints go first, which keeps the digits of the others.
    factor = np.asarray(np.linalg.qr(np.column_stack([design, target])[::-1], mode="r"))[:count]
    inverse = solve_triangular(factor[:, :count], np.eye(count))
    multipliers = nnls(inverse.T, -factor[:, count], maxiter=30 * count)[0]
    x = inverse @ (factor[:, count] + multipliers @ inverse)
    return np.where(multipliers > 0, 0, x.clip(0))


@serial_blas()
def _fit(expiry: Expiry) -> tuple[NormalMixture, DensityErrors]:
    if shortcoming := _shortcoming(expiry):
        raise NotIdentifiedError(
            f"The expiry at {expiry.days} days {shortcoming}. Get more strikes, choose another "
            "expiry, or pool them with calibrate_heston."
        )
    problem = _Problem(expiry)
    solve = cache(problem.solve)
    least = solve(PENALTIES[0]).error
    # The weakest penalty fits some of the noise too, and with few quotes all of it.
    overfit = max(least, problem.noise) * np.sqrt(SPARE_DEGREES / len(expiry.strike))
    allowed = max(np.hypot(ERROR_FACTOR * least, overfit), NEGLIGIBLE_ERROR)
    too_stiff = bisect_left(PENALTIES, True, key=lambda penalty: solve(penalty).error > allowed)
    penalty = PENALTIES[too_stiff - 1]
    solution = solve(penalty)
    errors = problem.density_errors(penalty, solution)
    solution = problem.without_needless_modes(penalty, solution)

    # The constraints hold to about 1e-9; make them exact.
    used = solution.weights > 0
    weights = solution.weights[used] / solution.weights.sum()
    log_means = problem.log_means[used] - np.log(weights @ np.exp(problem.log_means[used]))
    return NormalMixture(log_means - problem.scale**2 / 2, weights, problem.scale), errors
