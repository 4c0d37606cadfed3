import os
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

plt.switch_backend("Agg")
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of public data sets that the repository does not carry."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CONDENS_DATA", default))
    if not folder.is_dir():
        pytest.skip("set CONDENS_DATA to the folder of public data sets")
    return folder
