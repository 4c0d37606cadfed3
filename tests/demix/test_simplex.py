import numpy as np
import pytest
from condens.demix._simplex import System, degrees_of_freedom
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose


def test_projection():
    assert_allclose(System(np.eye(3), np.array([0.8, 0.6, -0.2])).solve(), [0.6, 0.4, 0])
    assert_allclose(System(np.eye(3), np.array([0.0, 1, 0])).solve(), [0, 1, 0])


@given(st.integers(0, 999), st.integers(1, 40), st.integers(2, 25), st.integers(-60, 60))
def test_the_solution_meets_the_conditions_for_a_minimum(seed, count, size, exponent):
    rng = np.random.default_rng(seed)
    rows, target = rng.normal(size=(count, size)), rng.normal(size=count)
    masses = System(rows * 10.0**exponent, target * 10.0**exponent).reduced().solve()
    gradient = rows.T @ (rows @ masses - target)
    assert masses.min() >= 0
    assert masses.sum() == pytest.approx(1)
    assert gradient @ masses == pytest.approx(gradient.min(), abs=1e-9)


def test_degrees_of_freedom_are_the_sensitivity_of_the_fit_to_the_data():
    rng = np.random.default_rng(0)
    rows, penalty = rng.normal(size=(12, 6)), System(2 * rng.normal(size=(3, 6)), np.zeros(3))
    target = rows @ [0.4, 0.3, 0.3, 0.3, 0.2, -0.5]

    def fitted(y):
        return rows @ System(rows, y).plus(penalty).solve()

    trace = sum((fitted(target + step) - fitted(target)) @ step for step in 1e-6 * np.eye(12))
    data = System(rows, target)
    masses = data.plus(penalty).solve()
    assert masses.min() == 0
    assert degrees_of_freedom(data, penalty, masses) == pytest.approx(trace / 1e-12, 1e-6)
