"""Oracles and designs, which the tests and the benchmarks share."""
