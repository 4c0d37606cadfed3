"""Passes over the rows in pieces that stay in the cache, so that no temporary grows with N."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from condens._types import Floats

ELEMENTS_PER_BLOCK = 1 << 16
SHORTEST_BLOCK = 256
THINNING = 20
MIN_THINNED_ROWS = 200


class Block(NamedTuple):
    sample: int
    rows: slice
    weight: float  # How many of the sample's rows each of these stands for.


class Batch(NamedTuple):
    """Blocks that lie side by side, of consecutive samples."""

    samples: slice
    rows: slice
    weight: float
    edges: list[int]  # Where each block starts among the batch's rows, and where the last ends.


def row_blocks(count: int, width: int) -> Iterator[slice]:
    """Slices over `count` rows that have `width` numbers each."""
    return (block.rows for block in sample_blocks([slice(0, count)], width))


def sample_blocks(samples: Sequence[slice], width: int, thin: bool = False) -> Iterator[Block]:
    """Blocks that each lie in one sample. `thin` skips most rows of the large samples."""
    length = min(max(ELEMENTS_PER_BLOCK // width, SHORTEST_BLOCK, 2 * width), 8192)
    for sample, span in enumerate(samples):
        size = span.stop - span.start
        stride = min(max(size // MIN_THINNED_ROWS, 1), THINNING) if thin else 1
        weight = size / len(range(0, size, stride))
        for start in range(span.start, span.stop, length * stride):
            yield Block(
                sample, slice(start, min(start + length * stride, span.stop), stride), weight
            )


def batches(samples: Sequence[slice], width: int, thin: bool = False) -> Iterator[Batch]:
    """The blocks of adjacent samples, with small samples joined: each block costs a dozen calls."""
    batch = None
    for sample, rows, weight in sample_blocks(samples, width, thin):
        size = len(range(rows.start, rows.stop, rows.step))
        is_joinable = batch and sample == batch.samples.stop and weight == batch.weight == 1
        if batch and is_joinable and (batch.edges[-1] + size) * width <= ELEMENTS_PER_BLOCK:
            batch = Batch(
                samples=slice(batch.samples.start, sample + 1),
                rows=slice(batch.rows.start, rows.stop),
                weight=1.0,
                edges=[*batch.edges, batch.edges[-1] + size],
            )
            continue
        if batch:
            yield batch
        batch = Batch(slice(sample, sample + 1), rows, weight, [0, size])
    if batch:
        yield batch


class Gram:
    """The sum of weight × block @ block.T. Short blocks wait, as each product costs width² more."""

    def __init__(self, width: int) -> None:
        self._total = np.zeros((width, width))
        self._waiting: list[Floats] = []
        self._waiting_rows = 0

    def add(self, block: Floats, weight: float) -> None:
        if block.shape[1] >= SHORTEST_BLOCK:
            self._total += weight * (block @ block.T)
            return
        self._waiting.append(weight**0.5 * block)
        self._waiting_rows += block.shape[1]
        if self._waiting_rows >= 4 * SHORTEST_BLOCK:
            self.total()

    def total(self) -> Floats:
        if self._waiting:
            block = np.concatenate(self._waiting, axis=1)
            self._total += block @ block.T
            self._waiting, self._waiting_rows = [], 0
        return self._total
