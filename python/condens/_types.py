"""Types for annotations."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Booleans: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | None"  # As text, it does not import numpy.random.

State: TypeAlias = dict[str, Any]
"""What is saved: numbers, text, arrays, containers of these, and public `Saved` objects."""

Threads: TypeAlias = tuple[int | None, Callable[[float], None] | None]
"""How the core runs a call: `n_jobs`, and a function that is told the share that is done."""
ALL_CORES: Threads = (None, None)
ONE_THREAD: Threads = (1, None)
