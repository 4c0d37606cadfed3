"""Pictures of a fitted estimator. Each draws on `ax`, or on a new figure, and returns the axes.

All but `calibration` move one predictor and hold the others still. They share these arguments:

x : array, optional
    Values of the predictor that moves. By default they span the training rows, and are whole
    numbers or dates if those were.
y : array, optional
    Where to evaluate the densities. By default they span nearly all of the mass.
column : name or position, optional
    The predictor that moves. By default it is the first that is not constant.
at : mapping, optional
    Names or positions of other predictors, to the values at which to hold them. By default each
    is at its median or, if it is unordered, at its commonest level.
"""

from condens.plot._calibration import calibration
from condens.plot._densities import heatmap, slices, stacked
from condens.plot._regions import hdr, quantiles

__all__ = ["calibration", "hdr", "heatmap", "quantiles", "slices", "stacked"]
