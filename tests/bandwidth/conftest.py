import numpy as np
import pytest
from condens._bandwidth import cross_validation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def small_samples(monkeypatch):
    """Searches take a sample of 3,000 rows, which keeps the tests of large tables quick."""
    monkeypatch.setattr(cross_validation, "search_rows", lambda *_: 3000)
