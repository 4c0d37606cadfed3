"""How much dependence among rows raises the variance of the estimate.

The error is Σ eᵢ, with eᵢ = wᵢ (K(y - Yᵢ) - f̂(y)). Independent rows give it the variance Σ eᵢ², and
independent blocks Σ_b (Σ_{i in b} eᵢ)² (Liang and Zeger, 1986). Their ratio is the *design effect*.
It is pooled over y, since a few blocks cannot measure it at each value.
"""

from __future__ import annotations

import numpy as np

from condens._backend.model import Model
from condens._bandwidth.rules import weighted_quantiles
from condens._types import ONE_THREAD, Floats, Integers

# The variances are summed over the quantiles of y at these levels.
LEVELS = (np.arange(12) + 0.5) / 12


def design_effect(model: Model, x: Floats, y: Floats, blocks: Integers) -> float:
    """At the point `x`. `y` and `blocks` have a value for each of the model's rows."""
    weights, rows, _ = model.weights(x[None], ONE_THREAD)
    responses = y[rows]
    of_row = np.unique(blocks[rows], return_inverse=True)[1]
    by_rows = by_blocks = 0.0
    for value in weighted_quantiles(responses, LEVELS, np.abs(weights)):
        kernels = np.exp(-0.5 * np.square((responses - value) / model.settings.y_bandwidth))
        errors = weights * (kernels - weights @ kernels)
        by_rows += errors @ errors
        by_blocks += np.square(np.bincount(of_row, errors)).sum()
    # Errors about f̂ are too small by the share that each block has in f̂ itself.
    own_share = np.square(np.bincount(of_row, weights)).sum()
    largest = max(own_share / (weights @ weights), 1.0)
    if not by_rows or own_share > 0.99:
        return float(largest)
    return float(np.clip(by_blocks / by_rows / (1 - own_share), 1.0, largest))
