"""Fits and predictions on Dask arrays and frames. Dask is imported only once one turns up."""

from condens._dask.distribution import DaskDistribution, score
from condens._dask.partitions import is_dask
from condens._dask.reading import Subsample, read
from condens._dask.reduction import reduce_to_bins

__all__ = ["DaskDistribution", "Subsample", "is_dask", "read", "reduce_to_bins", "score"]
