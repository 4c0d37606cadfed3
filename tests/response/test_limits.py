"""Confidence limits at masses, for counts and on the log scale, and all three from Dask."""

import dask.array as da
import numpy as np
import pytest
from condens import ConditionalKDE
from numpy.testing import assert_allclose
from scipy import stats

from tests.support.responses import simulate

AMOUNTS = stats.lognorm(0.8, scale=np.exp(1.5))
# Values of y, and their true density or probability at x = 0.5.
TRUTHS = {
    "amounts": ([1.0, 3, 6, 15], AMOUNTS.pdf([1, 3, 6, 15])),
    "zeros": ([0.0, 1, 3, 6, 15], np.append(0.55, 0.45 * AMOUNTS.pdf([1, 3, 6, 15]))),
    "rare counts": ([0, 1, 2], stats.poisson.pmf([0, 1, 2], 0.2)),
    "booleans": ([0, 1], stats.norm.cdf([0.5, -0.5])),
}


@pytest.mark.parametrize("kind", TRUTHS)
def test_limits_hold_the_truth_and_are_not_much_wider_than_they_must_be(kind):
    y, truth = TRUTHS[kind]
    held, banded, widths, estimates, variances = [], [], [], [], []
    for seed in range(25):
        model = ConditionalKDE().fit(*simulate(kind, 500, seed))
        lower, upper = model.confidence_interval([0.5], y)
        floor, ceiling = model.confidence_band(0.5, y)
        held.append((lower <= truth) & (truth <= upper))
        banded.append(((floor <= truth) & (truth <= ceiling)).all())
        widths.append(upper - lower)
        estimates.append(model.predict_dist([0.5]).pdf(y))
        variances.append(model.asymptotics([0.5], y).variance)
    errors = np.sqrt(np.mean((estimates - truth) ** 2, axis=0))
    assert np.mean(held) > 0.87
    assert np.mean(banded) > 0.87
    assert (np.mean(widths, axis=0) < 12 * errors).all()
    assert_allclose(np.log(np.mean(variances, axis=0) / np.var(estimates, axis=0)), 0, atol=1.1)


def test_nothing_lies_below_zero_on_the_log_scale():
    model = ConditionalKDE().fit(*simulate("amounts"))
    assert_allclose(model.confidence_interval([0.5, 100], [[-1], [0]]), 0)


@pytest.mark.parametrize("kind", ["amounts", "zeros", "counts", "booleans"])
def test_bins_of_dask_partitions_give_the_law_of_the_rows(kind, monkeypatch):
    monkeypatch.setattr("condens._dask.reading.MAX_WHOLE_ROWS", 1000)
    monkeypatch.setattr("condens._dask.reading.SAMPLE_ROWS", 4096)
    x, y = simulate(kind, 60_000)
    binned = ConditionalKDE(bandwidth="normal_reference")
    binned.fit(da.from_array(x, 20_000), da.from_array(y, 20_000))
    with pytest.raises(ValueError, match="keeps only bins"):
        binned.weights([0.5])
    whole = ConditionalKDE(bandwidth=binned.bandwidth_).fit(x, y)
    grid = np.array([[0], [1], [2.5], [10]])
    first, second = (model.predict_dist([0.1, 0.7]) for model in (binned, whole))
    assert_allclose(first.cdf(grid), second.cdf(grid), atol=1e-3)
    assert_allclose(first.cdf(0).mean(), np.mean(y[abs(abs(x - 0.4) - 0.3) < 0.1] == 0), atol=0.02)
