"""statsmodels' multivariate kernel densities, with its names and arguments, on condens' core.

>>> from condens.compat import KDEMultivariate
>>> density = KDEMultivariate([0.0, 1.0, 3.0], "c", bw=[1.0])
>>> density.pdf([0.0, 2.0]).round(4)
array([0.2151, 0.1793])
"""

from condens.compat._estimators import (
    EstimatorSettings,
    KDEMultivariate,
    KDEMultivariateConditional,
)

__all__ = ["EstimatorSettings", "KDEMultivariate", "KDEMultivariateConditional"]
