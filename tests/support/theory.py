"""The paper's case for RNW, checked with the estimator itself.

Biases are exact: the rows are the nodes of a quadrature, weighted by the true joint density, which
gives the estimate's limit as n grows at a fixed bandwidth. Throughout, Y = slope × X + N(0, 1).
"""

import numpy as np
from condens import ConditionalKDE
from scipy import stats
from scipy.stats import norm

from tests.support.designs import AR_COEFFICIENT, DESIGNS

K2, K3 = 1 / (2 * np.sqrt(np.pi)), 1 / (4 * np.sqrt(np.pi))
ESTIMATORS = {
    "NW": {"method": "nw"},
    "local linear": {"method": "local_linear"},
    "RNW": {"method": "rnw"},
    "RNW, no guard": {"method": "rnw", "guard": False},
}


def limit(h, x, design=norm.pdf, edge=-np.inf, **options):
    """The estimator near `x`, from endless rows whose x has density `design` above `edge`."""
    nodes, weights = np.polynomial.legendre.leggauss(120)
    low, high = max(x - 8 * h, edge), x + 8 * h
    xs = (low + high + (high - low) * nodes) / 2
    X, Y = np.meshgrid(xs, x + np.arange(-9, 9, h / 1.5))
    shares = weights * design(X) * norm.pdf(Y - X)
    model = ConditionalKDE(bandwidth=(h, h), tol=0, **options)
    return model.fit(X.ravel(), Y.ravel(), shares.ravel())


def bias(model, x, y):
    return model.predict_dist([x])[0].pdf(y) - norm.pdf(y - x)


def theorem_bias(h, x, y, slope=1.0):
    """Equations (4) and (9)."""
    residual = y - slope * x
    return h**2 / 2 * (1 + slope**2) * (residual**2 - 1) * norm.pdf(residual)


def design_bias(h, x, y):
    """What equation (2) adds for NW where x is standard normal, so that g′/g = -x."""
    return h**2 * -x * (y - x) * norm.pdf(y - x)


def interior(h, x=1.0):
    """Each exact value over its formula. Biases are compared by least squares over y."""
    y = x + np.linspace(-4, 4, 81)
    plain = theorem_bias(h, x, y)
    formulas = {"NW": plain + design_bias(h, x, y), "local linear": plain, "RNW": plain}
    row = {"h": h}
    for name, formula in formulas.items():
        model = limit(h, x, **ESTIMATORS[name])
        row[f"bias of {name}"] = bias(model, x, y) @ formula / (formula @ formula)
    # The paper's kernel integrates to 1, and that of `tilt` peaks at 1.
    tilt = model.diagnostics([x]).tilt[0, 0] * np.sqrt(2 * np.pi)
    return row | {"λ": tilt / (h * -x / K3)}


def boundary_bias(name, h, depth):
    """The largest bias over y, at `depth` bandwidths inside the edge of a uniform x."""
    x = depth * h
    model = limit(h, x, np.ones_like, edge=0.0, **ESTIMATORS[name])
    return np.abs(bias(model, x, np.linspace(-4, 4, 81))).max()


def boundary_order(name, depth, h=0.02):
    """The power of h at which the bias falls."""
    if depth == 0 and name == "RNW, no guard":
        return "no estimate"
    return np.log2(boundary_bias(name, h, depth) / boundary_bias(name, h / 2, depth))


def variance_ratio(h, runs, n=5000):
    """The variance of RNW at x = y = 0 over Theorem 1's."""
    rng, estimates = np.random.default_rng(0), []
    for _ in range(runs):
        x, noise = rng.standard_normal((2, n))
        model = ConditionalKDE(bandwidth=(h, h), tol=0).fit(x, x + noise)
        estimates.append(model.predict_dist([0]).pdf(0))
    return np.var(estimates) / (K2**2 * norm.pdf(0) / (n * h * h * norm.pdf(0)))


def standardised_errors(n, runs, x=0.5, y=1.0):
    """RNW's errors on an AR(1) series at h = n^(-1/6), by Theorem 1's bias and variance."""
    h, rng, design = n ** (-1 / 6), np.random.default_rng(0), DESIGNS["AR(1)"]
    model = ConditionalKDE(bandwidth=(h, h))
    estimates = [model.fit(*design.sample(n, rng)).predict_dist([x])[0].pdf(y) for _ in range(runs)]
    truth, marginal = design.pdf(y, x), norm.pdf(x, scale=(1 - AR_COEFFICIENT**2) ** -0.5)
    errors = np.array(estimates) - truth - theorem_bias(h, x, y, AR_COEFFICIENT)
    return errors / np.sqrt(K2**2 * truth / (n * h * h * marginal))


def normal_limit(n, runs):
    errors = standardised_errors(n, runs)
    return {
        "n": n,
        "mean": errors.mean(),
        "sd": errors.std(),
        "skewness": stats.skew(errors),
        "Shapiro-Wilk p": stats.shapiro(errors).pvalue,
    }
