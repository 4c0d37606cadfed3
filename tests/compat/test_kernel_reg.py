"""The same numbers, shapes and attributes as statsmodels' `KernelReg`."""

import pickle

import numpy as np
import pytest
from condens import compat
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.nonparametric import kernel_regression as theirs

from tests.support.compat_designs import simulate

pytestmark = pytest.mark.filterwarnings("ignore:After 0.17:FutureWarning")
each_type = pytest.mark.parametrize("reg_type", ["ll", "lc"])


def both(types, n, *arguments, seed=0, **options):
    data = simulate("c" + types, n, seed)
    return [
        module.KernelReg(data[:, 0], data[:, 1:], types, *arguments, **options)
        for module in (compat, theirs)
    ]


def assert_same(ours, other):
    assert np.shape(ours) == np.shape(other)
    assert_allclose(ours, other, rtol=1e-9, atol=1e-9)


@settings(max_examples=20)
@given(
    types=st.text("cou", min_size=1, max_size=3),
    reg_type=st.sampled_from(["ll", "lc"]),
    seed=st.integers(0, 2**32 - 1),
)
def test_every_number_agrees(types, reg_type, seed):
    rng = np.random.default_rng(seed)
    bw = np.array([rng.uniform(0.6, 2) if kind == "c" else rng.uniform(0.2, 0.9) for kind in types])
    ours, other = both(types, 50, reg_type, bw, seed=seed)
    points = other.exog[:7] + [0.3 * (kind == "c") for kind in types]
    for got, expected in zip(ours.fit(points), other.fit(points), strict=True):
        assert_same(got, expected)
    assert_same(*(model.cv_loo(bw, model.est[reg_type]) for model in (ours, other)))
    assert_same(ours.aic_hurvich(bw), other.aic_hurvich(bw))
    assert_same(ours.r_squared(), other.r_squared())
    assert repr(ours) == repr(other)
    assert {name for name in vars(other) if name[0] != "_"} <= set(vars(ours))


def test_the_kernels_that_are_one_on_a_match():
    kernels = {"okertype": "wangryzin_reg", "ukertype": "aitchison_aitken_reg"}
    ours, other = both("ouc", 50, bw=[0.3, 0.4, 0.8], **kernels)
    assert_same(*(np.column_stack(model.fit()) for model in (ours, other)))


@each_type
@pytest.mark.parametrize(("rule", "types"), [("cv_ls", "c"), ("aic", "c"), ("cv_ls", "cc")])
def test_it_finds_statsmodels_bandwidths(reg_type, rule, types):
    ours, other = both(types, 50, reg_type, rule)
    criterion = ours.cv_loo if rule == "cv_ls" else ours.aic_hurvich
    assert criterion(ours.bw) <= criterion(abs(other.bw)) + 1e-8
    assert_allclose(ours.bw[-1], abs(other.bw[-1]), rtol=0.01)
    assert ours.search["converged"]


@each_type
@pytest.mark.parametrize("rule", ["cv_ls", "aic"])
def test_with_discrete_columns_it_ends_at_a_minimum(reg_type, rule):
    y, *x = simulate("cuoc", 450).T
    model = compat.KernelReg(y + x[0] % 2 + x[1] % 2, x, "uoc", reg_type, rule)
    criterion = model.cv_loo if rule == "cv_ls" else model.aic_hurvich
    for change in 0.02 * np.vstack([np.eye(3), -np.eye(3)]):
        moved = np.minimum(model.bw * (1 + change), [1, 1, np.inf])
        assert criterion(moved) >= criterion(model.bw) - 1e-8


@pytest.mark.parametrize(
    ("position", "options"),
    [(0, {}), (1, {}), (2, {}), (2, {"pivot": True, "nested_res": 3, "nboot": 4})],
)
def test_a_seed_gives_statsmodels_verdicts(position, options):
    for seed in range(2):
        models = both("cuc", 25, bw=[1.0, 0.4, 0.5], seed=seed, rng=seed)
        ours, other = (m.sig_test([position], **{"nboot": 12, **options}) for m in models)
        assert ours == other


@pytest.mark.parametrize("kind", "cu")
def test_the_test_tells_an_effect_from_none(kind):
    rng = np.random.default_rng(0)
    x = rng.integers(5, 8, (2, 150)) if kind == "u" else rng.standard_normal((2, 150))
    model = compat.KernelReg(x[0] + rng.standard_normal(150), x, 2 * kind, bw=[0.5, 0.5], rng=0)
    assert [model.sig_test([0]), model.sig_test([1])] == ["***", "Not Significant"]


@each_type
def test_far_from_the_data_the_nearest_row_decides(reg_type):
    model = compat.KernelReg([3, 1, 4, 2], [0, 1, 2, 3], "c", reg_type, [0.1])
    assert_allclose(model.fit([-50, 1e6, np.nan])[0], [3, 2, np.nan], atol=0.01)
    assert [part.shape for part in model.fit([])] == [(0,), (0, 1)]


@each_type
def test_bandwidths_and_fits_follow_the_units(reg_type):
    y, x = simulate("cc", 120).T
    plain = compat.KernelReg(y, x, "c", reg_type)
    scaled = compat.KernelReg(1e9 * y + 1e12, 1e-9 * x + 1e-6, "c", reg_type)
    assert_allclose(1e9 * scaled.bw, plain.bw, rtol=1e-3)
    assert_allclose((scaled.fit()[0] - 1e12) / 1e9, plain.fit()[0], atol=1e-3)


@pytest.mark.parametrize("rule", ["cv_ls", "aic"])
def test_constant_columns_and_perfect_fits(rule):
    x = np.arange(12.0)
    assert_allclose(compat.KernelReg(2 * x, [x, 0 * x], "cc", bw=rule).fit()[1], [[2, 0]] * 12)
    assert_allclose(compat.KernelReg(0 * x + 3, x, "c", bw=rule).fit()[0], 3)
    assert_allclose(compat.KernelReg(x, 0 * x, "c", bw=rule).fit()[0], 5.5)


def test_efficient_searches_a_sample():
    y, x = simulate("cc", 5000).T
    sampled = compat.KernelReg(y, x, "c", defaults=compat.EstimatorSettings(efficient=True))
    assert sampled.search["rows"] == 3000
    assert_allclose(sampled.bw, compat.KernelReg(y, x, "c").bw, rtol=0.3)


def test_a_pickle_keeps_what_a_script_changed():
    model = both("uc", 30, "lc", [0.3, 0.5])[0]
    model.bw[1], model.label = 0.8, "mine"
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(twin.fit()[0], model.fit()[0])
    assert (twin.label, repr(twin)) == ("mine", repr(model))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"endog": [1, np.nan, 2]}, "endog has a missing value"),
        ({"exog": [1, 2]}, "differ in length"),
        ({"bw": "cv_ml"}, "'cv_ls', 'aic', not 'cv_ml'"),
        ({"bw": [-1]}, "must be positive"),
        ({"reg_type": "nw"}, "reg_type must be"),
        ({"ckertype": "tricube"}, "ckertype must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compat.KernelReg(**{"endog": [1, 3, 2], "exog": [1, 2, 3], "var_type": "c", **arguments})


@pytest.mark.parametrize("positions", [[0, 1], [2], [], [0.5]])
def test_bad_positions_are_named(positions):
    with pytest.raises(ValueError, match="var_pos"):
        both("uc", 30, bw=[0.3, 0.5])[0].sig_test(positions)
