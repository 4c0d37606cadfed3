"""The adaptive estimator: a mixture of members, each a density of y about its own trend.

- `embedding` takes coded columns to points, and `sample` says what cross-validation hides.
- `imputation` deals with the values that a row lacks.
- `response` decides about y: its point masses, its warp and a heavy tail.
- `features` chains regressions. Each appends its prediction to the points, as a new column.
- `locations` fits the regressions for the location of y, and blends those that pay.
- `members` lists the members, `member` is their protocol, and `stack` finds their shares.
- `extrapolation` and `overfit` say where the members are too sure.
- `fit` joins these. `twins` mixes two fits if rows depend on each other, by a `gate`.
- `estimator` is the public class.
"""

from condens._estimators.adaptive.estimator import AdaptiveConditionalKDE

__all__ = ["AdaptiveConditionalKDE"]
