"""One small model of each kind, saved beside its answers, which every later release must open.

`python -m tests.saved.models` adds the files that the current format lacks. Never replace one.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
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
)
from condens._saving.saved import FORMAT
from scipy import stats

FOLDER = Path(__file__).parent
GRID = np.linspace(0.2, 3, 5)[:, None]
FRAME = pd.DataFrame(
    {
        "day": pd.to_datetime(["2020-01-09", "2020-02-01"]),
        "site": ["north", "south"],
        "size": pd.Categorical(["large", "small"], ["small", "large"], ordered=True),
    }
)
RETURNS = np.array([0.97, 1.0, 1.02])


def law(model, X):
    dist = model.predict_dist(X)
    return [dist.pdf(GRID), dist.cdf(GRID), dist.ppf(0.3), dist.mean()]


def population(fit, bandwidth=None):
    return [fit.masses, fit.mean().value, fit.mean().se, fit.density([1, 2], bandwidth=bandwidth)]


def biased_results(saved):
    texts = [saved["summary"].as_text(), str(saved["error"])]
    return [*population(saved["fit"], 0.3), saved["estimate"].conf_int(), *map(len, texts)]


def demix_results(saved):
    curve, inversion, mixture = saved["curve"], saved["inversion"], saved["mixture"]
    return [
        saved["anchor"].slope,
        [family.inverse_utility(0.1, 0.5) for family in saved["families"]],
        [curve(1.0), curve.se(1.0), curve.slope(1.0)],
        saved["moments"].conf_int(),
        [inversion.value, inversion.window, saved["utility"](1.1), saved["nobody"].share(1.0)],
        mixture.masses,
        mixture.interval(),
    ]


QUESTIONS = {
    "kde": lambda m: [*law(m, [1, 2]), *m.confidence_interval([1, 2], 1), m.search_.loss],
    "kde-frame": lambda m: [*law(m, FRAME), m.weights(FRAME).toarray(), m.bandwidth_x_],
    "kde-dask": lambda m: law(m, [0.2, 0.7]),
    "adaptive": lambda m: [*law(m, FRAME), m.feature_importances_],
    "kde-counts": lambda m: [*law(m, [1, 2]), m.predict_dist([1, 2]).pmf(1)],
    "kde-claims": lambda m: [*law(m, [1, 2]), *m.bandwidth_, m.bandwidth_.mass_x],
    "adaptive-trees": lambda m: law(m, [[0.5, 1, -1], [1, np.nan, 0]]),
    "adaptive-panel": lambda m: law(m, [1, 9]),
    "conformal": lambda m: m.predict_interval([1, 2]),
    "chain": lambda m: [m.predict([1, 2]), m.predict_dist([1, 2]).logpdf([1, 0.5])],
    "distributions": lambda parts: [parts[0].cdf(GRID), parts[1].pdf([1, 0.5]), parts[2].x],
    "compat-plain": lambda m: [m.pdf(), m.cdf(), m.imse(m.bw)],
    "compat-conditional": lambda m: [m.pdf(), m.cdf(), m.bw],
    "compat-regression": lambda m: [*m.fit(), m.bw],
    "compat-scipy": lambda m: [m(m.dataset), m.covariance, m.covariance_factor()],
    "density": lambda m: [m.pdf([[1, 1], [2, 7]]), m.cdf([[1, 1]]), m.bandwidth_],
    "biased-vardi": lambda fit: [*population(fit), fit.log_ratio(1).se],
    "biased-ratio": lambda fit: [*population(fit), fit.params, fit.cov],
    "biased-bait": lambda fit: [*population(fit), fit.params, fit.cov],
    "biased-selection": lambda m: [*population(m, 0.3), m.params, m.cov, m.log_ratio(1).se],
    "biased-results": biased_results,
    "biased-truncated": lambda fit: [fit.cdf([1, 1.5]), fit.mean(lambda x: x <= 1).conf_int()],
    "biased-conditional": lambda fit: [*law(fit, [1, 2]), *fit.confidence_interval([1, 2], 1)],
    "demix-results": demix_results,
    "demix-sample": lambda mix: [mix.masses, mix.interval(), mix.weight(1.0)],
    "demix-curve": lambda mix: [mix.moments, mix.df],
    "demix-investors": lambda investors: [investors.share(RETURNS), investors.zone],
    "finance-heston": lambda fit: [fit.rmse, fit.density(30).pdf(RETURNS)],
    "finance-gjr": lambda k: [
        k(RETURNS),
        k.utility(RETURNS),
        k.q.cdf(RETURNS),
        k.p.mean(),
        k.p.garch,
    ],
    "finance-results": lambda parts: [*parts[0], parts[1].pvalue, parts[2].atm_vol, parts[3]],
    "finance-kernel": lambda k: [k(RETURNS), k.q.cdf(RETURNS), k.p.cdf(RETURNS), k.support],
}


def answers(name, model):
    return np.concatenate([np.ravel(part) for part in QUESTIONS[name](model)])


def models():
    rng = np.random.default_rng(0)
    x, noise = rng.gamma(3, 0.5, (2, 80))
    y, weights = np.sqrt(x) * noise, rng.integers(4, size=80)
    frame = FRAME.sample(80, replace=True, random_state=0).reset_index(drop=True)
    frame = frame.assign(
        day=pd.date_range("2020-01-01", periods=80), site=np.where(x > 1.5, "north", "south")
    )
    yield "kde", ConditionalKDE().fit(x, y)
    yield "kde-frame", ConditionalKDE(kernel="biweight", y_bounds=(0, 20)).fit(frame, y, weights)
    censored = (y - 1).clip(0)
    yield "adaptive", AdaptiveConditionalKDE(y_bounds=(0, np.inf)).fit(frame, censored, 1 + weights)
    counts = np.floor(x * noise).astype(int)
    claims = ConditionalKDE(y_scale="log").fit(x, censored)
    chain = DensityChain().fit(x, np.column_stack([counts, censored]))
    yield "kde-counts", ConditionalKDE().fit(x, counts)
    yield "kde-claims", claims
    yield "chain", chain
    subjects = np.arange(80) // 4
    a, b, c, error = np.random.default_rng(1).standard_normal((4, 600))
    steps = 2 * (a > 0) * (b > 0) + np.sin(a + b + c) + 0.2 * error
    yield "adaptive-trees", AdaptiveConditionalKDE(gap=0).fit(np.c_[a, b, c], steps)
    yield "adaptive-panel", AdaptiveConditionalKDE().fit(x[subjects], y, groups=subjects)
    yield "conformal", Conformal(ConditionalKDE().fit(x[:40], y[:40])).fit(x[40:], y[40:])
    parts = claims.predict_dist([1, 2]), chain.predict_dist([1, 2]), claims.bandwidth_
    yield "distributions", parts
    yield "compat-plain", compat.KDEMultivariate([x, weights], "co", "cv_ml")
    yield (
        "compat-conditional",
        compat.KDEMultivariateConditional(y, [x, weights], "c", "cu", "cv_ml"),
    )
    yield "compat-regression", compat.KernelReg(y, [x, weights], "co")
    yield "compat-scipy", compat.gaussian_kde([x, y], "silverman", weights)
    yield (
        "density",
        KernelDensity(bounds=(0, None), circular={1: 6}).fit(np.c_[x, y], None, weights),
    )
    yield "biased-vardi", biased.vardi([x, y], [np.ones_like, np.sqrt])
    yield "biased-ratio", biased.density_ratio({"controls": x, "cases": y})
    yield "biased-bait", biased.bait_model(rng.random(80), x, stats.uniform())
    yield (
        "demix-sample",
        demix.fit_sample(
            2 * rng.beta(1.2, 1.6, 200),
            stats.expon(),
            demix.Exponential(),
            support=(0, 3),
            x_range=(0, 2),
        ),
    )
    u = np.linspace(0.1, 1, 80)
    yield (
        "demix-curve",
        demix.fit_curve(u, u + u * u + u**3 / 3 + (x - 1.5) / 99, demix.Power(3), support=(0, 3)),
    )
    yield from small_results(x, y, u)

    # Dask comes last, since it changes how errors are pickled.
    import dask.array as da

    # Only past ten million rows does a fit keep bins alone.
    many = [da.from_array(column, 1_000_000) for column in rng.random((2, 10_500_000))]
    yield "kde-dask", ConditionalKDE(bandwidth=(0.5, 0.5), tol=1e-3).fit(*many)
    market = finance.simulate_market("hump", 30)
    chain = finance.OptionChain.from_frame(market.quotes)
    yield "finance-heston", finance.calibrate_heston(chain)
    p = finance.physical_density(market.closes, 30, method="conditional")
    kernel = finance.pricing_kernel(finance.mixture_density(chain, 30), p)
    yield "finance-kernel", kernel
    p = finance.physical_density(market.closes[-261:], 30, premium=0.05)
    gjr = finance.pricing_kernel(finance.calibrate_heston(chain).density(30), p)
    yield "finance-gjr", gjr
    results = gjr.band(replicates=19), gjr.test_monotone(replicates=19)
    yield "finance-results", (*results, chain.expiries[0], p.garch)
    yield "demix-investors", kernel.investors()


def small_results(x, y, u):
    yield (
        "biased-selection",
        biased.selection_model([x, y], lambda x, theta: np.outer(np.log(x), [0, *theta]), [1]),
    )
    yield "biased-truncated", biased.truncated(x, lower=x - y, observed=y > 0.3)
    rows = np.column_stack([x, y])
    yield "biased-conditional", biased.vardi([rows[:40], rows[40:]], [1, y]).conditional(1)
    fit = biased.length_biased(x)
    error = biased.OverlapError("no overlap")
    yield (
        "biased-results",
        {"fit": fit, "estimate": fit.mean(), "summary": fit.summary(), "error": error},
    )

    returns = np.linspace(0.8, 1.2, 33)
    hump = demix.MarketUtility(
        returns, returns - np.cos(20 * returns) / 100, 1 + np.sin(20 * returns) / 5
    )
    switching, levels = demix.Switching(2, 2.25, 2), 5 + 4 * u
    psi = switching.inverse_utility(levels[:, None], [0.5, 1, 2]).mean(axis=1) + (x - 1.5) / 9
    curve = demix.smooth_inverse_utility(u, np.expm1(u) + (x - 1.5) / 999, degree=5)
    yield (
        "demix-results",
        {
            "anchor": demix.Anchor(0, 0, 1),
            "families": [
                demix.Exponential(),
                demix.Power(3),
                switching,
                switching.from_market(hump),
            ],
            "curve": curve,
            "moments": demix.moments(curve, 2),
            "inversion": demix.kernel_inversion(
                np.exp, 1, support=(0.5, 1.5), u_range=(0, 1.5), order=2, noise=0
            ),
            "utility": hump,
            "nobody": demix.investors(demix.MarketUtility(returns, np.log(returns), 1 / returns)),
            "mixture": demix.fit_curve(levels, psi, switching, (0, 4), grid_size=8),
        },
    )


if __name__ == "__main__":
    for name, model in models():
        if not (path := FOLDER / f"{name}.{FORMAT}.pickle").exists():
            path.write_bytes(pickle.dumps((model, answers(name, model)), protocol=4))
