import numpy as np
import pytest
from condens._input.scipy_laws import Law
from numpy.testing import assert_allclose
from scipy import stats

needs_binomial = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="new in SciPy 1.16")


@pytest.mark.parametrize(
    ("given", "frozen"),
    [
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (2 * stats.Normal() + 1, stats.norm(1, 2)),
        (stats.Uniform(a=1, b=3), stats.uniform(1, 2)),
        (stats.make_distribution(stats.gamma)(a=3), stats.gamma(3)),
        (stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=1, b=2)]), stats.uniform(0, 2)),
        (stats.rv_histogram(([1, 1], [0, 1, 2])), stats.uniform(0, 2)),
        (stats.beta(2, 3), stats.beta(2, 3)),
        (stats.norm, stats.norm()),
    ],
)
def test_both_interfaces_answer_to_the_frozen_names(given, frozen):
    law, levels = Law(given), [0.1, 0.4, 0.8]
    x = frozen.ppf(levels)
    assert not law.discrete
    assert law.support == frozen.support()
    for method, argument in {"pdf": x, "logpdf": x, "cdf": x, "sf": x, "ppf": levels}.items():
        assert_allclose(getattr(law, method)(argument), getattr(frozen, method)(argument))
    assert_allclose(law.isf(levels), frozen.isf(levels))
    assert_allclose([law.mean(), law.var()], frozen.stats(), atol=1e-12)


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (lambda: stats.binom(2, 0.5), [0, 1, 2]),
        (lambda: stats.binom(2, 0.5, loc=0.5), [0.5, 1.5, 2.5]),
        pytest.param(lambda: stats.Binomial(n=2, p=0.5), [0, 1, 2], marks=needs_binomial),
        (lambda: stats.rv_discrete(values=([1, 0.1, 0, 7], [0.25, 0.5, 0.25, 0])), [0, 0.1, 1]),
        (lambda: stats.rv_discrete(values=([0, 0.1, 1], [0.25, 0.5, 0.25]))(loc=2), [2, 2.1, 3]),
    ],
)
def test_atoms(make, values):
    law = Law(make())
    assert law.discrete
    assert_allclose(law.atoms(), [values, np.log([0.25, 0.5, 0.25])])


def test_an_object_with_only_a_density_and_quantiles_serves():
    class Bare:
        pdf, cdf, ppf = stats.expon().pdf, stats.expon().cdf, stats.expon().ppf

    law = Law(Bare(), "q")
    assert law.support == (0, np.inf)
    assert_allclose(law.logpdf([-1, 2]), [-np.inf, -2])
    with pytest.raises(ValueError, match="q needs a method called var"):
        law.var()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("uniform", "must be a SciPy distribution"),
        (stats.beta, "with its parameters set"),
        (stats.Normal, "with its parameters set"),
        (stats.norm([0, 1], 1), "are arrays"),
        (stats.norm(0, -1), "does not allow"),
        (stats.Uniform(a=1, b=0), "does not allow"),
    ],
)
def test_refusals_name_the_argument(given, message):
    with pytest.raises(ValueError, match=f"design .*{message}"):
        Law(given, "design")


def test_endless_atoms_are_refused():
    with pytest.raises(ValueError, match="at most"):
        Law(stats.poisson(2)).atoms()
