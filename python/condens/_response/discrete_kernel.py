"""The kernel on whole numbers, as cross-validation scores it.

A row at v gives k the mass that a normal law with mean v and deviation h has in (k - ½, k + ½],
once it has been absorbed at the limits. That keeps the mean at v: see `Cells`, which predicts with
it. By the method of images, the absorbed law is the normal one less its mirror image in a limit.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtr, stdtr

from condens._backend.statistics import LogDensity, Statistic, TableKernel
from condens._bandwidth.rules import MANY_OUTLIERS, centre_and_spread, reference_factor
from condens._bandwidth.sample import SearchSample
from condens._bandwidth.search import Axis
from condens._input.training import Training
from condens._response.support import cell_edges
from condens._types import Floats

# At this bandwidth each neighbour of a row gets 3e-7 of it, so nothing is smoothed.
MIN_BANDWIDTH = 0.1
# The normal's tail is negligible beyond this many deviations.
REACH = 8
# The probability that a rule of thumb may move onto the limits.
MAX_ABSORBED = 0.01


def kernel_table(levels: Floats, bandwidth: float, limits: tuple[float, float]) -> TableKernel:
    """Between ascending whole numbers. The slope is by ln `bandwidth`."""
    over, slope_over = _survival(levels - 0.5, levels, bandwidth, limits)
    beyond, slope_beyond = _survival(levels + 0.5, levels, bandwidth, limits)
    return TableKernel(np.maximum(over - beyond, 0), slope_over - slope_beyond)


def _survival(
    t: Floats, rows: Floats, bandwidth: float, limits: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The mass above each t (down) of the kernel of each row (across), and its slope."""
    lower, upper = limits
    period = 2 * (upper - lower)
    shifts = [0.0]
    if math.isfinite(period):
        shifts = (period * np.arange(1 + REACH * bandwidth // period + 1)).tolist()
    # Each term is a sign, and the distance whose normal cdf it takes.
    at = t[:, None]
    terms = [(1, rows - at - shift) for shift in shifts]
    if math.isfinite(lower):
        terms += [(-1, 2 * lower - at - shift - rows) for shift in shifts]
    if math.isfinite(upper):
        terms += [(1, rows + at - 2 * upper - shift) for shift in shifts]
    if math.isfinite(period):
        terms += [(-1, at - period - shift - rows) for shift in shifts]
    masses = np.zeros((len(t), len(rows)))
    slopes = np.zeros_like(masses)
    for sign, distance in terms:
        z = distance / bandwidth
        masses += sign * ndtr(z)
        slopes -= sign * z * np.exp(-0.5 * z * z) / math.sqrt(math.tau)
    is_inside = (lower < at) & (at < upper)
    return np.where(is_inside, masses, at < lower), slopes * is_inside


def narrowed_for_limits(training: Training, bandwidth: float, limits: tuple[float, float]) -> float:
    """For a rule that knows only densities, and so not that wide kernels pile up at a limit."""
    values, of_row = np.unique(training.y, return_inverse=True)
    shares = np.bincount(of_row, training.sample_weight)
    distances = np.minimum(values - limits[0], limits[1] - values)
    inner = shares * (distances > 0) / shares.sum()
    bandwidth = min(bandwidth, limits[1] - limits[0])
    while (
        inner @ (ndtr((0.5 - distances) / bandwidth) + ndtr((-0.5 - distances) / bandwidth))
        > MAX_ABSORBED
    ):
        bandwidth *= 0.9
    return bandwidth


class DiscreteCriterion:
    """The likelihood of whole numbers. Its parameter is the log bandwidth.

    Without `smooths`, the numbers are labels, and the kernel keeps them apart.
    """

    rule = "cv_ml"
    has_ties = False
    sign = -1.0

    def __init__(
        self, sample: SearchSample, rule: str, *, limits: tuple[float, float], smooths: bool = True
    ) -> None:
        training = sample.training
        self._levels, codes = np.unique(training.y, return_inverse=True)
        self._limits = limits
        self.y = codes.astype(float)
        centre, spread = centre_and_spread(
            training.y, training.sample_weight, outliers=MANY_OUTLIERS
        )
        spread = max(spread, 1.0)
        widest = min(4 * spread, limits[1] - limits[0]) if smooths else MIN_BANDWIDTH
        self.axis = Axis(math.log(MIN_BANDWIDTH), math.log(widest))
        # Below about 0.3 the likelihood is too flat in the bandwidth to lead a search.
        start = max(spread * reference_factor(training.size, sample.continuous + 1), 0.4)
        self.start = math.log(min(start, widest))

        # As for a continuous y, Student's t₃ at the weight of one row bounds an outlier's pull.
        edges = np.array([training.y - 0.5, training.y + 0.5])
        cells = np.diff(stdtr(3, (edges - centre) / spread), axis=0)[0]
        inside = np.diff(stdtr(3, (np.array(cell_edges(limits)) - centre) / spread))
        self._floors = np.maximum(cells / inside, 1e-100) / max(training.size - 1, 1)

    def statistic(self, parameter: float) -> Statistic:
        table = kernel_table(self._levels, math.exp(parameter), self._limits)
        return LogDensity(table, self._floors)

    def loss_in_units(self, loss: float) -> float:
        return loss

    def bandwidth(self, parameter: float, log_factor: float) -> float:
        return max(math.exp(parameter + log_factor), MIN_BANDWIDTH)
