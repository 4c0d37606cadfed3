"""What the fuzz study does with each case, and what must then hold."""

import pickle

import numpy as np
from condens import (
    AdaptiveConditionalKDE,
    ConditionalKDE,
    Conformal,
    DensityChain,
    KernelDensity,
    biased,
    compat,
    demix,
    finance,
    lagged,
)
from condens._estimators.kde import KERNELS
from scipy import stats

LEVELS = np.array([[0], [1e-300], [1e-9], [0.1], [0.5], [0.9], [1 - 1e-9], [1]])


def check(condition, fault):
    assert np.all(condition), fault


def finite(values, name):
    check(np.isfinite(values), f"{name} is not finite")
    return values


def check_values(dist, grid, data):
    check(finite(dist.pdf(grid), "pdf") >= 0, "negative pdf")
    check(finite(dist.pdf(data.pick(*grid)), "pdf") >= 0, "negative pdf")
    cdf = dist.cdf(grid)
    check((cdf >= 0) & (cdf <= 1), "cdf outside [0, 1]")
    check(np.diff(cdf, axis=0) >= 0, "falling cdf")
    check(abs(cdf + dist.sf(grid) - 1) < 1e-2, "cdf + sf is not 1")


def check_logs(dist, grid, data):
    check(dist.logpdf(grid[::4]) < np.inf, "logpdf is NaN or infinite")
    check(dist.logcdf(grid[::4]) <= 0, "logcdf is NaN or positive")
    check(dist.logsf(grid[::4]) <= 0, "logsf is NaN or positive")


def check_quantiles(dist, grid, data):
    quantiles = dist.ppf(LEVELS)
    finite(quantiles[1:-1], "ppf")
    finite(dist.isf(0.2), "isf")
    finite(dist.rvs(rng=0), "rvs")
    check(~np.isnan(quantiles), "the support is NaN")
    check(brackets(dist, quantiles[3:6], LEVELS[3:6], 1e-2), "ppf does not invert cdf")


def brackets(dist, quantiles, levels, tol):
    """Whether the cdf passes each level within a few doubles of its quantile."""
    step = 4 * np.spacing(abs(quantiles))
    below, above = dist.cdf(quantiles - step), dist.cdf(quantiles + step)
    return (below <= levels + tol) & (above >= levels - tol)


def check_moments(dist, grid, data):
    mean, variance = dist.stats()
    finite(mean, "mean")
    check(finite(variance, "var") >= 0, "negative variance")
    check(finite(dist.crps(data.pick(*grid)), "crps") >= 0, "negative crps")


def check_shape(dist, grid, data):
    ends = finite(dist[0].hdr(data.pick(0.01, 0.5, 0.95, 1 - 1e-12)), "hdr")
    check(ends.size, "empty hdr")
    check(np.diff(ends.ravel()) >= 0, "hdr out of order")
    check(finite(dist[0].modes(), "modes").size, "no mode")


def check_expect(dist, grid, data):
    check(abs(dist[0].expect(np.ones_like) - 1) < 1e-3, "expect(1) is not 1")
    mean, deviation = dist[0].mean(), dist[0].std()
    allowed = 1e-2 * deviation + 64 * np.spacing(abs(mean))
    check(abs(dist[0].expect(lambda y: y - mean)) <= allowed, "expect(y) is not the mean")


LAW_CHECKS = (check_values, check_logs, check_quantiles, check_moments, check_shape, check_expect)


def grid_of(data):
    return np.sort(data.near(data.y, 36))[:, None]


def kde_options(data, rules=None):
    categories = data.categories()
    widths = [data.width(column) for column in data.X.T]
    for column in categories or ():
        widths[column] = data.pick(0, 1e-9, 0.1, 0.5)
    method = data.pick("rnw", "rnw", "rnw", "nw", "local_linear")
    return {
        "method": method,
        "bandwidth": data.pick(*rules) if rules else (widths, data.width(data.y)),
        "kernel": data.pick("gaussian", "gaussian", data.pick(*KERNELS)),
        "categorical": categories,
        "y_bounds": data.bounds(),
        "guard": data.rng.random() > 0.1,
        "tol": data.pick(0, 1e-2, 1e-4, 1e-4, 1e-6, 1e-12),
    }


def check_model(model, data):
    at, grid = data.queries(3, model.categorical), grid_of(data)
    dist = model.predict_dist(at)
    if getattr(model, "method", None) == "local_linear":
        for name, values in {"pdf": dist.pdf(grid), "cdf": dist.cdf(grid)}.items():
            finite(values, f"local linear's {name}")
        finite(dist.mean(), "local linear's mean")
    else:
        for law_check in data.rng.choice(LAW_CHECKS, 2, replace=False):
            law_check(dist, grid, data)
    return at, grid


def given_bandwidths(data):
    model = ConditionalKDE(**kde_options(data)).fit(data.X, data.y, data.weights())
    at, _ = check_model(model, data)
    check(abs(model.weights(at).sum(axis=1) - 1) < 1e-6, "weights do not sum to 1")
    diagnostics = model.diagnostics(at)
    check(~np.isnan(diagnostics.tilt), "the tilt is NaN")
    check(finite(diagnostics.effective_size, "effective_size") > 0, "no effective size")


def rules(data):
    options = kde_options(data, ["cv_ml", "cv_ls", "normal_reference"] * 3 + ["plug_in"])
    model = ConditionalKDE(**options, gap=data.pick(0, 0, 0, 1, "auto"))
    model.fit(data.X, data.y, data.weights())
    check(model.bandwidth_x_ >= 0, "a bandwidth is NaN")
    check_model(model, data)


def either_estimator(data, **options):
    if data.pick(True, False, False):
        return AdaptiveConditionalKDE(**options)
    rule = data.pick("cv_ml", "cv_ml", "cv_ml", "cv_ls", "normal_reference")
    return ConditionalKDE(bandwidth=rule, kernel=data.pick("gaussian", "biweight"), **options)


def responses(data):
    y = data.response()
    data.y = y.astype(float)
    response = data.pick("auto", "auto", "auto", "discrete")
    model = either_estimator(data, y_bounds=data.bounds(), response=response)
    if isinstance(model, ConditionalKDE):
        model.set_params(y_scale=data.pick("auto", "auto", "auto", "log"))
    check_model(model.fit(data.X, y, data.weights()), data)


def tables(data):
    """Every kind of column, with gaps, unseen levels and groups."""
    X, at, periods = data.table(3)
    data.y = data.pick(data.y, data.response().astype(float))
    model = either_estimator(data, circular=periods).fit(X, data.y, data.weights(), data.groups())
    dist = model.predict_dist(at)
    for law_check in data.rng.choice(LAW_CHECKS, 2, replace=False):
        law_check(dist, grid_of(data), data)
    check(model.novelty(at) >= 0, "novelty is NaN")
    check(np.isclose(model.predict(at[:1]), dist[0].mean(), 1e-9, 0), "a row differs on its own")
    check(pickle.loads(pickle.dumps(dist)).median() == dist.median(), "a pickle differs")
    if data.rng.random() < 0.1:
        check("nan" not in str(model.summary()), "the summary has a NaN")


def plain_density(data):
    widths = [data.width(column) for column in data.X.T]
    data.y = data.X[:, 0]
    model = KernelDensity(
        data.pick(widths, widths, "cv_ml", "cv_ls", "scott"),
        kernel=data.pick("gaussian", data.pick(*KERNELS)),
        bounds=(ends := data.bounds()) and {0: ends},
        circular=data.pick(None, None, {data.d - 1: 10 * widths[-1]}),
    ).fit(data.X, sample_weight=data.weights())
    at = data.queries(5)
    check(model.pdf(at) >= 0, "pdf is NaN or negative")
    check(model.logpdf(at) < np.inf, "logpdf is NaN or infinite")
    check(abs(model.cdf(at) - 0.5) <= 0.5, "cdf outside [0, 1]")
    finite(model.sample(3, random_state=0), "a draw")
    check(model.grid(4)[1] >= 0, "the grid is NaN or negative")


def conformal(data):
    """By construction it covers its share of the rows that calibrated it."""
    y, level = data.pick(data.y, data.response()), data.pick(0.1, 0.5, 0.5, 0.8)
    model = either_estimator(data).fit(data.X[::2], y[::2])
    X, y = data.X[1::2], y[1::2]
    lower, upper = Conformal(model).fit(X, y).predict_interval(X, level)
    check(lower <= upper, "an interval is NaN or out of order")
    room = 4 * np.spacing(np.abs(y, dtype=float))
    check(np.mean((lower - room <= y) & (y <= upper + room)) >= level, "too few rows are covered")


def chain(data):
    X, at, periods = data.table(2)
    Y = np.column_stack([data.response(), data.pick(data.y, data.response())])
    model = DensityChain(either_estimator(data, circular=periods), order=data.pick(None, [1, 0]))
    dist = model.fit(X, Y, data.weights(), data.groups()).predict_dist(at)
    check(dist.logpdf(finite(dist.rvs((3, 2), rng=0), "rvs")) < np.inf, "logpdf is NaN")
    check(dist.logpdf(Y[:2]) < np.inf, "logpdf is NaN or infinite")
    finite(dist.mean(), "mean")


def inference(data):
    model = ConditionalKDE(**kde_options(data)).fit(data.X, data.y, data.weights())
    at, grid = data.queries(2, model.categorical), grid_of(data)[::4]
    level = data.pick(0.95, 0.95, 1e-9, 1 - 1e-12)
    if data.pick(True, False, False):
        bias, variance = model.asymptotics(at, grid)
        check(~np.isnan(bias), "the bias is NaN")
        check(variance >= 0, "the variance is NaN or negative")
    else:
        limits = data.pick(model.confidence_interval, model.confidence_band)
        lower, upper = limits(at, grid, level)
        check((lower >= 0) & (upper >= lower), "limits are NaN or out of order")


def promise(data):
    options = kde_options(data) | {"method": data.pick("rnw", "nw"), "guard": True}
    tol, weights = data.pick(1e-2, 1e-4, 1e-4, 1e-6), data.weights()
    at, grid = data.queries(3, options["categorical"]), grid_of(data)
    exact, dist = (
        ConditionalKDE(**options | {"tol": t}).fit(data.X, data.y, weights).predict_dist(at)
        for t in (0, tol)
    )
    typical = exact.ppf([[0.02], [0.3], [0.5], [0.7], [0.98]])
    grid = np.sort(np.r_[grid.ravel(), typical.ravel()])[:, None]
    for y in (grid, typical[2]):
        check(abs(dist.cdf(y) - exact.cdf(y)) <= tol, "cdf breaks tol")
        density = dist.pdf(y)
        check(density >= 0, "negative pdf")
        errors = abs(density - exact.pdf(y))
        if not np.all(errors <= tol * exact.pdf(grid).max(axis=0)):
            peaks = [law.pdf(np.r_[law.modes(), data.y[:3000]]).max() for law in exact]
            check(errors <= tol * np.array(peaks), "pdf breaks tol")
    got, logs = dist.logpdf(grid[::5]), exact.logpdf(grid[::5])
    check(np.isclose(got, logs, rtol=1e-12, atol=100 * tol), "logpdf breaks tol")
    check(brackets(exact, dist.ppf(LEVELS[2:7]), LEVELS[2:7], tol), "ppf breaks tol")
    mean, deviation = exact.mean(), exact.std()
    allowed = 10 * tol * deviation + 64 * np.spacing(abs(mean))
    check(abs(dist.mean() - mean) <= allowed, "mean breaks tol")
    check(abs(dist.std() - deviation) <= allowed, "std breaks tol")


def adaptive(data):
    model = AdaptiveConditionalKDE(
        categorical=data.categories(), y_bounds=data.bounds(), gap=data.pick(0, 0, 0, 1)
    )
    model.fit(data.X, data.y, data.weights())
    for _ in range(2):
        at, _ = check_model(model, data)
    check(pickle.loads(pickle.dumps(model)).predict(at) == model.predict(at), "a pickle differs")


def drop_in(data):
    table = np.c_[data.y, data.X]
    types = "".join(data.pick("c", "c", "c", "o", "u") for _ in table.T)
    widths = [
        data.width(column) if kind == "c" else data.pick(0, 1e-9, 0.3, 0.9, 1)
        for column, kind in zip(table.T, types, strict=True)
    ]
    bw = data.pick(*[widths] * 20, *["normal_reference"] * 8, "cv_ml", "cv_ls")
    at, split = data.near(table, 9), data.pick(1, 1, data.d)
    if data.pick(True, False):
        model, points = compat.KDEMultivariate(table, types, bw), [at]
    else:
        sides, method = np.hsplit(table, [split]), data.pick("nw", "rnw")
        model = compat.KDEMultivariateConditional(
            *sides, types[:split], types[split:], bw, method=method
        )
        points = np.hsplit(at, [split])
    check(model.pdf(*points) >= 0, "pdf is NaN or negative")
    check(model.cdf(*points) >= 0, "cdf is NaN or negative")
    check(~np.isnan(model.loo_likelihood(model.bw, np.log)), "loo_likelihood is NaN")
    check(~np.isnan(model.imse(model.bw)), "imse is NaN")


def series(data):
    lags = data.pick(1, 2, data.n, 0, -1, 2**62, [1, 3], [2, 2], [], 1.5, np.uint8(3), True)
    horizon = data.pick(1, 1, 2, 0, data.n, 2**70, np.int8(127), np.uint64(2))
    X, y = lagged(data.y, lags, horizon)
    check(len(X) == len(y) > 0 and y[-1] == data.y[-1], "lagged rows are out of step")


def biased_samples(data):
    y, half = data.y, data.n // 2
    halves, tables = [y[:half], y[half:]], [data.X[:half], data.X[half:]]
    slope = data.pick(0, 1, 1e3) / (np.ptp(y) + 1e-300)
    design = data.pick(stats.uniform, stats.norm)
    fit = data.pick(
        lambda: biased.length_biased(abs(y)),
        lambda: biased.vardi(halves, [np.ones_like, np.abs]),
        lambda: biased.vardi(tables, log_weights=np.c_[data.X[:, 0], y]),
        lambda: biased.density_ratio(tables),
        lambda: biased.selection_model(halves, lambda x, t: np.c_[0 * x, t[0] * x], [slope]),
        lambda: biased.bait_model(data.rng.random(data.n), data.X, design()),
    )()
    check(fit.masses >= 0, "a mass is NaN or negative")
    check(abs(fit.masses.sum() - 1) < 1e-9, "masses do not sum to 1")
    at = np.sort(data.near(fit.points.reshape(data.n, -1)[:, 0], 5))
    check(np.diff(fit.cdf(at, column=0)) >= 0, "falling cdf")
    finite(fit.quantile(0.3), "quantile")
    check(~np.isnan(fit.mean().se), "a standard error is NaN")
    fit.summary()
    check(fit.density(at, column=0) >= 0, "density is NaN or negative")


def demixing(data):
    x = abs(data.y) if data.pick(True, False) else 5 * abs(data.y) / (abs(data.y).max() or 1)
    u = abs(data.X[:, 0]) / data.pick(1, abs(data.X[:, 0]).max() or 1)
    family = data.pick(demix.Exponential(), demix.Power(2.5), demix.Switching(2, 2.25, 2))
    support = (0, data.pick(1e-9, 3, 3, 3, 1e3))
    if data.pick(True, False, False):
        finite(demix.smooth_inverse_utility(u, x)(u), "the smooth curve")
        return
    mix = data.pick(
        lambda: demix.fit_sample(x, stats.expon(scale=x.mean() or 1), family, support=support),
        lambda: demix.fit_curve(u, x, family, support=support),
    )()
    check(mix.masses >= 0, "a mass is NaN or negative")
    finite([mix.mean(), mix.df], "the mean or df")


def markets(data):
    pick, sizes = data.pick, (1e-8, 1e-3, 0.04, 0.04, 0.5, 0.5, 4, 1e3)
    if pick(True, True, True, False):
        model = finance.Heston(*(pick(*sizes) for _ in range(4)), pick(-1, -0.7, 0, 0.999999))
        strikes, maturity = abs(data.near(data.y, 3)), pick(1e-4, 0.1, 0.1, 1, 1, 50)
        forward = pick(1.0, strikes[0], strikes[0])
        check(finite(model.price(strikes, maturity, forward), "price") >= 0, "negative price")
        check(finite(model.pdf(strikes, maturity, forward), "pdf") >= 0, "negative pdf")
        return
    moves = data.rng.choice(data.y - np.median(data.y), 400)
    closes = pick(1e-9, 100, 1e100) * np.exp(np.cumsum(moves / (abs(moves).max() or 1) / 20))
    p = finance.physical_density(closes, pick(1, 30), method=pick("historical", "conditional"))
    returns = np.sort(finite(p.ppf([1e-9, 0.1, 0.5, 0.9]), "ppf"))
    check(finite(p.pdf(returns), "pdf") >= 0, "negative pdf")
    check(np.diff(p.cdf(returns)) >= 0, "falling cdf")
