"""The estimators as the formulas read, slowly, with no code of the package."""

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import logsumexp


def _with_unit_variance(law):
    return lambda scale: law(scale / law(1.0).std())


def _beta(a):
    return _with_unit_variance(lambda r: stats.beta(a, a, loc=-r, scale=2 * r))


class _Tricube(stats.rv_continuous):
    def _pdf(self, u):
        return 70 / 81 * (1 - abs(u) ** 3) ** 3

    def _cdf(self, u):
        a = abs(u)
        return 0.5 + np.sign(u) * 70 / 81 * (a - 3 * a**4 / 4 + 3 * a**7 / 7 - a**10 / 10)

    def _stats(self):
        return 0.0, 35 / 243, None, None


KERNELS = {
    "gaussian": lambda scale: stats.norm(scale=scale),
    "uniform": _beta(1),
    "epanechnikov": _beta(2),
    "biweight": _beta(3),
    "triweight": _beta(4),
    "triangular": _with_unit_variance(lambda r: stats.triang(0.5, loc=-r, scale=2 * r)),
    "cosine": _with_unit_variance(lambda r: stats.anglit(scale=r)),
    "tricube": _with_unit_variance(lambda r: _Tricube(a=-1, b=1)(scale=r)),
}


def tilt(v, s, radius):
    """The λ that minimises -Σ s ln(1 + λ·v) over a ball, as the minimum of a ridge penalty."""

    def penalised(ridge):
        lam = np.zeros(v.shape[1])
        for _ in range(500):
            u = v / (1 + v @ lam)[:, None]
            hessian = (s * u.T) @ u + ridge * np.eye(len(lam))
            step = np.linalg.solve(hessian, s @ u - ridge * lam)
            lam = lam + step / max(1, 2 * (-u @ step).max())
            if abs(u @ step).max() < 1e-13 and abs(step).max() <= 1e-11 * abs(lam).max():
                break
        return lam

    strongest = np.linalg.norm(s @ v) / radius * 2
    if strongest < 1e-200:
        return np.zeros(v.shape[1])
    if np.linalg.norm(lam := penalised(strongest * 1e-13)) <= radius:
        return lam

    def excess(log_share):
        return np.linalg.norm(penalised(strongest * np.exp(log_share))) - radius

    return penalised(strongest * np.exp(brentq(excess, np.log(1e-13), 0, xtol=1e-13)))


def factors(X, x, h_x, method, s=None, kernel="gaussian", log_discrete=0.0):
    """Each row's weight, as the logarithm of Nadaraya-Watson's and a factor on it."""
    z = (np.reshape(X, (len(X), np.size(X) // len(X))) - x) / h_x
    s = np.ones(len(z)) if s is None else np.asarray(s, dtype=float)
    shape = KERNELS[kernel](1.0)
    with np.errstate(divide="ignore"):
        log_k = (shape.logpdf(z) - shape.logpdf(0)).sum(axis=1) + log_discrete
    log_plain = log_k + np.log(s) - logsumexp(log_k, b=s)
    plain = np.exp(log_plain)
    if method == "nw":
        return log_plain, np.ones(len(z))
    if method == "local_linear":
        factor = 1 - z @ np.linalg.solve((plain * z.T) @ z, plain @ z)
        return log_plain, factor / (plain @ factor)
    v = z * np.exp(log_k)[:, None]
    factor = 1 / (1 + v @ tilt(v, s, 10.0 if method == "rnw" else 1e6))
    factor /= plain @ factor

    def excess(t):
        return ((plain * (1 + t * (factor - 1))) ** 2 / s).sum() - 2 * (plain**2 / s).sum()

    t = brentq(excess, 0, 1, xtol=1e-15) if method == "rnw" and excess(1) > 0 else 1
    return log_plain, 1 + t * (factor - 1)


def weights(*args, **kwargs):
    log_plain, factor = factors(*args, **kwargs)
    return np.exp(log_plain) * factor


def reflections(Y, bounds, times=12):
    """Every mirror image of the responses in the bounds, one set to a row."""
    images = [np.asarray(Y, dtype=float)]
    for walls in (bounds, bounds[::-1]):
        image = images[0]
        for wall in walls * times:
            if np.isinf(wall):
                break
            image = 2 * wall - image
            images.append(image)
    return np.array(images)


def mixture(quantity, w, Y, h_y, y, kernel="gaussian", bounds=(-np.inf, np.inf)):
    """The pdf or the cdf, at y within the bounds."""
    law, centres = KERNELS[kernel](h_y), reflections(Y, bounds)
    distances = np.subtract.outer(y, centres)
    if quantity == "pdf":
        return law.pdf(distances).sum(axis=-2) @ w
    return (law.cdf(distances) - law.cdf(bounds[0] - centres)).sum(axis=-2) @ w


def log_mixture(quantity, log_plain, factor, Y, h_y, y):
    """The logpdf, logcdf or logsf of Gaussian kernels without bounds."""
    terms = getattr(stats.norm, quantity)(np.subtract.outer(y, Y), scale=h_y)
    return logsumexp(terms + log_plain, b=factor, axis=-1)


def simulate(n, d, seed=0):
    rng = np.random.default_rng([seed, n, d])
    X = rng.standard_normal((n, d))
    return X, np.sin(2 * X[:, 0]) + (0.3 + 0.2 * abs(X[:, -1])) * rng.standard_normal(n)
