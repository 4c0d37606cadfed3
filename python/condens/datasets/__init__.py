"""Data for the examples."""

from importlib.resources import files

import numpy as np

from condens._types import Floats

__all__ = ["load_geyser"]


def load_geyser() -> tuple[Floats, Floats]:
    """The 299 eruptions of Old Faithful from 1 to 15 August 1985, in time order.

    From A. Azzalini and A. W. Bowman, "A look at some data on the Old Faithful geyser", Applied
    Statistics 39 (1990), 357-365, as in R's `MASS::geyser`. Some durations at night were recorded
    only as short, medium or long, and are coded as 2, 3 and 4 minutes.

    Returns
    -------
    waiting : ndarray of shape (299,)
        Minutes waited for the eruption.
    duration : ndarray of shape (299,)
        Minutes that it lasted.
    """
    lines = files(__name__).joinpath("geyser.csv").read_text(encoding="utf-8").splitlines()
    waiting, duration = np.loadtxt(lines, delimiter=",", skiprows=1).T.copy()
    return waiting, duration
