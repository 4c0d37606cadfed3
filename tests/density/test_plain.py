"""The inner layer of plain densities, against sums over every row and many images."""

import numpy as np
import pytest
from condens._density.bandwidths import choose_bandwidths
from condens._density.domains import Domain
from condens._density.plain import PlainDensity
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_simpson
from scipy.special import logsumexp
from scipy.stats import norm

DOMAINS = {
    "line": Domain(),
    "above": Domain(lower=0.0),
    "below": Domain(upper=2.0),
    "between": Domain(0.0, 2.0),
    "circle": Domain.circle(2.0),
}
each_domain = pytest.mark.parametrize("name", DOMAINS)


def copies(values, name):
    """Of the rows, where the library makes images of the points."""
    turns = np.arange(-12, 13)[:, None]
    return {
        "line": values[None],
        "above": np.array([values, -values]),
        "below": np.array([values, 4 - values]),
        "between": np.vstack([values + 4 * turns, -values + 4 * turns]),
        "circle": values + 2 * turns,
    }[name]


def log_kernels(rows, names, widths, points):
    """Shape (points, rows)."""
    return sum(
        logsumexp(norm.logpdf(at[:, None, None], copies(values, name), width), axis=1)
        for values, name, width, at in zip(rows, names, widths, points.T, strict=True)
    )


def sample(n, columns, seed=0):
    rng = np.random.default_rng(seed)
    return list(2 * rng.beta(1, 3, (columns, n))), rng.exponential(size=n)


@each_domain
@pytest.mark.parametrize("widths", [[0.02], [1.5], [0.05, 0.3]])
def test_it_keeps_its_digits_in_the_tails(name, widths):
    names = [name, "between"][: len(widths)]
    rows, weights = sample(220, len(widths))
    rows[0] *= 0.6
    points = np.random.default_rng(1).uniform(0, 2, (210, len(widths)))
    domains = [DOMAINS[name] for name in names]
    density = PlainDensity(rows, widths, sample_weight=weights, domains=domains)
    logs = log_kernels(rows, names, widths, points[:30])
    expected = logsumexp(logs, b=weights / weights.sum(), axis=1)
    for count in 30, 210:  # Many points of one column take another route.
        assert_allclose(density.logpdf(points[:count])[:30], expected, atol=1e-9)
        assert_allclose(density.pdf(points[:count])[:30], np.exp(expected), 1e-9, 1e-300)


@each_domain
@pytest.mark.parametrize("kernel", ["gaussian", "triweight"])
def test_the_grid_the_cdf_and_the_draws_describe_one_law(name, kernel):
    rows, weights = sample(60, 2)
    domains = [DOMAINS[name], DOMAINS["between"]]
    density = PlainDensity(rows, [0.3, 0.9], sample_weight=weights, domains=domains, kernel=kernel)
    edges = [np.linspace(max(d.lower, -2), min(d.upper, 4), 301) for d in domains]
    axes = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    grid = density.grid(axes)
    assert_allclose(
        grid[::60, 7], density.pdf(np.c_[axes[0][::60], np.full(5, axes[1][7])]), 0, 1e-10
    )
    cumulative = grid.cumsum(0).cumsum(1) * np.diff(edges[0])[0] * np.diff(edges[1])[0]
    assert_allclose(cumulative[-1, -1], 1, atol=1e-6)
    corners = np.c_[edges[0][60::60], edges[1][60::60]]
    cdf = density.cdf(corners)
    assert_allclose(cdf, cumulative.diagonal()[59::60], atol=1e-4)
    draws = density.draw(8000, np.random.default_rng(0))
    assert_allclose((draws <= corners[:, None]).all(axis=2).mean(axis=1), cdf, atol=0.02)


def test_wide_kernels_in_many_bounded_columns():
    names, widths = ["between", "circle"] * 3 + ["line"], [1.5] * 6 + [0.1]
    rows, _ = sample(30, 7)
    density = PlainDensity(rows, widths, domains=[DOMAINS[name] for name in names])
    points = np.random.default_rng(1).uniform(0, 2, (4, 7))
    points[3, -1] = 50
    expected = logsumexp(log_kernels(rows, names, widths, points), b=1 / 30, axis=1)
    assert_allclose(density.pdf(points), np.exp(expected), rtol=1e-9)
    assert_allclose(density.logpdf(points), expected, rtol=1e-4)
    grid = density.grid(list(points[:3].T))
    assert_allclose(grid[(range(3),) * 7], np.exp(expected[:3]), rtol=1e-9)
    assert_allclose(density.cdf(np.array([[2.0] * 6 + [9]])), 1)


@each_domain
def test_the_cdf_of_one_column_adds_up_its_density(name):
    domain = DOMAINS[name]
    density = PlainDensity(sample(300, 1)[0], [0.4], domains=[domain])
    at = np.linspace(max(domain.lower, -3), min(domain.upper, 5), 2001)[:, None]
    expected = cumulative_simpson(density.pdf(at), x=at[:, 0], initial=0)
    assert_allclose(density.cdf(at), expected, atol=1e-9)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_many_rows_keep_the_tolerance(columns):
    rows, weights = sample(100_000 if columns == 3 else 20_000, columns)
    names, widths = ["above", "line", "line"][:columns], [0.1] * columns
    domains = [DOMAINS[name] for name in names]
    density = PlainDensity(rows, widths, sample_weight=weights, domains=domains, tolerance=1e-4)
    points = np.random.default_rng(1).exponential(0.6, (10, columns))
    points[0] = 3
    expected = logsumexp(
        log_kernels(rows, names, widths, points), b=weights / weights.sum(), axis=1
    )
    assert_allclose(density.pdf(points), np.exp(expected), 0, 1e-4 * np.exp(expected).max())
    assert_allclose(density.logpdf(points), expected, atol=3e-3)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_points_outside_the_domain_and_missing_ones(kernel):
    domains = [DOMAINS["above"], DOMAINS["circle"]]
    density = PlainDensity(sample(20, 2)[0], [0.3, 0.3], domains=domains, kernel=kernel)
    points = np.array([[-0.1, 1], [np.inf, 1], [np.nan, 1], [1, np.inf]])
    assert_allclose(density.pdf(points), [0, 0, np.nan, np.nan])
    assert_allclose(density.logpdf(points), [-np.inf, -np.inf, np.nan, np.nan])
    assert_allclose(*density.pdf(np.array([[0.5, 0.25], [0.5, -5.75]])))


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
@pytest.mark.parametrize("names", [["line"], ["circle"], ["above", "between"]], ids=str)
def test_a_search_ends_at_the_minimum_of_its_criterion(rule, names):
    rows, weights = sample(120, len(names))
    shares, points = weights / weights.sum(), np.stack(rows, axis=1)

    def loss(widths):
        kernels = np.exp(log_kernels(rows, names, widths, points))
        left_out = (kernels * (1 - np.eye(120))) @ shares / (1 - shares)
        if rule == "cv_ml":
            return -shares @ np.log(left_out + 1e-3)
        square = shares @ np.exp(log_kernels(rows, names, 2**0.5 * widths, points)) @ shares
        return square - 2 * shares @ left_out

    domains = [DOMAINS[name] for name in names]
    best = choose_bandwidths(rows, rule, sample_weight=weights, domains=domains)
    # The likelihood's floor is only roughly the library's.
    steps = (0.35 if rule == "cv_ml" else 0.03) * np.r_[np.eye(len(names)), -np.eye(len(names))]
    assert all(loss(best * np.exp(step)) > loss(best) for step in steps)


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
def test_rounding_copies_and_an_outlier_hardly_move_a_search(rule):
    rows = np.random.default_rng(0).standard_normal((2, 400))
    clean = choose_bandwidths(list(rows), rule)
    for spoilt in (4 * rows).round() / 4, np.tile(rows, 2), np.c_[rows, [1e6, 0]]:
        ratios = choose_bandwidths(list(spoilt), rule) / clean
        assert (ratios > 0.4).all()
        assert (ratios < 2).all()


@pytest.mark.parametrize("rule", ["cv_ml", "silverman"])
def test_the_origin_of_a_circle_does_not_matter(rule):
    angles, circle = np.random.default_rng(0).normal(0, 20, 300), [Domain.circle(360)]
    cut, whole = (choose_bandwidths([(angles + s) % 360], rule, domains=circle) for s in (0, 180))
    assert_allclose(cut, whole, rtol=1e-3)
    assert 3 < cut[0] < 12
