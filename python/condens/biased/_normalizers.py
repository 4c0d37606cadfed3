"""Vardi's equations: how several samples with known weights are weighed against each other.

Log weights have shape (K, N) here. Sample k takes the share n_k w_k(x) exp(a_k) / d(x) of a point
x, where d makes the shares sum to 1. The offsets log(n_k) + a_k maximise the likelihood of each
point's own share. The first offset is not a parameter, because only differences matter.
The estimate exists exactly when the samples are strongly connected (Vardi, 1985).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from condens._types import Booleans, Floats, Integers
from condens.biased._blocks import Gram, batches, row_blocks
from condens.biased._errors import OverlapError, SupportError
from condens.biased._inputs import Pool
from condens.biased._newton import Maximum, Quadratic, maximise, maximise_concave

ROWS_FOR_A_GUESS = 1000
# A log weight this far below another stands for zero, as when -1e300 is written for -inf.
NEGLIGIBLE = 1e12


def to_shares(logits: Floats) -> Floats:
    """Overwrite each column with its softmax, and return the logs of the columns' totals."""
    top = logits.max(axis=0)
    logits -= top
    np.exp(logits, out=logits)
    totals = logits.sum(axis=0)
    logits *= 1 / totals
    return top + np.log(totals)


def check_estimate_exists(log_weights: Floats, pool: Pool) -> None:
    """Each point must be possible in its own sample, and the samples must all be linked."""
    for sample, rows in enumerate(pool.rows):
        own = log_weights[sample, rows]
        if own.min() == -np.inf or own.min() < own.max() - NEGLIGIBLE:
            row = own.argmin()
            raise SupportError(
                f"No estimate exists: sample {pool.labels[sample]!r} has zero weight at its own "
                f"point {pool.points[rows][row]} (row {row}), so it could not have drawn it. "
                "If the weight only underflowed, give its logarithm in log_weights."
            )
    starts = [rows.start for rows in pool.rows]
    arcs = np.maximum.reduceat(log_weights, starts, axis=1) > -np.inf
    if not arcs.all() and len(groups := _groups(arcs, pool.labels)) > 1:
        raise OverlapError(
            f"No estimate exists: the samples do not overlap. They fall into the groups {groups}, "
            "and nothing fixes the groups' shares of the population. Linked groups each hold a "
            "point that the other could have drawn."
        )


def _groups(arcs: Booleans, labels: list[Any]) -> list[list[Any]]:
    from scipy.sparse.csgraph import connected_components

    _, membership = connected_components(arcs, connection="strong")
    groups: dict[int, list[Any]] = {}
    for group, label in zip(membership, labels, strict=True):
        groups.setdefault(group, []).append(label)
    return list(groups.values())


def centre(log_weights: Floats, samples: Sequence[slice]) -> Floats:
    """Subtract and return each weight's peak in its own sample, so that its unit drops out."""
    peaks = np.array([log_weights[sample, rows].max() for sample, rows in enumerate(samples)])
    log_weights -= peaks[:, None]
    return peaks


def solve_offsets(log_weights: Floats, pool: Pool) -> Maximum:
    """The offsets of all samples but the first, relative to its own."""
    evaluate = partial(_likelihood, log_weights, pool.rows, np.sqrt(pool.sizes[1:]))
    if len(pool.sizes) == 1:
        return Maximum(evaluate(np.empty(0)), True, np.inf)
    start = np.log(pool.sizes) - _guess_log_normalizers(log_weights, pool.rows)
    best = maximise_concave(evaluate, start[1:] - start[0], len(pool.points))
    if best.least_information < 1e-6:
        # A tiny fraction of a huge standard error is still a long way from the solution.
        best = maximise(evaluate, best.at, len(pool.points), tolerance=1e-40)
    return best


def _guess_log_normalizers(log_weights: Floats, samples: list[slice]) -> Floats:
    """Chain rough pairwise ratios along a spanning tree of the samples that are most alike.

    W_l / W_k is the mean of sqrt(w_l / w_k) in sample k over that of sqrt(w_k / w_l) in sample l,
    and the two means' product says how alike the samples are. Far from such a guess the
    likelihood is all flats and creases.
    """
    count = len(samples)
    log_means = np.empty((count, count))
    with np.errstate(invalid="ignore"):
        for sample, rows in enumerate(samples):
            block = log_weights[:, rows][:, :: 1 + (rows.stop - rows.start) // ROWS_FOR_A_GUESS]
            log_roots = (block - block[sample]).T / 2
            log_means[sample] = to_shares(log_roots) - np.log(len(log_roots))
    ratios = log_means - log_means.T
    distances = -(log_means + log_means.T)  # Twice Bhattacharyya's.
    unlinked = ~(distances < NEGLIGIBLE)
    ratios[unlinked] = 0
    distances[unlinked] = NEGLIGIBLE

    # Prim's algorithm, from the first sample.
    guesses = ratios[0]
    to_tree = distances[0]
    waiting = np.arange(1, count)
    while len(waiting):
        nearest = waiting[to_tree[waiting].argmin()]
        waiting = waiting[waiting != nearest]
        improved = waiting[distances[nearest, waiting] < to_tree[waiting]]
        guesses[improved] = guesses[nearest] + ratios[nearest, improved]
        to_tree[improved] = distances[nearest, improved]
    return guesses


def _likelihood(
    log_weights: Floats, samples: list[slice], scale: Floats, params: Floats, thin: bool = False
) -> Quadratic:
    count = len(samples)
    offsets = np.append(0.0, params)[:, None]
    loglik = 0.0
    flows = np.zeros((count, count))  # The shares of sample k's points that go to sample l.
    gram = Gram(count)
    for batch_samples, rows, weight, edges in batches(samples, count, thin):
        shares = log_weights[:, rows] + offsets
        spans = zip(shares[batch_samples], pairwise(edges), strict=True)
        own = np.concatenate([logits[start:stop] for logits, (start, stop) in spans])
        loglik += weight * (own - to_shares(shares)).sum()
        flows[batch_samples] += weight * np.add.reduceat(shares, edges[:-1], axis=1).T
        gram.add(shares, weight)
    products = gram.total()
    # Own shares are 1 less the others. Leaving them out keeps every digit when overlap is slight.
    np.fill_diagonal(flows, 0)
    np.fill_diagonal(products, 0)
    score = (flows - flows.T).sum(axis=1)
    information = np.diag(products.sum(axis=1)) - products
    return Quadratic(params, loglik, score[1:], information[1:, 1:], scale)


def share_out(log_weights: Floats, params: Floats, sizes: Integers, log_masses: Floats) -> Floats:
    """Overwrite the log weights with the shares, and then `log_masses` with -log d.

    Returns each log W_k for those masses, which do not yet sum to 1.
    """
    offsets = np.append(0.0, params)[:, None]
    count, size = log_weights.shape
    for rows in row_blocks(size, count):
        block = log_weights[:, rows]
        block += offsets
        log_masses[rows] = -to_shares(block)
    return np.log(sizes) - offsets[:, 0]


def exponentiate(log_masses: Floats) -> float:
    """Overwrite log masses with masses that sum to 1, and return the log of their old total."""
    return float(to_shares(log_masses[:, None])[0])


def overlap_spectrum(information: Floats, sizes: Integers) -> Floats:
    """The K - 1 rising eigenvalues, from 0 for disjoint samples to 1 for samples that are alike."""
    if len(sizes) == 1:
        return np.empty(0)
    full = np.vstack([-information.sum(axis=0), information])
    full = np.column_stack([-full.sum(axis=1), full]) / np.sqrt(np.outer(sizes, sizes))
    return np.linalg.eigvalsh(full)[1:].astype(float)
