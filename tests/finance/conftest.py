import pytest
from condens import finance


@pytest.fixture(scope="session")
def market():
    return finance.simulate_market("hump", 30)


@pytest.fixture(scope="session")
def chain(market):
    return finance.OptionChain.from_frame(market.quotes)


@pytest.fixture(scope="session")
def q(chain):
    return finance.mixture_density(chain, 30)


@pytest.fixture(scope="session")
def p(market):
    return finance.physical_density(market.closes, 30)


@pytest.fixture(scope="session")
def kernel(q, p):
    return finance.pricing_kernel(q, p)
