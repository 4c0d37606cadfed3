"""SciPy's kernel density, whose kernel has a multiple of the data's covariance.

With L the Cholesky factor of the kernel's covariance, the kernel on L⁻¹x is a product of standard
normal ones. So the density is a `KernelSum` of whitened points, divided by det L.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._bandwidth.rules import reference_factor, silverman_factor
from condens._density.sums import KernelSum
from condens._input.arrays import as_floats, read_finite, read_positive
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.compat._inputs import read_rng

# A dimension is singular if the others explain all but this share of its variance.
MIN_OWN_VARIANCE = 1e-14

BandwidthMethod: TypeAlias = str | float | Callable[[Any], float] | None


class _Whitened:
    """Σ wᵢ N(x; Xᵢ, LLᵀ). Datasets and points have shape (d, count)."""

    def __init__(self, dataset: Floats, weights: Floats | None, cholesky: Floats) -> None:
        self._inverse = np.linalg.inv(cholesky)
        self._origin = dataset[:, :1]  # Far from 0, differences would lose digits in the product.
        self._log_determinant = sum(map(math.log, cholesky.diagonal().tolist()))
        ones = [1.0] * len(dataset)
        self.sum = KernelSum(list(self.whiten(dataset).T), ones, sample_weight=weights)

    def whiten(self, points: Floats) -> Floats:
        """Shape (count, d)."""
        centred = points - self._origin
        if len(centred) == 1:
            return centred.T * self._inverse
        if np.isfinite(centred).all():
            return centred.T @ self._inverse.T
        # A point at infinity stays there, though its product with a zero is NaN.
        whitened = np.nan_to_num(centred, posinf=0, neginf=0).T @ self._inverse.T
        return whitened + np.where(np.isfinite(centred), 0, centred).T

    def pdf(self, points: Floats) -> Floats:
        densities = self.sum.pdf(np.ascontiguousarray(self.whiten(points)))
        return densities * np.exp(-self._log_determinant)

    def logpdf(self, points: Floats) -> Floats:
        return self.sum.logpdf(np.ascontiguousarray(self.whiten(points))) - self._log_determinant


class gaussian_kde(Saved):
    """A kernel density with Gaussian kernels, with the interface of `scipy.stats.gaussian_kde`.

    Every density is within a relative 1e-9 of the exact sum, however small it is.

    Parameters
    ----------
    dataset : array_like of shape (n,) or (d, n)
        Each *column* is an observation.
    bw_method : {"scott", "silverman"}, float or callable, optional
        The kernel's covariance is the data's times the square of a factor. This is the rule for
        that factor, the factor itself, or a function from the estimator to it. By default it is
        the result of `covariance_factor`, which a subclass may override, and is Scott's rule.
    weights : array_like of shape (n,), optional

    Attributes
    ----------
    dataset : ndarray of shape (d, n)
    d, n : int
    factor : float
    covariance, cho_cov : ndarray of shape (d, d)
        The kernel's covariance, and its lower Cholesky factor.

    Examples
    --------
    >>> kde = gaussian_kde([0.0, 1.0, 3.0], bw_method=0.5)
    >>> kde([0.0, 2.0]).round(4)
    array([0.2481, 0.1534])
    """

    def __init__(
        self,
        dataset: ArrayLike,
        bw_method: BandwidthMethod = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self._read(dataset, weights)
        self.set_bandwidth(bw_method)

    def _read(self, dataset: ArrayLike, weights: ArrayLike | None) -> None:
        self.dataset = np.array(read_finite(dataset, "dataset"), ndmin=2, order="C")
        if self.dataset.ndim > 2 or self.dataset.shape[1] < max(2, len(self.dataset)):
            raise ValueError(
                "dataset must have shape (n,) or (d, n), with a column for each of at least 2 and "
                f"at least d observations, but has shape {self.dataset.shape}: transpose it?"
            )
        self.d, self.n = self.dataset.shape
        self._weights = None if weights is None else _read_weights(weights, self.n)
        self._rule: str | None = None
        self._whitened: tuple[Floats, Floats, _Whitened] | None = None

    @property
    def weights(self) -> Floats:
        """Those of the observations, of shape (n,). They add up to 1."""
        return np.full(self.n, 1 / self.n) if self._weights is None else self._weights

    @property
    def neff(self) -> float:
        """The effective number of observations, 1 / Σ weight²."""
        return float(self.n if self._weights is None else 1 / np.square(self._weights).sum())

    @property
    def inv_cov(self) -> Floats:
        """The inverse of the kernel's covariance."""
        return np.asarray(np.linalg.inv(self.covariance), dtype=float)

    def scotts_factor(self) -> float:
        """neff^(-1/(d + 4)), from Scott (1992)."""
        return reference_factor(self.neff, self.d, constant=1.0)

    def silverman_factor(self) -> float:
        """(neff (d + 2) / 4)^(-1/(d + 4)), from Silverman (1986)."""
        return silverman_factor(self.neff, self.d)

    def covariance_factor(self) -> float:
        """The factor on the data's standard deviations. A subclass may override it."""
        return self.scotts_factor()

    def set_bandwidth(self, bw_method: BandwidthMethod = None) -> None:
        """Recompute the kernel, with another `bw_method` or else with the present one."""
        rules = {"scott": self.scotts_factor, "silverman": self.silverman_factor}
        method: Callable[[], float]
        if bw_method is None:
            return self._compute_covariance()
        if isinstance(bw_method, str) and bw_method in rules:
            method = rules[bw_method]
        elif isinstance(bw_method, Real):
            method = partial(float, _read_factor(bw_method))
        elif callable(bw_method):
            method = partial(bw_method, self)
        else:
            raise ValueError(
                f"bw_method must be 'scott', 'silverman', a number or a function, not {bw_method!r}"
            )
        before = dict(vars(self))
        vars(self)["covariance_factor"] = method
        self._rule = bw_method if isinstance(bw_method, str) else None
        try:
            return self._compute_covariance()
        except Exception:
            self.__dict__ = before  # A function that fails must not stay in force.
            raise

    def _compute_covariance(self) -> None:
        """It has SciPy's name, because many scripts call or override it."""
        factor = _read_factor(self.covariance_factor())
        covariance = _covariance(self.dataset, self._weights)
        cholesky = _cholesky(covariance)
        self.factor = factor
        self.covariance = covariance * factor**2
        self.cho_cov = cholesky * factor
        self.log_det = float(np.log(math.tau * np.square(self.cho_cov.diagonal())).sum())

    def evaluate(self, points: ArrayLike) -> Floats:
        """The density at `points` of shape (d, m), or at one of shape (d,). It has shape (m,)."""
        return self._density().pdf(self._points(points))

    def __call__(self, points: ArrayLike) -> Floats:
        return self.evaluate(points)

    def pdf(self, x: ArrayLike) -> Floats:
        """The same as `evaluate`."""
        return self.evaluate(x)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log of the density. It does not underflow far from the data."""
        return self._density().logpdf(self._points(x))

    def resample(self, size: int | None = None, seed: Any = None) -> Floats:
        """Draws of shape (d, size), by default `neff` of them. A `seed` gives SciPy's draws."""
        size = int(self.neff) if size is None else size
        rng = read_rng(seed, "seed", np.random.RandomState)
        noise = rng.multivariate_normal(np.zeros(self.d), self.covariance, size)
        return self.dataset[:, rng.choice(self.n, size, p=self.weights)] + noise.T

    def marginal(self, dimensions: ArrayLike) -> gaussian_kde:
        """The density of the `dimensions` with these positions, which has the same factor."""
        kept = np.atleast_1d(dimensions)
        is_valid = kept.dtype.kind in "iu" and np.isin(kept, range(-self.d, self.d)).all()
        if not is_valid or len(np.unique(kept % self.d)) < kept.size:
            raise ValueError(
                f"dimensions must be distinct integers from 0 to {self.d - 1}, not {dimensions!r}"
            )
        return gaussian_kde(self.dataset[kept], self.covariance_factor(), self._weights)

    def integrate_gaussian(self, mean: ArrayLike, cov: ArrayLike) -> np.float64:
        """The integral of the density times a normal density with this `mean` and `cov`."""
        centre = np.atleast_1d(read_finite(mean, "mean").squeeze())
        covariance = np.atleast_2d(read_finite(cov, "cov"))
        if centre.shape != (self.d,) or covariance.shape != (self.d, self.d):
            raise ValueError(
                f"mean and cov must have dimension {self.d}, but have shapes {centre.shape} and "
                f"{covariance.shape}"
            )
        return self._widened(covariance).pdf(centre[:, None])[0]

    def integrate_kde(self, other: gaussian_kde) -> np.float64:
        """The integral of the product of this density and another."""
        if other.d != self.d:
            raise ValueError(f"the two densities have {self.d} and {other.d} dimensions")
        return np.sum(self._widened(other.covariance).pdf(other.dataset) * other.weights)

    def integrate_box_1d(self, low: float, high: float) -> np.float64:
        """The probability between `low` and `high`, in one dimension."""
        if self.d != 1:
            raise ValueError(
                f"integrate_box_1d needs one dimension, not {self.d}: use integrate_box"
            )
        density = self._density()
        ends = density.whiten(as_floats([low, high], "low and high").reshape(1, 2))
        below, above = density.sum.cdf(ends)
        return above - below

    def integrate_box(
        self,
        low_bounds: ArrayLike,
        high_bounds: ArrayLike,
        maxpts: int | None = None,
        *,
        rng: Any = None,
    ) -> np.float64:
        """The probability of a box, whose corners have shape (d,).

        In several dimensions it is SciPy's normal cdf for each observation, which takes `maxpts`
        and `rng`.
        """
        low, high = as_floats(low_bounds, "low_bounds"), as_floats(high_bounds, "high_bounds")
        if self.d == 1:
            return self.integrate_box_1d(low.item(), high.item())
        from scipy.stats import multivariate_normal

        rows = self.dataset.T
        masses = multivariate_normal.cdf(
            high - rows, cov=self.covariance, maxpts=maxpts, lower_limit=low - rows, rng=rng
        )
        return np.sum(masses * self.weights)

    def _points(self, points: ArrayLike) -> Floats:
        array = as_floats(points, "points")
        if array.ndim < 2:
            array = array.reshape(1, -1)
        if array.shape == (1, self.d):
            return array.T
        if array.ndim > 2 or len(array) != self.d:
            raise ValueError(
                f"points must have shape ({self.d}, m) to match the dimension of the dataset, but "
                f"have shape {np.shape(points)}"
            )
        return array

    def _density(self) -> _Whitened:
        """Scripts and subclasses assign to `dataset` and `cho_cov`."""
        held = self._whitened
        if held is None or held[0] is not self.dataset or held[1] is not self.cho_cov:
            cholesky = np.atleast_2d(self.cho_cov)
            held = self.dataset, self.cho_cov, _Whitened(self.dataset, self._weights, cholesky)
            self._whitened = held
        return held[2]

    def _widened(self, covariance: Floats) -> _Whitened:
        """The convolution with a normal density."""
        cholesky = np.asarray(np.linalg.cholesky(self.covariance + covariance), dtype=float)
        return _Whitened(self.dataset, self._weights, cholesky)

    def _save(self) -> State:
        # A function may not pickle, so its factor takes its place.
        is_set = "covariance_factor" in vars(self)
        rebuilt = {"dataset", "d", "n", "_weights", "_rule", "_whitened", "covariance_factor"}
        kernel = {
            name: getattr(self, name) for name in ("factor", "covariance", "cho_cov", "log_det")
        }
        return {
            "dataset": self.dataset,
            "weights": self._weights,
            "bw_method": (self._rule or self.factor) if is_set else None,
            "kernel": kernel,
            "added": {k: v for k, v in vars(self).items() if k not in rebuilt | kernel.keys()},
        }

    def _restore(self, state: State) -> None:
        self._read(state["dataset"], None)
        self._weights = state["weights"]
        vars(self).update(state["added"])
        if state["bw_method"] is not None:
            self.set_bandwidth(state["bw_method"])
        vars(self).update(state["kernel"])


def _read_weights(weights: ArrayLike, count: int) -> Floats:
    values = read_finite(weights, "weights")
    if values.shape != (count,):
        raise ValueError(f"weights must have shape ({count},), but have shape {values.shape}")
    if values.min() < 0 or np.count_nonzero(values) < 2:
        raise ValueError("weights must not be negative, and at least two must be positive")
    values = values / values.max()
    return values / values.sum()


def _read_factor(factor: Any) -> float:
    return float(read_positive(factor, "the factor of bw_method").item())


def _covariance(dataset: Floats, weights: Floats | None) -> Floats:
    """Unbiased, for weights that add up to 1."""
    centred = dataset - dataset[:, :1]  # So that a constant has no variance, even from rounding.
    if weights is not None:
        return np.atleast_2d(np.cov(centred, aweights=weights))
    # `np.cov` takes as long as all the rest of a small fit.
    centred -= centred.mean(axis=1, keepdims=True)
    return centred @ centred.T / (dataset.shape[1] - 1)


def _cholesky(covariance: Floats) -> Floats:
    with suppress(np.linalg.LinAlgError):
        cholesky = np.asarray(np.linalg.cholesky(covariance), dtype=float)
        if (cholesky.diagonal() ** 2 > MIN_OWN_VARIANCE * covariance.diagonal()).all():
            return cholesky
    raise np.linalg.LinAlgError(
        "the covariance of dataset is singular: a dimension is constant, or is a linear function "
        "of the others. Drop it, or use condens.KernelDensity"
    )
