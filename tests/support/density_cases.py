"""Samples with a known conditional density, and how often the confidence limits hold it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from condens import ConditionalKDE
from scipy import stats
from scipy.stats import norm

from tests.support.designs import DESIGNS

# The body of a density is where it is over this share of its peak.
BODY = 0.05


@dataclass(frozen=True)
class Case:
    """`sample(n, rng)` gives the arguments of `fit`, and `truth` has a column for each row of X."""

    sample: Callable
    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    options: dict = field(default_factory=dict)


def design_case(name, **options):
    design = DESIGNS[name]
    x, y = design.grid()
    return Case(design.sample, x, y, design.pdf(y[:, None], x), options)


def regression_case(draw, X, law, span, **options):
    """`draw(n, rng)` gives the predictors, and `law(X)` is y's SciPy distribution."""

    def sample(n, rng):
        rows = draw(n, rng)
        return rows, law(rows).rvs(random_state=rng)

    y = np.linspace(*span, 301)
    return Case(sample, X, y, law(X).pdf(y[:, None]), options)


def weighted_case():
    """A length-biased sample of Gamma(4) responses, with the weights 1/y that undo the bias."""

    def sample(n, rng):
        x = rng.standard_normal(n)
        y = np.exp(x / 4) * rng.gamma(5, size=n)
        return x, y, 1 / y

    x, y = np.linspace(-1.28, 1.28, 21), np.linspace(0, 20, 301)
    return Case(sample, x, y, stats.gamma.pdf(y[:, None], 4, scale=np.exp(x / 4)))


def kink_case():
    def sample(n, rng):
        x = rng.random(n)
        return x, x + rng.laplace(size=n)

    return Case(sample, np.array([0.5]), np.array([0.5]), np.array([[0.5]]))


def panel_case():
    """Five visits of each subject, who has one x and most of the variance of y."""

    def sample(n, rng):
        subject = np.arange(n) // 5
        x, own = rng.standard_normal((2, n // 5))[:, subject]
        return x, x + 0.96 * own + 0.28 * rng.standard_normal(n), None, subject

    x, y = np.linspace(-1.28, 1.28, 21), np.linspace(-6, 6, 301)
    return Case(sample, x, y, norm.pdf(y[:, None], x))


def lattice(*axes):
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def normal(*columns):
    return lambda n, rng: rng.standard_normal((n, *columns))


def variants():
    line, short = np.linspace(-1.28, 1.28, 21), np.linspace(-1.28, 1.28, 5)
    plane = lattice(short, short)
    return {
        "two predictors, linear": regression_case(
            normal(2), plane, lambda X: norm(X.sum(axis=1)), (-7, 7)
        ),
        "two predictors, curved": regression_case(
            normal(2), plane, lambda X: norm(np.sin(2 * X[:, 0]), np.exp(X[:, 1] / 3) / 2), (-4, 4)
        ),
        "two predictors, one irrelevant": regression_case(
            normal(2), plane, lambda X: norm(X[:, 0]), (-6, 6)
        ),
        "a predictor and a category": regression_case(
            lambda n, rng: np.c_[rng.standard_normal(n), rng.integers(3, size=n)],
            lattice(short, [0, 1, 2]),
            lambda X: norm(X.sum(axis=1)),
            (-6, 8),
            categorical={1: "unordered"},
        ),
        "weights 1/y": weighted_case(),
        "half-normal, with y_bounds": regression_case(
            normal(), line, lambda x: stats.halfnorm(0, np.exp(x / 3)), (0, 6), y_bounds=(0, None)
        ),
        "Laplace noise": regression_case(normal(), line, stats.laplace, (-8, 8)),
        "Laplace noise, at the peak alone": kink_case(),
        "200 subjects, with groups": panel_case(),
        "steep, NW": design_case("steep", method="nw"),
        "steep, local linear": design_case("steep", method="local_linear"),
        "steep, Epanechnikov": design_case("steep", kernel="epanechnikov"),
        "steep, uniform kernel": design_case("steep", kernel="uniform"),
        "steep, plug_in": design_case("steep", bandwidth="plug_in"),
    }


def coverage(case, n, runs):
    """Shares over runs and rows of X. The band's width is over the interval's."""
    rng, truth, results = np.random.default_rng(1), case.truth, []
    body = truth > BODY * truth.max(axis=0)
    for _ in range(runs):
        model = ConditionalKDE(**case.options).fit(*case.sample(n, rng))
        lower, upper = model.confidence_interval(case.X, case.y[:, None])
        floor, ceiling = np.reshape(model.confidence_band(case.X, case.y), (2, *truth.shape))
        holds, finite = (lower <= truth) & (truth <= upper), body & np.isfinite(upper)
        width = np.mean((ceiling - floor)[finite] / (upper - lower)[finite])
        whole = ((floor <= truth) & (truth <= ceiling)).all(axis=0)
        results.append([holds[body].mean(), holds.mean(), whole.mean(), width])
    names = ["interval, body", "interval, whole grid", "band", "width of band"]
    return dict(zip(names, np.mean(results, axis=0), strict=True))


def squared_error(case, n, runs, **options):
    rng, total = np.random.default_rng(1), 0.0
    for _ in range(runs):
        dist = ConditionalKDE(**options).fit(*case.sample(n, rng)).predict_dist(case.X)
        total += np.mean((dist.pdf(case.y[:, None]) - case.truth) ** 2)
    return total / runs
