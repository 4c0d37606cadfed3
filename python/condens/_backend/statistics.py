"""What `LeaveOut` can compute from the weighted rows near a point, and the kernels on y.

The core knows these classes by their names.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from condens._types import Floats, Integers

UNBOUNDED = (-math.inf, math.inf)


class Smoothing(NamedTuple):
    """A product of kernels on columns, which peaks at 1: the core's `ProductKernel`."""

    bandwidths: Sequence[float]
    discrete: Sequence[tuple[float, float]] = ()
    """The penalty and the decay of each discrete column."""
    kernel: str = "gaussian"
    """Only the Gaussian has a gradient."""


class GaussianKernel(NamedTuple):
    """On one response, reflected at its bounds. Its parameters are ln h and the shrinkage."""

    bandwidth: float
    bounds: tuple[float, float] = UNBOUNDED
    shrinkage: float = 0.0
    """How far each row's kernel moves from its response towards zero."""


class ProductDensity(NamedTuple):
    """On several responses. Its parameters are each ln h, then each penalty and decay in turn."""

    smoothing: Smoothing
    log_peak: float = 0.0


class TableKernel(NamedTuple):
    """On one response that holds the numbers of its levels. It has one parameter."""

    pmf: Floats
    """The mass that a row at level j gives to level k, at [k, j]."""
    slope: Floats
    """The derivative of `pmf` by the parameter."""


class FoldedColumn(NamedTuple):
    bandwidth: float
    images: Sequence[tuple[float, float]] = ((1.0, 0.0),)
    """The sign and the offset of each image of y."""
    lower: float = -math.inf
    """Where its cdf starts."""


class FoldedKernel(NamedTuple):
    """On several responses, each summed over its images. Its parameters are each ln h."""

    columns: Sequence[FoldedColumn]
    kernel: str = "gaussian"
    cumulative: bool = False
    """Whether it is their joint cdf, and not their density."""


class NormalCdf(NamedTuple):
    bandwidth: float


class OrderedCdf(NamedTuple):
    """Of Wang and van Ryzin's kernel."""

    decay: float


class UnorderedCdf(NamedTuple):
    """Of Aitchison and Aitken's kernel, with the mass of a row's own level and of any other."""

    levels: Sequence[float]
    own: float
    other: float


class ProductCdf(NamedTuple):
    """The cdf of a product of kernels. As the kernel of a `LogDensity`, it gives the log cdf."""

    columns: Sequence[NormalCdf | OrderedCdf | UnorderedCdf]


class LogDensity(NamedTuple):
    """The log of the kernel's weighted mean at a point's responses, with its parameters."""

    kernel: GaussianKernel | ProductDensity | TableKernel | FoldedKernel | ProductCdf
    floors: Floats | None = None
    """A density that is added to each point's."""
    precision: float | None = None
    """A relative error that must hold even far in a tail of y."""


class LogTotal(NamedTuple):
    """`log_scale` plus the log of the sum of the weights: a plain density of the predictors."""

    log_scale: float = 0.0


class Mean(NamedTuple):
    prior: float = 0.0
    """The weight of one more row, whose response is zero."""


class MixedMoment(NamedTuple):
    """The mean. Its extra is the mean of residual × Π (X - x) over the continuous columns."""


class LocalLinear(NamedTuple):
    """The local-linear fit, whose slopes are the `extras`. Its parameter is ln `ridge`."""

    ridge: float = 0.0
    in_discrete: bool = False
    """Whether the plane has slopes in the discrete columns too."""


class SquaredError(NamedTuple):
    """∫f² - 2f(y) under a Gaussian kernel on one response. Its parameter is ln h."""

    bandwidth: float
    bounds: tuple[float, float] = UNBOUNDED
    precise: bool = False
    """Whether the integral is good to 1e-11, and not just to 1e-7."""


class Overlap(NamedTuple):
    """Σⱼ ∫KᵢKⱼ for each row i of a plain density. Smooth with the envelope, and hide nothing."""

    envelope: ProductDensity
    """The kernel's convolution with itself, but for a factor in each ordered column."""
    ordered: Sequence[int]
    """The positions of the ordered columns among the discrete ones."""


class PooledSquaredError(NamedTuple):
    """∫f² - 2f(y) under any product kernel, with no parameters. See `Overlap` for the envelope."""

    kernel: ProductDensity
    envelope: ProductDensity
    ordered: Sequence[int]
    distinct: Sequence[Floats]
    """The columns of the distinct rows of responses."""
    pools: Integers
    """For each row, the number of its responses among the distinct ones."""


Statistic: TypeAlias = (
    LogDensity
    | LogTotal
    | Mean
    | MixedMoment
    | LocalLinear
    | SquaredError
    | Overlap
    | PooledSquaredError
)
