"""The GJR-GARCH(1,1) model of daily returns: its fit, its paths and its bootstrap.

After a shock e, the daily variance v becomes omega + (alpha + gamma [e < 0]) e² + beta v (Glosten,
Jagannathan and Runkle, 1993). Paths draw their shocks from the model's own standardised residuals,
which is the filtered historical simulation of Barone-Adesi, Engle and Mancini (2008).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from condens._runtime.extras import require
from condens._saving.names import public
from condens._types import Floats, State

START_DAYS = 60
PATHS = 1_000_000  # With 200,000, the seed moves a p-value by as much as 0.1.
REPLICATE_PATHS = 10_000
HISTORIES_AT_ONCE = 256
PATHS_AT_ONCE = 20_000
MAX_GAIN = 7  # In interquartile ranges above the median: 9.4 standard deviations of a normal.

# The standard deviation of the error in the log of today's variance. Volatility has noise of its
# own, which option prices know and a filter of the closes cannot see, nor measure. In a Heston
# world with an index's parameters, the filter is off by this much.
LOG_VARIANCE_ERROR = 0.6


def recursion(inputs: Floats, decay: float) -> Floats:
    """y[t] = inputs[t] + decay * y[t - 1] along the last axis."""
    from scipy.signal import lfilter  # It loads scipy.stats, which is slow.

    return lfilter([1.0], [1.0, -decay], inputs)


@public
class GJR(NamedTuple):
    """A GJR-GARCH(1,1) model of daily log returns, as in `PhysicalDensity.garch`.

    After a shock e, the daily variance v becomes omega + (alpha + gamma [e < 0]) e² + beta v.
    """

    omega: float
    alpha: float
    gamma: float
    beta: float

    def variances(self, shocks: Floats) -> Floats:
        """The variance of each day, and then of the day after the last."""
        news = self.omega + (self.alpha + self.gamma * (shocks < 0)) * shocks**2
        return recursion(np.append(np.mean(shocks[:START_DAYS] ** 2), news), self.beta)

    def growth(self, residuals: Floats) -> Floats:
        """The factor by which each standardised shock multiplies the variance."""
        return (self.alpha + self.gamma * (residuals < 0)) * residuals**2 + self.beta

    def histories(self, variance: float, residuals: Floats) -> Floats:
        """The shocks that `residuals`, with a row for each day, make from a first `variance`."""
        variances = np.empty_like(residuals)
        variances[0] = variance
        for day, growth in enumerate(self.growth(residuals[:-1])):
            variances[day + 1] = self.omega + growth * variances[day]
        return np.sqrt(variances) * residuals

    def totals(
        self, variance: float, residuals: Floats, steps: int, paths: int, rng: np.random.Generator
    ) -> Floats:
        """The sum of `steps` shocks on each of many paths, drawn from the pool of `residuals`."""
        # Single precision is far finer than the sampling error, and halves the time.
        shocks = residuals.astype(np.float32)
        growths = self.growth(residuals).astype(np.float32)
        totals = np.zeros(paths, np.float32)
        for first in range(0, paths, PATHS_AT_ONCE):
            total = totals[first : first + PATHS_AT_ONCE]
            variances = np.full_like(total, variance)
            for _ in range(steps):
                drawn = rng.integers(len(shocks), size=len(total))
                total += np.sqrt(variances) * shocks.take(drawn)
                variances *= growths.take(drawn)
                variances += self.omega
        return totals.astype(float)


def fit_gjr(shocks: Floats) -> GJR:
    """The Gaussian quasi-likelihood estimate, by `arch`."""
    scale = float(shocks.std())
    unit = shocks / scale
    model = require("arch", "finance").arch_model(unit, mean="Zero", p=1, o=1, q=1, rescale=False)
    fit = model.fit(disp="off", show_warning=False, backcast=np.mean(unit[:START_DAYS] ** 2))
    if fit.convergence_flag:
        # Its line search can fail where the persistence is 1. Scoring does not.
        return refit_gjr(shocks, GJR(0.05 * scale**2, 0.05, 0.1, 0.85))
    omega, alpha, gamma, beta = fit.params.tolist()
    # The optimiser may overstep its constraints by a rounding error.
    alpha = max(alpha, 0.0)
    return GJR(omega * scale**2, alpha, max(gamma, -alpha), max(beta, 0.0))


def refit_gjr(shocks: Floats, start: GJR) -> GJR:
    """The estimate of `fit_gjr`, by Fisher scoring from a nearby model.

    The bootstrap needs hundreds of fits, and exact derivatives make each several times cheaper.
    In omega, the responses to good and to bad news, and beta, the constraints are signs and one
    sum, so each step is a small non-negative least-squares problem.
    """
    unit = float(np.mean(shocks**2))
    squares = shocks**2 / unit
    bad = shocks < 0
    first = np.mean(squares[:START_DAYS])
    inputs = np.zeros((4, len(shocks)))
    inputs[0, 1:] = 1
    inputs[1, 1:] = (squares * ~bad)[:-1]
    inputs[2, 1:] = (squares * bad)[:-1]

    def loss_at(x: Floats) -> tuple[float, Floats]:
        news = x[:3] @ inputs[:3]
        news[0] = first
        variance = recursion(news, x[3]) + 1e-12
        return float(np.sum(np.log(variance) + squares / variance)), variance

    # The fifth unknown is the slack in: persistence + slack = 1.
    design = np.zeros((5, 5))
    design[4] = 1e6 * np.array([0, 0.5, 0.5, 1, 1])
    target = np.array([0, 0, 0, 0, 1e6])
    x = np.array([start.omega / unit, start.alpha, start.alpha + start.gamma, start.beta])
    loss, variance = loss_at(x)
    for _ in range(50):
        inputs[3, 1:] = variance[:-1]
        slopes = recursion(inputs, x[3]) / variance
        information = slopes @ slopes.T
        score = slopes @ (squares / variance - 1)
        root = np.linalg.cholesky(information + 1e-10 * information.trace() * np.eye(4))
        design[:4, :4] = root.T
        target[:4] = root.T @ x + np.linalg.solve(root, score)
        step = nnls(design, target)[0][:4] - x
        while (gain := step @ score) > 1e-3 and (trial := loss_at(x + step))[0] > loss - gain / 10:
            step /= 2
        if gain <= 1e-3:
            break
        x = x + step
        loss, variance = trial
    omega, good_news, bad_news, beta = x.tolist()
    return GJR(omega * unit, good_news, bad_news - good_news, beta)


def _standardised(shocks: Floats, model: GJR) -> Floats:
    residuals = shocks / np.sqrt(model.variances(shocks)[:-1] + 1e-12 * shocks.var())
    return (residuals - residuals.mean()) / residuals.std()


@dataclass(frozen=True, eq=False)
class FilteredSimulation:
    """Returns over `steps` days, from a GJR model driven by its own residuals."""

    model: GJR
    returns: Floats = field(repr=False)
    steps: int

    replicates = 499

    def draw(self, rng: np.random.Generator) -> Floats:
        """Log returns over the horizon, starting from tomorrow's variance."""
        return self._forecast(self.model, self.returns, PATHS, rng)

    def resamples(
        self, count: int, log_variance_error: float, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """What `draw` would give had the model been fitted to other histories like this one.

        Each is one row, and also starts from another guess at today's variance.
        """
        mean = self.returns.mean()
        shocks = self.returns - mean
        residuals = _standardised(shocks, self.model)
        first = self.model.variances(shocks)[0]
        for done in range(0, count, HISTORIES_AT_ONCE):
            drawn = rng.choice(residuals, (len(shocks), min(HISTORIES_AT_ONCE, count - done)))
            for history in self.model.histories(first, drawn).T:
                refit = refit_gjr(history - history.mean(), self.model)
                factor = rng.lognormal(sigma=log_variance_error)
                yield self._forecast(refit, history + mean, REPLICATE_PATHS, rng, factor)[None]

    def state(self) -> State:
        return {"model": self.model, "returns": self.returns, "steps": self.steps}

    def _forecast(
        self,
        model: GJR,
        fitted_to: Floats,
        paths: int,
        rng: np.random.Generator,
        variance_factor: float = 1.0,
    ) -> Floats:
        mean = fitted_to.mean()
        residuals = _standardised(fitted_to - mean, model)
        tomorrow = variance_factor * model.variances(self.returns - mean)[-1]
        totals = model.totals(tomorrow, residuals, self.steps, paths, rng)
        # After a crash a few paths explode, and the luckiest would set the mean gross return.
        lower, median, upper = np.quantile(totals[:2000], [0.25, 0.5, 0.75])
        return self.steps * mean + np.minimum(totals, median + MAX_GAIN * (upper - lower))
