"""The same numbers, shapes and attributes as statsmodels."""

import inspect
import math

import numpy as np
import pandas as pd
import pytest
from condens import compat
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.nonparametric import kernel_density as theirs
from statsmodels.nonparametric import kernel_regression

responses = st.text("cou", min_size=1, max_size=3)
predictors = st.text("cou", max_size=3)
seeds = st.integers(0, 2**32 - 1)


def sample(rng, types, n):
    """Dependent columns. Each level occurs twice or more, so that statsmodels never recounts."""
    signal, columns = rng.standard_normal(n), []
    for kind in types:
        values = signal + rng.standard_normal(n)
        if kind != "c":
            count = rng.integers(2, 5)
            levels = np.sort(rng.choice(np.arange(-1, 4), count, replace=False))
            values = levels[values.argsort().argsort() * count // n]
        columns.append(values)
    return np.column_stack(columns).astype(float)


def bandwidths(rng, types):
    return np.array([rng.uniform(0.2, 2) if kind == "c" else rng.uniform(0, 1) for kind in types])


def both(data, dep_type, indep_type, bw):
    if not indep_type:
        return [module.KDEMultivariate(data, dep_type, bw, rng=0) for module in (compat, theirs)]
    arguments = (*np.hsplit(data, [len(dep_type)]), dep_type, indep_type, bw)
    return [module.KDEMultivariateConditional(*arguments, rng=0) for module in (compat, theirs)]


def assert_same(got, expected):
    assert type(got) is type(expected)
    assert got.shape == expected.shape
    assert (abs(got - expected) <= 1e-9 * np.maximum(1, abs(expected))).all()


@settings(max_examples=120)
@given(responses, predictors, st.integers(8, 90), st.sampled_from([1e-4, 1, 1e5]), seeds)
def test_pdf_and_cdf(dep_type, indep_type, n, unit, seed):
    rng, types = np.random.default_rng(seed), dep_type + indep_type
    units = np.array([unit if kind == "c" else 1 for kind in types])
    ours, other = both(
        sample(rng, types, n) * units, dep_type, indep_type, bandwidths(rng, types) * units
    )
    points = (sample(rng, types, 12) * units)[: rng.integers(1, 12)]
    points = np.hsplit(points, [len(dep_type)]) if indep_type else [points]
    np.testing.assert_allclose(ours.pdf(*points), other.pdf(*points), rtol=1e-9)
    assert_same(ours.pdf(), other.pdf())
    if "o" not in dep_type:
        assert_same(ours.cdf(*points), other.cdf(*points))


@settings(max_examples=80)
@given(responses, predictors, st.integers(8, 30), st.sampled_from([1e-4, 1, 1e5]), seeds)
def test_criteria(dep_type, indep_type, n, unit, seed):
    rng, types = np.random.default_rng(seed), dep_type + indep_type
    units = np.array([unit if kind == "c" else 1 for kind in types])
    bw = bandwidths(rng, types) * units
    ours, other = both(sample(rng, types, n) * units, dep_type, indep_type, bw)
    assert_same(ours.loo_likelihood(bw), other.loo_likelihood(bw))
    for func in np.log, math.sqrt:
        assert ours.loo_likelihood(bw, func) == pytest.approx(other.loo_likelihood(bw, func), 1e-9)
    assert_same(ours.imse(bw), other.imse(bw))


@pytest.mark.parametrize("types", [("c", "cc"), ("cu", "co"), ("ccu", "")])
def test_many_rows_and_narrow_kernels_far_from_the_origin(types):
    rng, kinds = np.random.default_rng(1), "".join(types)
    shift = np.array([1e6 * (kind == "c") for kind in kinds])
    data, bw = sample(rng, kinds, 3000) + shift, bandwidths(rng, kinds) / 5
    points = sample(rng, kinds, 40) + shift
    points = np.hsplit(points, [len(types[0])]) if types[1] else [points]
    ours, other = both(data, *types, bw)
    np.testing.assert_allclose(ours.pdf(*points), other.pdf(*points), rtol=1e-9, atol=1e-200)
    assert_same(ours.cdf(*points), other.cdf(*points))
    ours, other = both(data[:100], *types, bw)
    assert_same(ours.imse(bw), other.imse(bw))
    assert_same(ours.loo_likelihood(bw, np.log), other.loo_likelihood(bw, np.log))


@pytest.mark.parametrize(
    "bw",
    [[1, 0, 0.5, 0.5, 0], [1, 1, 0, 1, 0.5], [1, 0.5, 0.5, 0, 0.5], [1e-9, 0.2, 0.2, 0.2, 0.2]],
)
def test_bandwidths_at_the_ends_of_their_ranges(bw):
    bw = np.array(bw, dtype=float)
    ours, other = both(sample(np.random.default_rng(2), "cuouo", 30), "cuo", "uo", bw)
    assert_same(ours.pdf(), other.pdf())
    assert_same(ours.loo_likelihood(bw), other.loo_likelihood(bw))
    assert_same(ours.imse(bw), other.imse(bw))


@pytest.mark.parametrize("width", [1e-9, 0.01, 0.2, 5, 1e9])
@pytest.mark.parametrize("law", ["standard_normal", "standard_cauchy", "standard_exponential"])
def test_one_column_at_many_points_keeps_its_tails(law, width):
    data = getattr(np.random.default_rng(9), law)(3000)
    ours, other = both(data, "c", "", np.array([width]))
    for points in data[:300], np.linspace(-12, 12, 300), np.append(data[:300], [np.nan, np.inf]):
        with np.errstate(all="ignore"):
            pdf, cdf = other.pdf(points), other.cdf(points)
        np.testing.assert_allclose(ours.pdf(points), pdf, rtol=1e-9, atol=1e-290)
        np.testing.assert_allclose(ours.cdf(points), cdf, rtol=1e-9, atol=1e-15)


def test_imse_with_a_bandwidth_too_narrow_for_the_lattice():
    data = sample(np.random.default_rng(3), "cc", 30).round(1)
    bw = np.array([1e-10, 0.5])
    ours, other = both(data, "c", "c", bw)
    assert_same(ours.imse(bw), other.imse(bw))


def test_points_between_and_beyond_the_levels():
    ours, other = both(sample(np.random.default_rng(4), "uc", 30), "u", "c", np.array([0.3, 1]))
    y, x = np.arange(-2, 5, 0.5), np.zeros(14)
    assert_same(ours.pdf(y, x), other.pdf(y, x))
    assert_same(ours.cdf(y, x), other.cdf(y, x))


LAYOUTS = {
    "lists": lambda table: table.tolist(),
    "columns": lambda table: list(table.T),
    "tall columns": lambda table: [column[:, None] for column in table.T],
    "squeezed": np.squeeze,
    "fortran": np.asfortranarray,
    "integers": lambda table: (3 * table).astype(int),
    "frame": pd.DataFrame,
    "series": lambda table: [pd.Series(column) for column in table.T],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("width", [1, 2, 3])
def test_input_and_output_shapes(layout, width):
    rng, types = np.random.default_rng(5), "c" * width
    y, x = (layout(rng.standard_normal((15, width))) for _ in "yx")
    modules = compat, theirs
    plain = [module.KDEMultivariate(y, types, rng=0) for module in modules]
    conditional = [
        module.KDEMultivariateConditional(y, x, types, types, "normal_reference", rng=0)
        for module in modules
    ]
    for count in 1, 2, 3, 4:
        points = layout(rng.standard_normal((count, width)))
        if np.squeeze(points).ndim == 0 and np.ndim(points) not in (1, 2):
            continue  # statsmodels refuses a scalar.
        if np.ndim(points) == 3 and count == 1 < width:
            points = np.squeeze(points)
        for name in "pdf", "cdf":
            assert_same(*(getattr(model, name)(points) for model in plain))
            assert_same(*(getattr(model, name)(points, points) for model in conditional))


@pytest.mark.parametrize("types", [("cu", "oc"), ("cuo", "")])
@pytest.mark.parametrize("bw", [None, "normal_reference", "given"])
def test_attributes_and_repr(types, bw):
    kinds = "".join(types)
    data = np.random.default_rng(6).integers(0, 3, (60, len(kinds)))
    ours, other = both(data, *types, [0.3] * len(kinds) if bw == "given" else bw)
    assert repr(ours) == repr(other)
    for name, expected in vars(other).items():
        if isinstance(expected, np.ndarray):
            np.testing.assert_allclose(getattr(ours, name), expected, rtol=1e-14)
        elif name != "_generator":
            assert getattr(ours, name) == expected


@pytest.mark.parametrize("name", compat.__all__)
def test_signatures(name):
    home = {"KernelReg": kernel_regression, "gaussian_kde": stats}.get(name, theirs)
    ours, other = getattr(compat, name), getattr(home, name)
    public = [name for name in dir(other) if name[0] != "_" and callable(getattr(other, name))]
    if name == "KernelReg":  # It inherits a density's criteria, which do not work on it.
        public = set(public) - {"loo_likelihood", "imse"}
    for method in ["__init__", *public]:
        expected = list(inspect.signature(getattr(other, method)).parameters)
        assert (
            list(inspect.signature(getattr(ours, method)).parameters)[: len(expected)] == expected
        )
    assert vars(compat.EstimatorSettings()) == vars(theirs.EstimatorSettings())


def test_a_changed_bandwidth_takes_effect():
    models = both(sample(np.random.default_rng(7), "cc", 20), "c", "c", "normal_reference")
    assert_same(*(model.pdf() for model in models))
    for model in models:
        model.bw[0] *= 2
    assert_same(*(model.pdf() for model in models))
    for model in models:
        model.bw = np.array([1, 2])
    assert_same(*(model.cdf() for model in models))


def test_cdf_ignores_surplus_responses_but_warns():
    ours, other = both(sample(np.random.default_rng(8), "cc", 20), "c", "c", "normal_reference")
    with pytest.warns(UserWarning, match="2 of endog_predict are ignored"):
        assert_same(ours.cdf([0, 1, 2], [0]), other.cdf([0, 1, 2], [0]))
