"""The same numbers, shapes and attributes as SciPy's `gaussian_kde`."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from condens.compat import gaussian_kde
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

CLASSES = gaussian_kde, stats.gaussian_kde
METHODS = [None, "scott", "silverman", 0.05, 2, lambda kde: 3 / kde.neff**0.5]
DATA = np.random.default_rng(0).standard_normal((2, 40)).cumsum(axis=0)


def assert_same(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, rtol=1e-9, atol=1e-300)


@settings(max_examples=25)
@given(
    d=st.integers(1, 6),
    n=st.sampled_from([12, 45, 260]),
    method=st.sampled_from(METHODS),
    weighted=st.booleans(),
    seed=st.integers(0, 2**32 - 1),
)
def test_every_number_agrees(d, n, method, weighted, seed):
    rng = np.random.default_rng(seed)
    mixing = (np.eye(d) + 0.2 * rng.uniform(-1, 1, (d, d))) * 10 ** rng.uniform(-3, 3)
    data, points = mixing @ rng.standard_t(4, (d, n)), mixing @ rng.standard_t(2, (d, 210))
    weights = rng.exponential(size=n) * (np.arange(n) != 5) if weighted else None
    kept = rng.permutation(d)[:2] - 1
    ours, theirs = (cls(data, method, weights) for cls in CLASSES)
    for name in (
        "d",
        "n",
        "neff",
        "factor",
        "weights",
        "dataset",
        "covariance",
        "cho_cov",
        "inv_cov",
    ):
        assert_same(getattr(ours, name), getattr(theirs, name))
    questions = [
        lambda kde: kde(points),
        lambda kde: kde.pdf(points[:, 0]),
        lambda kde: kde.resample(4, seed),
        lambda kde: kde.resample(3, np.random.default_rng(seed)),
        lambda kde: kde.marginal(kept.copy()).evaluate(points[kept]),
        lambda kde: kde.integrate_gaussian(points[:, 0], mixing @ mixing.T),
        lambda kde: kde.integrate_kde(type(kde)(points[:, :15])),
    ]
    with np.errstate(divide="ignore"):
        for question in questions:
            assert_same(question(ours), question(theirs))
        assert_allclose(ours.logpdf(points), theirs.logpdf(points), rtol=1e-9, atol=1e-9)
    assert_allclose(ours.log_det, theirs.log_det, atol=1e-9)


@pytest.mark.parametrize("ends", [(-0.5, 1), (1, -0.5), (-np.inf, 0.3), (-np.inf, np.inf)])
def test_intervals(ends):
    ours, theirs = (cls(DATA[0], weights=np.arange(40)) for cls in CLASSES)
    assert_same(ours.integrate_box_1d(*ends), theirs.integrate_box_1d(*ends))
    assert_same(ours.integrate_box(*np.c_[list(ends)]), theirs.integrate_box_1d(*ends))


def test_a_box():
    assert_same(*(cls(DATA).integrate_box([-1, -np.inf], [1, 0.5], rng=0) for cls in CLASSES))


@pytest.mark.parametrize("points", [0.5, [0.5], [1, 2], [[1, 2]], [], pd.Series([1.0, 2.0])])
def test_the_shapes_of_points_in_one_dimension(points):
    assert_same(*(cls(pd.Series([1, 2, 4]))(points) for cls in CLASSES))


def test_scripts_and_subclasses_can_set_the_factor():
    def answers(cls):
        class Narrow(cls):
            def covariance_factor(self):
                return self.scotts_factor() / 3

        kde = Narrow(DATA)
        yield kde(DATA)
        kde.set_bandwidth(kde.factor * 2)
        yield kde(DATA)
        kde.covariance_factor = lambda: 0.25
        kde._compute_covariance()
        yield kde(DATA)

    assert_same(*(list(answers(cls)) for cls in CLASSES))


def test_a_refused_bandwidth_changes_nothing():
    kde = gaussian_kde(DATA, bw_method=0.5)
    with pytest.raises(ValueError, match="must be positive"):
        kde.set_bandwidth(lambda _: -1)
    kde.set_bandwidth()
    assert kde.factor == 0.5


def test_the_global_seed_holds():
    def draws(cls):
        np.random.seed(1)  # noqa: NPY002
        return cls(DATA).resample(4)

    assert_same(*map(draws, CLASSES))
    assert gaussian_kde(DATA).resample().shape == DATA.shape


def test_far_infinite_and_missing_points():
    kde, points = gaussian_kde(DATA), [[1e9, np.inf, np.nan, 0], [0, 0, 0, -np.inf]]
    assert_array_equal(kde(points), [0, 0, np.nan, 0])
    far = stats.gaussian_kde(DATA).logpdf([1e9, 0])[0]
    assert_allclose(kde.logpdf(points), [far, -np.inf, np.nan, -np.inf])


def test_an_offset_costs_no_digits():
    data = (8 * DATA).round()
    assert_same(gaussian_kde(data + 2.0**40)(data + 2.0**40), gaussian_kde(data)(data))


@pytest.mark.parametrize("method", METHODS)
def test_copies_and_pickles(method):
    kde = gaussian_kde(DATA, method, np.arange(40))
    kde.label = "mine"
    for twin in pickle.loads(pickle.dumps(kde)), copy.deepcopy(kde):
        assert_array_equal(twin(DATA), kde(DATA))
        assert (twin.label, twin.covariance_factor()) == ("mine", kde.factor)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    data, weights, dimensions = DATA.copy(), np.ones(40), np.array([-1])
    kde = gaussian_kde(data, weights=weights)
    kde.marginal(dimensions)
    assert (weights[0], dimensions[0]) == (1, -1)
    data[:] = 0
    assert_same(kde(DATA), gaussian_kde(DATA)(DATA))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gaussian_kde([1.0]), "at least 2"),
        (lambda: gaussian_kde(DATA.T), "transpose"),
        (lambda: gaussian_kde([1, np.nan, 2]), "dataset must be finite"),
        (lambda: gaussian_kde([3, 3, 3]), "singular"),
        (lambda: gaussian_kde([0.1] * 7), "singular"),
        (lambda: gaussian_kde([DATA[0], 3 * DATA[0]]), "singular"),
        (lambda: gaussian_kde(DATA, "Scott's"), "bw_method must be"),
        (lambda: gaussian_kde(DATA, 0), "bw_method must be positive"),
        (lambda: gaussian_kde(DATA, weights=[1, 2]), r"weights must have shape \(40,\)"),
        (lambda: gaussian_kde([1, 2, 3], weights=[1, -1, 1]), "negative"),
        (lambda: gaussian_kde(DATA)(DATA.T), r"points must have shape \(2, m\)"),
        (lambda: gaussian_kde(DATA).marginal([0, -2]), "distinct integers"),
        (lambda: gaussian_kde(DATA).integrate_box_1d(0, 1), "one dimension"),
        (lambda: gaussian_kde(DATA).integrate_gaussian(0, 1), "dimension 2"),
        (lambda: gaussian_kde(DATA).integrate_kde(gaussian_kde(DATA[0])), "2 and 1 dimensions"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
