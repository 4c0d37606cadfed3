"""Fits and predictions on Dask arrays and frames. Dask is imported only once one turns up."""

from condens._dask.distribution import DaskDistribution, score
from condens._dask.partitions import Partitions, is_dask, is_frame
from condens._dask.reading import Subsample, read
from condens._dask.reduction import reduce_to_bins

__all__ = [
    "DaskDistribution",
    "Partitions",
    "Subsample",
    "is_dask",
    "is_frame",
    "read",
    "reduce_to_bins",
    "score",
]
