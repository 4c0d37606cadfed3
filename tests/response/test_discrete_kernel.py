"""The kernel on whole numbers: as cross-validation scores it, and as it predicts."""

import numpy as np
import pytest
from condens import ConditionalKDE
from condens._response.discrete_kernel import kernel_table
from numpy.testing import assert_allclose


@pytest.mark.parametrize("limits", [(0, np.inf), (0, 4), (-np.inf, 4), (-np.inf, np.inf)])
@pytest.mark.parametrize("bandwidth", [0.3, 2.5])
def test_each_kernel_is_a_law_with_its_rows_mean(limits, bandwidth):
    levels = np.arange(max(limits[0], -30), min(limits[1], 30) + 1.0)
    rows = (levels >= 0) & (levels <= 4)
    pmf, slope = kernel_table(levels, bandwidth, limits)
    assert_allclose(pmf.sum(axis=0)[rows], 1)
    assert_allclose((levels @ pmf)[rows], levels[rows], atol=1e-12)
    wider = kernel_table(levels, bandwidth * np.exp(1e-7), limits).pmf
    assert_allclose(slope, (wider - pmf) / 1e-7, atol=1e-6)


def test_the_kernel_that_is_tuned_is_the_one_that_predicts():
    y = np.array([0, 1, 1, 3, 4])
    model = ConditionalKDE(bandwidth=(1, 1.2), response="discrete", y_bounds=(0, 4), tol=0)
    expected = kernel_table(np.arange(5.0), 1.2, (0, 4)).pmf[:, y].mean(axis=1)
    dist = model.fit(np.zeros(5), y).predict_dist([0])
    assert_allclose(dist.pmf(np.arange(5)), expected, atol=1e-5)
