"""Moments, entropy and draws of a normal law, which one row's kernel is."""

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


def two_normals(offset=0.0, unit=1.0):
    """Standard normal laws about `offset` and 3 units above it."""
    model = ConditionalKDE("nw", bandwidth=(0.01, unit), tol=0)
    return model.fit([0, 1], [offset, offset + 3 * unit]).predict_dist([0, 1])


def test_moments_and_entropy_are_scipys():
    dist, law = two_normals(), stats.norm([0, 3])
    assert_allclose(dist.stats("kmvs"), law.stats("mvsk"), atol=1e-8)
    assert_allclose(dist.stats("v"), law.stats("v"))
    assert_allclose(dist.moment(3), law.moment(3), atol=1e-8)
    assert_allclose(dist.entropy(), law.entropy())
    assert_allclose(dist.mode(), [0, 3], atol=1e-5)
    assert np.ndim(dist[1].entropy()) == np.ndim(dist[1].stats("s")) == 0
    assert dist[:0].stats("k").shape == dist[:0].mode().shape == (0,)
    with pytest.raises(ValueError, match="letters 'mvsk'"):
        dist.stats("mean")
    with pytest.raises(ValueError, match="order must be an integer"):
        dist.moment(0.5)


@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1e-149), (0, 1e149), (1e9, 1e-3), (1e12, 0.125), (1e13, 1), (1e15, 1)]
)
def test_expectations_do_not_depend_on_the_scale(offset, unit):
    dist = two_normals(offset, unit)
    # Where doubles are coarse, y itself is rounded to steps of this many deviations.
    step = np.spacing(float(offset)) / unit
    assert_allclose(dist.expect(np.ones_like), 1, rtol=1e-9)
    squares = dist.expect(lambda y: ((y - offset) / unit) ** 2)
    assert_allclose(squares, [1, 10], rtol=1e-8 + min(step, 1e-4) + step**2)


def test_draws_follow_numpys_seed():
    dist = two_normals()
    draws = []
    for _ in range(2):
        np.random.seed(5)  # noqa: NPY002
        draws.append(dist.rvs((3, 2)))
    assert_array_equal(*draws)
    assert_array_equal(dist.rvs((3, 2), np.random.RandomState(5)), draws[0])
    assert (dist.rvs((3, 2)) != draws[0]).all()


def test_a_frame_of_one_column_is_a_vector_and_a_masked_value_is_missing():
    dist = two_normals()
    assert_allclose(dist.cdf(pd.DataFrame({"y": [0, 3]})), [0.5, 0.5])
    assert_allclose(dist.ppf(np.ma.array([0.5, 0.5], mask=[True, False])), [np.nan, 3])
