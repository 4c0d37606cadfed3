"""The bandwidths of `ConditionalKDE`, by the name of a rule."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from condens._bandwidth.criteria import ContinuousCriterion, Criterion
from condens._bandwidth.cross_validation import Choice, cross_validate
from condens._bandwidth.dependence import find_dependence
from condens._bandwidth.penalties import pooling
from condens._bandwidth.plug_in import plug_in
from condens._bandwidth.rules import reference_factor, standard_deviation
from condens._bandwidth.sample import SearchSample, spread_or_one
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training

RULES = ("cv_ml", "cv_ls", "plug_in", "normal_reference")


def choose(
    training: Training,
    rule: str,
    *,
    gap: int | str,
    method: str,
    kernel: str,
    n_jobs: int | None,
    criterion_for: Callable[[SearchSample, str], Criterion] = ContinuousCriterion,
) -> Choice:
    dependence = find_dependence(training, gap)
    if rule == "normal_reference":
        bandwidths, search = normal_reference(training), Search(rule)
    elif rule == "plug_in":
        bandwidths, search = plug_in(training, method, kernel, n_jobs)
    else:
        find_copies = gap == "auto" and dependence.groups is None
        bandwidths, search, dependence = cross_validate(
            training,
            rule,
            dependence,
            find_copies=find_copies,
            n_jobs=n_jobs,
            criterion_for=criterion_for,
        )
    return Choice(bandwidths, search, dependence)


def normal_reference(training: Training) -> Bandwidths:
    """1.06 σ n^(-1/(5 + d)). A discrete column gets that rate squared, as a share of pooling."""
    schema, weights = training.schema, training.sample_weight
    dimensions = len(schema.continuous) + 1
    factor = reference_factor(training.full_size, dimensions)
    share = reference_factor(training.full_size, dimensions, constant=1.0) ** 2
    x = np.full(len(schema.columns), np.inf)
    for column, values in zip(schema.used, training.predictors, strict=True):
        if column.codes is None:
            x[column.position] = factor * spread_or_one(values, weights)
        else:
            x[column.position] = share * pooling(column.kind, column.n_levels)
    return Bandwidths.of_columns(schema, x, factor * standard_deviation(training.y, weights))
