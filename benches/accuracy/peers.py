"""The methods of the accuracy benchmark, as `benches.accuracy.scores.held_out` calls them."""

import numpy as np
import pandas as pd
from condens import AdaptiveConditionalKDE, ConditionalKDE
from scipy.special import ndtr
from scipy.stats import norm
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split

from benches.accuracy.scores import FLOOR, LEVELS


def of_condens(model):
    def method(X, y, X_new, y_new):
        dist = model.fit(X, y).predict_dist(X_new)
        return dist.pdf(y_new), dist.ppf(LEVELS[:, None]).T

    return method


def _numbers(X):
    """Ordered levels as ranks, and unordered ones as indicators."""
    ranks = {name: X[name].cat.codes for name in X.select_dtypes("category") if X[name].cat.ordered}
    return pd.get_dummies(X.assign(**ranks), drop_first=True).to_numpy(dtype=float)


def ngboost(X, y, X_new, y_new):
    """A normal law, with a learning rate of 0.04 and early stopping on a fifth of the rows."""
    from ngboost import NGBRegressor
    from ngboost.learners import default_tree_learner

    known, held, y_known, y_held = train_test_split(_numbers(X), y, test_size=0.2, random_state=0)
    model = NGBRegressor(
        Base=default_tree_learner.set_params(random_state=0),
        n_estimators=2000,
        learning_rate=0.04,
        random_state=0,
        verbose=False,
    ).fit(known, y_known, X_val=held, Y_val=y_held, early_stopping_rounds=30)
    law = norm(**model.pred_dist(_numbers(X_new), max_iter=model.best_val_loss_itr + 1).params)
    return law.pdf(y_new), law.ppf(LEVELS[:, None]).T


def forest(X, y, X_new, y_new):
    """Leaves of ten rows. The density has a Gaussian at each quantile, tuned out of bag."""
    from quantile_forest import RandomForestQuantileRegressor

    def densities(quantiles, y, width):
        return norm.pdf(y[:, None], quantiles, width).mean(axis=1)

    model = RandomForestQuantileRegressor(
        min_samples_leaf=10, max_samples_leaf=None, random_state=0
    ).fit(_numbers(X), y)
    unseen = model.predict(_numbers(X), quantiles=list(LEVELS), oob_score=True)
    widths = np.geomspace(0.02, 1, 20)
    width = max(widths, key=lambda width: np.log(densities(unseen, y, width).clip(FLOOR)).sum())
    quantiles = model.predict(_numbers(X_new), quantiles=list(LEVELS))
    return densities(quantiles, y_new, width), quantiles


def gaussian_mixture(X, y, X_new, y_new):
    """cgmm, with up to twelve components by BIC.

    A thousandth is added to each variance, since a component on tied values would be a spike.
    """
    from cgmm import ConditionalGMMRegressor

    known, new = _numbers(X), _numbers(X_new)
    known, new = ((values - known.mean(axis=0)) / known.std(axis=0) for values in (known, new))
    joint, options = np.c_[known, y], {"reg_covar": 1e-3, "random_state": 0}
    count = min(range(1, 13), key=lambda k: GaussianMixture(k, **options).fit(joint).bic(joint))
    laws = ConditionalGMMRegressor(count, **options).fit(known, y).condition(new)
    grid = np.linspace(y.min() - 3, y.max() + 3, 2000)
    densities, quantiles = [], []
    for law, outcome in zip(laws, y_new, strict=True):
        means, deviations = law.means_.ravel(), np.sqrt(law.covariances_.ravel())
        densities.append(norm.pdf(outcome, means, deviations) @ law.weights_)
        cdf = ndtr((grid[:, None] - means) / deviations) @ law.weights_
        quantiles.append(np.interp(LEVELS, cdf, grid))
    return np.array(densities), np.array(quantiles)


METHODS = {
    "adaptive": of_condens(AdaptiveConditionalKDE()),
    "RNW": of_condens(ConditionalKDE("rnw")),
    "NW": of_condens(ConditionalKDE("nw")),
    "forest": forest,
    "NGBoost": ngboost,
    "cgmm": gaussian_mixture,
}
