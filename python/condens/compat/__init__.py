"""SciPy's and statsmodels' kernel estimators, with their names and arguments, on condens' core.

>>> from condens.compat import KDEMultivariate
>>> density = KDEMultivariate([0.0, 1.0, 3.0], "c", bw=[1.0])
>>> density.pdf([0.0, 2.0]).round(4)
array([0.2151, 0.1793])
"""

from condens.compat._estimators import KDEMultivariate, KDEMultivariateConditional
from condens.compat._gaussian_kde import gaussian_kde
from condens.compat._kernel_reg import KernelReg
from condens.compat._settings import EstimatorSettings

__all__ = [
    "EstimatorSettings",
    "KDEMultivariate",
    "KDEMultivariateConditional",
    "KernelReg",
    "gaussian_kde",
]
