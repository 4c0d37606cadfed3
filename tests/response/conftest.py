import condens
import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module", params=["ConditionalKDE", "AdaptiveConditionalKDE"])
def Estimator(request):
    return getattr(condens, request.param)
