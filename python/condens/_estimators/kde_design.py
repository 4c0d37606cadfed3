"""From `ConditionalKDE`'s options and rows to a design: what y is, and every bandwidth.

A design has one kernel estimator for the rows at no point mass, which smooths y, its logarithm or
whole numbers. With point masses a second one, on all rows, smooths which mass each row is at.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from condens._bandwidth.choice import choose
from condens._bandwidth.cross_validation import Choice
from condens._bandwidth.dependence import find_dependence
from condens._bandwidth.rules import weighted_quantiles
from condens._bandwidth.values import Bandwidths, Search, read_bandwidths
from condens._estimators.kde_bandwidth import Bandwidth
from condens._input.training import Training
from condens._response.discrete_kernel import MIN_BANDWIDTH, DiscreteCriterion, narrowed_for_limits
from condens._response.log_scale import logarithms, narrowed_for_mean, nears_zero, prefers_log
from condens._response.masses import MIN_OTHER_VALUES, bump_width
from condens._response.rounding import unround_whole_numbers
from condens._response.support import Support, cell_edges
from condens._response.whole_numbers import frequencies

# The discrete likelihood has a table of this many values squared, at most.
MAX_TABLE_VALUES = 600
# No kernel puts 1e-5 of its mass this many bandwidths below its row.
CLEAR_OF_ZERO = 4.3
# Fewer unusual rows say nothing of x, and a search would only confine each to its own place.
MIN_EVENTS = 5
# With fewer than MIN_EVENTS, the bandwidth of a discrete y is at most this share of its range.
RARE_WIDTH = 0.4
# A kernel on ln y keeps its row's mean, so a wider one would lower the median over threefold.
MAX_LOG_BANDWIDTH = 1.5


class Options(NamedTuple):
    bandwidth: Any
    response: str
    y_scale: str
    y_bounds: Any
    gap: int | str
    method: str
    kernel: str
    n_jobs: int | None


@dataclass(frozen=True, kw_only=True)
class Design:
    support: Support
    rest: Training
    """The rows at no point mass, with y as it was given. If there are none, see `_rest`."""
    is_log: bool
    choice: Choice
    """For the rest. The bandwidth of y is on the scale that is smoothed."""
    label_choice: Choice | None
    bandwidth: Bandwidth


def design(training: Training, options: Options) -> Design:
    if isinstance(options.bandwidth, str):
        return _chosen(training, options)
    return _given(training, options)


def _chosen(training: Training, options: Options) -> Design:
    infers = options.method != "local_linear"
    support = _support(training, options, infers=infers)
    is_log = False
    if infers and not support.is_discrete and options.y_scale != "linear":
        support, is_log = _choose_scale(training, support, options)
    rest = _rest(training, support)
    label_choice = None
    if count := len(support.point_masses):
        labelled = replace(training, y=support.labels(training.y).astype(float))
        label_choice = _choose_discrete(labelled, (0, count), options, smooths=False)
    if support.is_discrete:
        counts = replace(rest, y=support.step.counts(rest.y))
        choice = _choose_discrete(counts, support.limits, options, smooths=True)
    elif label_choice and not np.ptp(rest.y):
        # The rest is the same at every x, so there is nothing to search for.
        bandwidths = replace(
            label_choice.bandwidths, y=bump_width(float(rest.y[0]), support.limits)
        )
        choice = Choice(bandwidths, label_choice.search, find_dependence(rest, 0))
    elif is_log:
        choice = _choose(logarithms(rest), options)
        choice = _with_y(choice, min(choice.bandwidths.y, MAX_LOG_BANDWIDTH))
    elif _infers_zero(support) and not nears_zero(rest):
        # A mirror would double the cost of the search, and hardly change its answer.
        choice = _choose(rest.within((support.bounds[0], support.limits[1])), options)
    else:
        choice = _choose(rest, options)
    if label_choice and len(rest.y) < MIN_EVENTS:
        choice = _pooled(choice)
    if label_choice and not is_log and support.limits[0] == 0 and rest.y.any():
        choice = _with_y(choice, narrowed_for_mean(rest, choice.bandwidths.y))
    bandwidth = Bandwidth(
        x=choice.bandwidths.x,
        y=choice.bandwidths.y * _unit(rest, support, is_log),
        response=support.response,
        y_scale="log" if is_log else "linear",
        point_masses=support.point_masses if infers else None,
        mass_x=label_choice and label_choice.bandwidths.x,
        rates=choice.bandwidths.lost_rates,
        mass_rates=label_choice and label_choice.bandwidths.lost_rates,
    )
    return _design(support, rest, choice, label_choice, bandwidth)


def _given(training: Training, options: Options) -> Design:
    """A pair means the formula, so only what the user declares counts."""
    x, y = read_bandwidths(options.bandwidth, training.schema)
    known = options.bandwidth if isinstance(options.bandwidth, Bandwidth) else Bandwidth(x=x, y=y)
    response = known.response if options.response == "auto" else options.response
    y_scale = known.y_scale if options.y_scale == "auto" else options.y_scale
    options = options._replace(response=response, y_scale=y_scale)
    infers = known.point_masses is not None and options.method != "local_linear"
    support = _support(training, options, infers=infers, point_masses=known.point_masses)
    rest = _rest(training, support)
    if y_scale == "log":
        _require_positive(rest)
    dependence = find_dependence(rest, 0 if options.gap == "auto" else options.gap)
    width = y / _unit(rest, support, y_scale == "log")
    bandwidths = Bandwidths.of_columns(training.schema, x, width, known.rates)
    choice = Choice(bandwidths, Search("given"), dependence)
    label_choice = None
    if len(support.point_masses):
        mass_x, _ = read_bandwidths((known.mass_x, MIN_BANDWIDTH), training.schema)
        label_choice = Choice(
            Bandwidths.of_columns(training.schema, mass_x, MIN_BANDWIDTH, known.mass_rates),
            Search("given"),
            find_dependence(training, 0 if options.gap == "auto" else options.gap),
        )
    bandwidth = replace(known, x=x, y=y, response=response, y_scale=y_scale)
    return _design(support, rest, choice, label_choice, bandwidth)


def _design(
    support: Support, rest: Training, choice: Choice, labels: Choice | None, bandwidth: Bandwidth
) -> Design:
    is_log = bandwidth.y_scale == "log"
    is_linear = not is_log and not support.is_discrete
    if is_linear and _infers_zero(support) and rest.y.min() >= CLEAR_OF_ZERO * bandwidth.y:
        # The kernels keep to the limit by themselves, so the estimate stays the paper's.
        support = replace(support, limits=(support.bounds[0], support.limits[1]))
    elif is_log:
        support = replace(support, limits=(max(support.limits[0], 0.0), support.limits[1]))
    return Design(
        support=support,
        rest=rest.within(support.limits),
        is_log=is_log,
        choice=choice,
        label_choice=labels,
        bandwidth=bandwidth,
    )


def _support(
    training: Training, options: Options, *, infers: bool, point_masses: Any = None
) -> Support:
    is_discrete, is_log = options.response == "discrete", options.y_scale == "log"
    if options.method == "local_linear" and (is_discrete or is_log):
        raise ValueError(
            "a local_linear density can be negative, so it takes neither response='discrete' nor "
            "y_scale='log'; use method='rnw'"
        )
    if is_discrete and is_log:
        raise ValueError("y_scale='log' is for a continuous response, but response='discrete'")
    if not infers and not is_discrete:
        return Support.as_given(training)
    response = "continuous" if is_log else options.response
    return Support.decide(training, response, y_bounds=options.y_bounds, point_masses=point_masses)


def _choose_scale(training: Training, support: Support, options: Options) -> tuple[Support, bool]:
    """Whether to take logarithms. Zeros do not prevent it: they become a point mass."""
    rest = _rest(training, support)
    is_zero = rest.y == 0
    positive = rest.take(np.flatnonzero(rest.y > 0)) if is_zero.any() else rest
    if options.y_scale == "auto":
        if rest.y.min() < 0:
            return support, False
        if len(np.unique(positive.y[:10_000])) < MIN_OTHER_VALUES:
            return support, False
        # A fit that is reflected at a bound of the user's does not leak.
        must_gain = is_zero.any() or support.bounds[0] >= 0
        if not prefers_log(positive, must_gain=must_gain, n_jobs=options.n_jobs):
            return support, False
    if is_zero.any():
        point_masses = np.union1d(support.point_masses, [0.0])
        options = options._replace(response="continuous")
        support = _support(training, options, infers=True, point_masses=point_masses)
    _require_positive(_rest(training, support))
    return support, True


def _require_positive(rest: Training) -> None:
    if rest.y.min() <= 0:
        raise ValueError(f"y_scale='log' needs a positive y, but y has {rest.y.min():g}")
    if np.log(rest.y.min()) == np.log(rest.y.max()):
        raise ValueError("y varies too little to have different logarithms: pass y_scale='linear'")


def _rest(training: Training, support: Support) -> Training:
    """If every row is at a mass, the rest has no probability, and the last mass's rows stand in."""
    if len(support.point_masses):
        is_rest = ~np.isin(training.y, support.point_masses)
        is_rest = is_rest if is_rest.any() else training.y == training.y.max()
        training = training.take(np.flatnonzero(is_rest))
    return training.within(support.limits)


def _infers_zero(support: Support) -> bool:
    return support.bounds[0] < support.limits[0] == 0


def _unit(rest: Training, support: Support, is_log: bool) -> float:
    """From a bandwidth on the scale that is smoothed to one in the units of y."""
    if is_log:
        return float(weighted_quantiles(rest.y, 0.5, rest.sample_weight))
    return support.step.size


def _choose(training: Training, options: Options, **more: Any) -> Choice:
    return choose(
        training,
        options.bandwidth,
        gap=options.gap,
        method=options.method,
        kernel=options.kernel,
        n_jobs=options.n_jobs,
        **more,
    )


def _choose_discrete(
    training: Training, limits: tuple[float, float], options: Options, *, smooths: bool
) -> Choice:
    """By the discrete likelihood, or else by the continuous rule on y spread over its cells."""
    if options.bandwidth == "cv_ml" and len(np.unique(training.y)) <= MAX_TABLE_VALUES:
        criterion = partial(DiscreteCriterion, limits=limits, smooths=smooths)
        choice = _choose(training, options, criterion_for=criterion)
        width = choice.bandwidths.y
    else:
        spread_out = unround_whole_numbers(training.y).y
        choice = _choose(replace(training, y=spread_out, y_bounds=cell_edges(limits)), options)
        width = narrowed_for_limits(training, choice.bandwidths.y, limits)
    width = max(width, MIN_BANDWIDTH) if smooths else MIN_BANDWIDTH
    values, of_row = np.unique(training.y, return_inverse=True)
    rows_at = np.bincount(of_row, frequencies(training))
    if rows_at.sum() - rows_at.max() < MIN_EVENTS:
        choice = _pooled(choice)
        width = min(width, max(RARE_WIDTH * float(np.ptp(values)), MIN_BANDWIDTH))
    return _with_y(choice, width)


def _with_y(choice: Choice, bandwidth: float) -> Choice:
    return choice._replace(bandwidths=replace(choice.bandwidths, y=bandwidth))


def _pooled(choice: Choice) -> Choice:
    """With every predictor smoothed away."""
    own = choice.bandwidths
    widths, rates = np.full_like(own.widths, np.inf), np.zeros_like(own.rates)
    return choice._replace(bandwidths=replace(own, widths=widths, rates=rates))
