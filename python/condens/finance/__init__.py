"""From an option chain and an index's history to the pricing kernel and the market's utility."""

from condens.finance._inference import Band, MonotonicityTest
from condens.finance._kernel import PricingKernel, pricing_kernel
from condens.finance._market import Market, simulate_market
from condens.finance._options.chain import OptionChain
from condens.finance._options.expiry import Expiry
from condens.finance._real_world.density import PhysicalDensity, physical_density
from condens.finance._real_world.gjr import GJR
from condens.finance._risk_neutral.calibration import HestonFit, calibrate_heston
from condens.finance._risk_neutral.density import RiskNeutralDensity
from condens.finance._risk_neutral.heston import Heston
from condens.finance._risk_neutral.mixture import mixture_density

__all__ = [
    "GJR",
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
