"""From the market's utility to the distribution of its investors (Härdle and Ritov, 2007).

Outcomes are drawn from p ∝ q w, where the weight w = 1/U' comes from the market's utility U.
The inverse ψ of that utility is a mixture of the investors' own, ψ(u) = ∫ g(u; ξ) f(ξ) dξ.
This package estimates f, and says how little of it the data determine.
"""

from condens.demix._bounds import bounds
from condens.demix._families import Exponential, Family, Power, TwoBranches
from condens.demix._fit import fit_curve, fit_sample
from condens.demix._inversion import Inversion, kernel_inversion
from condens.demix._investors import Investors, investors
from condens.demix._market import MarketSwitching
from condens.demix._results import Fit, Mixture, Moments
from condens.demix._smoother import MomentEstimates, SmoothCurve, moments, smooth_inverse_utility
from condens.demix._switching import Switching
from condens.demix._utility import Anchor, MarketUtility, market_utility

__all__ = [
    "Anchor",
    "Exponential",
    "Family",
    "Fit",
    "Inversion",
    "Investors",
    "MarketSwitching",
    "MarketUtility",
    "Mixture",
    "MomentEstimates",
    "Moments",
    "Power",
    "SmoothCurve",
    "Switching",
    "TwoBranches",
    "bounds",
    "fit_curve",
    "fit_sample",
    "investors",
    "kernel_inversion",
    "market_utility",
    "moments",
    "smooth_inverse_utility",
]
