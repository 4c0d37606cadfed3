"""The adaptive estimator. `recipe` says how the other modules fit together."""

from condens._estimators.adaptive.estimator import AdaptiveConditionalKDE

__all__ = ["AdaptiveConditionalKDE"]
