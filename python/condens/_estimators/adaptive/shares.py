"""The shares πₖ that maximise Σᵢ wᵢ ln Σₖ πₖ fₖᵢ, by EM (Dempster, Laird and Rubin 1977)."""

from __future__ import annotations

import math

import numpy as np

from condens._types import Floats

# Each part starts with this share of a row.
PSEUDO_COUNT = 0.3
STEPS, PRECISION = 200, 1e-4


def best_shares(likelihoods: Floats, sample_weight: Floats) -> Floats:
    """`likelihoods` has a row for each part of the mixture."""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(STEPS):
        counts = shares * (likelihoods @ (sample_weight / (shares @ likelihoods))) + PSEUDO_COUNT
        shares, earlier = counts / counts.sum(), shares
        if math.dist(shares.tolist(), earlier.tolist()) < PRECISION:
            break
    return shares
