"""A risk-neutral density with no model behind it: a smooth mixture of lognormals."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from condens._errors import NotIdentifiedError, warn
from condens.finance._black import VOL_POINTS, black_price, black_vega
from condens.finance._chain import OptionChain, require_chain
from condens.finance._density import RiskNeutralDensity
from condens.finance._laws import NormalMixture

FEWEST_QUOTES = 5
MOST_COMPONENTS = 1000
WIDTH = 0.35  # In at-the-money spreads. Wider rings on sharp peaks; narrower grows extra modes.
CONSTRAINT_WEIGHT = 1e5


def mixture_density(chain: OptionChain, days: float) -> RiskNeutralDensity:
    """The risk-neutral density of one expiry, fitted without a model of the index.

    It is a mixture of narrow lognormals, so it is free of arbitrage, with mass 1 and its mean
    at the forward. Heston's sharper peak enlarges a hump in the pricing kernel: look at both.

    Parameters
    ----------
    chain : OptionChain
    days : int
        One of ``chain.days``.

    Returns
    -------
    RiskNeutralDensity
        Its `rmse` is the error of the fitted smile, in volatility points.
    """
    expiry = require_chain(chain).expiry(days)
    k, spread = expiry.log_strike, expiry.spread
    if len(k) < FEWEST_QUOTES:
        raise NotIdentifiedError(
            f"The expiry at {days} days has {len(k)} usable quotes, and a mixture needs "
            f"{FEWEST_QUOTES}. Choose another, or pool the expiries with calibrate_heston."
        )
    unit = expiry.atm_vol * np.sqrt(expiry.maturity)
    scale = WIDTH * unit
    low, high = min(k[0], -3 * unit) - 3 * unit, max(k[-1], 2 * unit) + unit
    first, last = np.floor(2 * low / scale), np.ceil(2 * high / scale)
    if last - first > MOST_COMPONENTS:
        raise ValueError(
            f"The strikes at {days} days span {(k[-1] - k[0]) / unit:.0f} standard deviations "
            f"of an at-the-money volatility of {expiry.atm_vol:.2%}. Check those quotes."
        )
    log_means = np.arange(first, last + 1) * scale / 2

    # Price errors over vega are errors in volatility, to first order.
    weight = VOL_POINTS / (black_vega(k, spread) * np.sqrt(expiry.maturity * len(k)))
    payoffs = black_price(k[:, None], scale, log_means)
    errors = weight[:, None] * (payoffs - black_price(k, spread)[:, None])
    curvature = np.diff(np.eye(len(log_means)), 2, axis=0)
    roughness = (1 + (log_means[1:-1, None] / unit) ** 2) * curvature
    constraints = CONSTRAINT_WEIGHT * np.array([np.ones_like(log_means), np.exp(log_means)])
    design = np.vstack([errors, roughness, constraints])
    target = np.append(np.zeros(len(design) - 2), [CONSTRAINT_WEIGHT] * 2)
    weights = nnls(design, target, maxiter=30 * len(log_means))[0]

    # The constraints hold to about 1e-9; make them exact.
    log_means, weights = log_means[weights > 0], weights[weights > 0] / weights.sum()
    log_means -= np.log(weights @ np.exp(log_means))
    q = RiskNeutralDensity(
        law=NormalMixture(log_means - scale**2 / 2, weights, scale),
        shift=float(np.log(expiry.forward / chain.spot)),
        method="mixture",
        days=expiry.days,
        date=chain.date,
        spot=chain.spot,
        quoted=(float(expiry.strike[0] / chain.spot), float(expiry.strike[-1] / chain.spot)),
        expiry=expiry,
    )
    if (rmse := q.rmse) and rmse > 1:
        warn(f"The mixture misses the quotes by {rmse:.2f} volatility points; some may be stale.")
    return q
