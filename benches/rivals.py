"""The fastest things that a skilled user would write instead of installing condens.

All but the forest compute the plain Nadaraya-Watson estimate, which is less work than RNW.
"""

import functools
import itertools

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize

SQRT_2PI = np.sqrt(2 * np.pi)


def simulate(n, d, seed=0):
    """Normal predictors and a heteroscedastic sine. Columns after the second are irrelevant."""
    rng = np.random.default_rng([seed, n, d])
    X = rng.standard_normal((n, d))
    mean = np.sin(2 * X[:, 0]) + (0.5 * X[:, 1] if d > 1 else 0)
    return X, mean + (0.3 + 0.2 * abs(X[:, 0])) * rng.standard_normal(n)


def reference_bandwidths(X, y):
    factor = 1.06 * len(y) ** (-1 / (5 + X.shape[1]))
    return factor * X.std(0), factor * y.std()


def grid_points(x, y, size=200):
    """The grid that the speed goals use: the middle 98% of x, and all of y."""
    return np.linspace(*np.quantile(x, [0.01, 0.99]), size), np.linspace(y.min(), y.max(), size)


def _gauss(at, centres, h):
    k = np.subtract.outer(at / (h * 2**0.5), centres / (h * 2**0.5))
    k *= k
    np.minimum(k, 300, out=k)  # keeps slow subnormal numbers out of the products
    return np.exp(np.negative(k, out=k), out=k)


def numpy_grid(x, y, h_x, h_y, x_grid, y_grid):
    """Exact, as chunked matrix products. Shape (len(y_grid), len(x_grid))."""
    joint, marginal = 0, 0
    for i in range(0, len(x), 500):
        k = _gauss(x_grid, x[i : i + 500], h_x)
        joint = joint + _gauss(y_grid, y[i : i + 500], h_y) @ k.T
        marginal = marginal + k.sum(1)
    return joint / (marginal * h_y * SQRT_2PI)


def numpy_binned_grid(x, y, h_x, h_y, x_grid, y_grid, bins=512):
    """Linear binning, then two matrix products. Error about 1e-3 of the peak at a million rows."""
    x_nodes, y_nodes = (np.linspace(v.min(), v.max() + 1e-9, bins) for v in (x, y))
    u, v = ((w - nodes[0]) / (nodes[1] - nodes[0]) for w, nodes in ((x, x_nodes), (y, y_nodes)))
    i, j = u.astype(int), v.astype(int)
    u, v, cell = u - i, v - j, i * bins + j
    corners = (0, (1 - u) * (1 - v)), (1, (1 - u) * v), (bins, u * (1 - v)), (bins + 1, u * v)
    counts = sum(np.bincount(cell + offset, share, bins**2) for offset, share in corners)
    rows = _gauss(x_grid, x_nodes, h_x) @ counts.reshape(bins, bins)
    return _gauss(y_grid, y_nodes, h_y) @ rows.T / (rows.sum(1) * h_y * SQRT_2PI)


def kdepy_grid(x, y, h_x, h_y, size=200):
    """The fastest published route: a joint FFT estimate on its own grid, normalised by rows."""
    from KDEpy import FFTKDE

    grid, joint = FFTKDE(bw=1).fit(np.c_[x / h_x, y / h_y]).evaluate((size, size))
    joint = joint.reshape(size, size)
    return joint.T / (joint.sum(1) * (grid[1, 1] - grid[0, 1]) * h_y)


def numpy_pairs(X, y, h_x, h_y, X_new, y_new):
    """Exact f(y_new[i] | X_new[i]), in cache-sized chunks."""
    a, b = X / h_x, X_new / h_x
    train = np.c_[a, -0.5 * (a * a).sum(1), np.ones(len(a))].T.copy()
    query = np.c_[b, np.ones(len(b)), -0.5 * (b * b).sum(1)]
    out = np.empty(len(y_new))
    for i in range(0, len(y_new), 8):
        w = query[i : i + 8] @ train
        np.exp(np.maximum(w, -300, out=w), out=w)
        out[i : i + 8] = np.einsum("ij,ij->i", w, _gauss(y_new[i : i + 8], y, h_y)) / w.sum(1)
    return out / (h_y * SQRT_2PI)


def numpy_binned_pairs(X, y, h_x, h_y, X_new, y_new):
    """The same for two or three predictors, by linear binning and a separable convolution."""
    per_bandwidth = 3 if X.shape[1] == 2 else 2
    step = np.append(h_x, h_y) / per_bandwidth
    rows = np.c_[X, y] / step
    origin = rows.min(0) - 1
    rows, queries = rows - origin, np.c_[X_new, y_new] / step - origin
    cells, shape = rows.astype(int), rows.max(0).astype(int) + 3
    strides = np.cumprod(np.r_[1, shape[:0:-1]])[::-1]
    within, first, counts = rows - cells, cells @ strides, 0
    for corner in itertools.product((0, 1), repeat=len(step)):
        sides = (w if up else 1 - w for w, up in zip(within.T, corner, strict=True))
        share = functools.reduce(np.multiply, sides)
        counts = counts + np.bincount(first + np.dot(corner, strides), share, shape.prod())
    # Binning and interpolation add the rest of the kernel's variance.
    joint, width = counts.reshape(shape), np.sqrt(per_bandwidth**2 - 1 / 3)
    for axis, size in enumerate(shape):
        kernel = _gauss(np.arange(size), np.arange(size), width) / (width * SQRT_2PI)
        kernel[kernel < 1e-30] = 0
        joint = np.moveaxis(np.tensordot(kernel, joint, (1, axis)), 0, axis)
    read = functools.partial(map_coordinates, order=1, mode="nearest")
    with np.errstate(invalid="ignore"):
        return read(joint, queries.T) / read(joint.sum(-1), queries[:, :-1].T) / step[-1]


@functools.cache
def _compiled_leave_one_out():
    import numba

    @numba.njit(fastmath=True)
    def leave_one_out(columns, precision):
        p, n = columns.shape  # row 0 is y
        value, gradient, squares, ex = 0.0, np.zeros(p), np.empty((p, n)), np.empty(n)
        for i in range(n):
            ex[:] = 0
            for k in range(p):
                for j in range(n):
                    squares[k, j] = (columns[k, j] - columns[k, i]) ** 2
                if k:
                    for j in range(n):
                        ex[j] += precision[k] * squares[k, j]
            ex[i] = 1e30
            exy = ex + precision[0] * squares[0]
            least_x, least_xy = ex.min(), exy.min()
            for j in range(n):
                ex[j] = np.exp(least_x - ex[j]) if ex[j] - least_x < 25 else 0.0
                exy[j] = np.exp(least_xy - exy[j]) if exy[j] - least_xy < 25 else 0.0
            marginal, joint = ex.sum(), exy.sum()
            value += np.log(joint / marginal) + least_x - least_xy
            for k in range(p):
                in_joint = in_marginal = 0.0
                for j in range(n):
                    in_joint += exy[j] * squares[k, j]
                    in_marginal += ex[j] * squares[k, j]
                gradient[k] += (in_marginal / marginal if k else 0.0) - in_joint / joint
        return value / n, gradient / n

    return leave_one_out


def numba_cv(X, y):
    """Likelihood cross-validation by L-BFGS with exact gradients: (h_x, h_y)."""
    columns = np.ascontiguousarray(np.c_[y, X].T)
    start = 0.5 / (1.06 * columns.std(1) * len(y) ** (-1 / (4 + len(columns)))) ** 2

    def loss(log_ratio):
        precision = start * np.exp(log_ratio)
        value, gradient = _compiled_leave_one_out()(columns, precision)
        gradient = gradient * precision
        gradient[0] += 0.5
        return -(value + 0.5 * np.log(precision[0] / np.pi)), -gradient

    best = minimize(
        loss,
        np.zeros(len(columns)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-14, 16)] * len(columns),
        options={"ftol": 1e-7, "gtol": 1e-5, "maxfun": 100},
    )
    h = np.sqrt(0.5 / (start * np.exp(best.x)))
    return h[1:], h[0]


LEVELS = np.arange(1, 20) / 20


def forest_quantiles(X, y, X_new):
    """Fit a quantile forest and predict the quantiles at LEVELS. Shape (len(X_new), 19)."""
    from quantile_forest import RandomForestQuantileRegressor

    forest = RandomForestQuantileRegressor(
        min_samples_leaf=10, max_samples_leaf=None, n_jobs=-1, random_state=0
    )
    return forest.fit(X, y).predict(X_new, quantiles=list(LEVELS))


def pinball_loss(quantiles, y):
    error = y[:, None] - quantiles
    return (error * (LEVELS - (error < 0))).mean()
