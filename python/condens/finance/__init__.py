"""From an option chain and an index's history to the pricing kernel and the market's utility."""

from condens.finance._calibration import HestonFit, calibrate_heston
from condens.finance._chain import OptionChain
from condens.finance._cleaning import Expiry
from condens.finance._density import RiskNeutralDensity
from condens.finance._heston import Heston
from condens.finance._inference import Band, MonotonicityTest
from condens.finance._kernel import PricingKernel, pricing_kernel
from condens.finance._market import Market, simulate_market
from condens.finance._mixture import mixture_density
from condens.finance._physical import PhysicalDensity, physical_density

__all__ = [
    "Band",
    "Expiry",
    "Heston",
    "HestonFit",
    "Market",
    "MonotonicityTest",
    "OptionChain",
    "PhysicalDensity",
    "PricingKernel",
    "RiskNeutralDensity",
    "calibrate_heston",
    "mixture_density",
    "physical_density",
    "pricing_kernel",
    "simulate_market",
]
