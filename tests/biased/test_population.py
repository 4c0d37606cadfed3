import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE, biased
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support import biased_designs as designs

RNG = np.random.default_rng(0)
SAMPLES = designs.detection_samples(300, RNG)
BAITS, ANIMALS = designs.catch(stats.uniform(), 300, RNG)
FRAME = pd.DataFrame(ANIMALS, columns=["const", "$ paid", "<b>size"])
MODELS = {
    "vardi": lambda: biased.vardi(SAMPLES, [1, lambda x: 1 - np.exp(-x)]),
    "length_biased": lambda: biased.length_biased(SAMPLES[1]),
    "density_ratio": lambda: biased.density_ratio(SAMPLES, lambda x: np.log(x)),
    "selection": lambda: biased.selection_model(
        SAMPLES, lambda x, theta: designs.detection_log_weights(x, theta), [0]
    ),
    "bait": lambda: biased.bait_model(BAITS, FRAME, stats.uniform()),
}


@pytest.fixture(params=MODELS, scope="module")
def fit(request):
    return MODELS[request.param]()


def test_masses_cdf_quantiles_and_means_describe_one_law(fit):
    x = fit.points.reshape(len(fit.masses), -1)[:, -1]
    assert fit.masses.sum() == pytest.approx(1)
    assert np.ravel(fit.mean().value)[-1] == pytest.approx(fit.masses @ x)
    assert_allclose(fit.cdf(x[:5], column=-1), fit.mean(x[:, None] <= x[:5]).value)
    assert_array_equal(fit.quantile(fit.cdf(x, column=-1), column=-1), x)
    levels = [0, 0.1, 0.5, 0.99, 1]
    expected = np.quantile(x, levels, weights=fit.masses, method="inverted_cdf")
    assert_array_equal(fit.ppf(levels, column=-1), expected)
    assert_array_equal(fit.cdf([-np.inf, np.inf], column=-1), [0, 1])


def test_results_pickle_whatever_functions_made_them(fit):
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    assert_allclose(copy.mean(np.cos).se, fit.mean(np.cos).se, rtol=1e-12)


def test_a_pickle_holds_a_format_and_plain_arrays(fit):
    state = fit.__getstate__()
    assert b"condens" not in pickle.dumps(state)
    with pytest.raises(ValueError, match="upgrade condens"):
        fit.__setstate__(state | {"format": state["format"] + 1})


def test_the_masses_cannot_be_changed_by_accident(fit):
    with pytest.raises(ValueError, match="read-only"):
        fit.masses[0] = 1


def test_density_is_the_sum_of_kernels(fit):
    x, grid = fit.points.reshape(len(fit.masses), -1)[:, -1], np.linspace(-1, 3, 6).reshape(2, 3)
    expected = stats.norm.pdf(grid[..., None], x, 0.3) @ fit.masses
    assert_allclose(fit.density(grid, column=-1, bandwidth=0.3), expected, atol=1e-10)


def test_the_default_density_finds_the_population_in_any_unit():
    x, grid = np.random.default_rng(1).gamma(6, size=20_000), np.array([2, 4, 8, np.inf])
    density = biased.length_biased(x).density(grid)
    assert_allclose(density, [*stats.gamma.pdf(grid[:-1], 5), 0], atol=0.01)
    for unit in 1e-200, 1e6, 1e200:
        assert_allclose(unit * biased.length_biased(unit * x).density(unit * grid), density)


def test_the_masses_weight_a_conditional_density_back_to_the_population():
    rng = np.random.default_rng(2)
    age = rng.triangular(0, 2, 2, size=3000)
    height = age * rng.gamma(4, size=3000)
    masses = biased.length_biased(height).masses
    model = ConditionalKDE(bandwidth=(0.15, 0.3)).fit(age, height, sample_weight=masses)
    assert_allclose(model.predict([1, 1.5]), [3, 4.5], rtol=0.06)


def test_several_columns():
    fit = biased.bait_model(BAITS, FRAME.iloc[:, 1:], stats.uniform(), intercept=True)
    at = np.array([[0.5, 0.2], [1, -0.3]])
    below = (fit.points[:, None] <= at).all(axis=2)
    assert_allclose(fit.cdf(at), fit.masses @ below)
    assert_allclose(fit.cdf(pd.DataFrame(at, columns=fit.names).iloc[:, ::-1]), fit.cdf(at))
    kernels = stats.norm.pdf(fit.points[:, None], at, [0.5, 0.2]).prod(axis=2)
    assert_allclose(fit.density(at, bandwidth=[0.5, 0.2]), fit.masses @ kernels, atol=1e-10)
    assert fit.quantile([0.1, 0.5, 0.9]).shape == (3, 2)
    assert fit.quantile(0.5)[1] == fit.quantile(0.5, "<b>size")


def test_one_point_and_ties():
    alone = biased.length_biased([3])
    assert (alone.mean().value, alone.mean().se, alone.cdf(3), alone.quantile(0.2)) == (3, 0, 1, 3)
    tied = biased.vardi([[1, 2, 2, 3] * 5], [1])
    assert_allclose(tied.cdf([0.9, 1, 2, 2.9]), [0, 0.25, 0.75, 0.75])
    assert_array_equal(tied.quantile([0.25, 0.26, 0.75]), [1, 2, 2])


def test_summary_has_the_names_and_the_numbers():
    fit = MODELS["bait"]()
    row = next(line for line in str(fit.summary()).splitlines() if line.startswith("<b>size"))
    f, se = fit.params[2], fit.se[2]
    expected = [f, se, f / se, fit.pvalues[2], *fit.conf_int()[2]]
    assert_allclose(np.array(row.split()[1:], float), expected, atol=5e-4)
    assert "&lt;b&gt;size" in fit.summary()._repr_html_()


def test_a_parametric_fit_warns_only_when_its_population_is_used():
    fit = biased.bait_model(BAITS + 20, ANIMALS, stats.uniform(20, 1))
    assert "few points" in fit.summary()
    with pytest.warns(biased.PrecisionWarning, match="few points"):
        fit.mean()


@pytest.mark.parametrize("kind", ["density", "cdf"])
def test_plot_draws_the_population(fit, kind):
    x, y = fit.plot(column=-1, kind=kind).lines[-1].get_data()
    assert_allclose(y, getattr(fit, kind)(x, column=-1))


def test_plot_skips_a_constant_and_keeps_names_as_text():
    assert MODELS["bait"]().plot(kind="cdf").get_xlabel() == r"\$ paid"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.cdf(0.5), r"shape \(\.\.\., 3\)"),
        (lambda fit: fit.cdf(np.nan, 0), "NaN"),
        (lambda fit: fit.cdf(1, "age"), "column must be one of"),
        (lambda fit: fit.quantile(50), "between 0 and 1"),
        (lambda fit: fit.density([1, 0, 0]), "'const' is constant"),
        (lambda fit: fit.density(0, 2, bandwidth=-1), "bandwidth must be"),
        (lambda fit: fit.mean(lambda z: z[0]), "each of the 300 points"),
        (lambda fit: fit.mean(lambda z: np.log(z[:, 2])), "fn must be finite"),
        (lambda fit: fit.plot(kind="pdf"), "kind must be"),
    ],
)
def test_bad_questions(use, message):
    with pytest.raises(ValueError, match=message):
        use(MODELS["bait"]())


def test_importing_loads_nothing_heavy():
    script = "import sys, condens.biased; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "condens.biased" in loaded.split()
    assert not {"sklearn", "scipy", "pandas", "matplotlib", "narwhals"} & set(loaded.split())
