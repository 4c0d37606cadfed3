"""The choice of bandwidths: given, by a rule, or by cross-validation."""

from __future__ import annotations

from typing import Any

from condens._bandwidth.cross_validation import cross_validate
from condens._bandwidth.gap import choose_gap
from condens._bandwidth.penalties import pooling
from condens._bandwidth.plug_in import plug_in
from condens._bandwidth.rules import reference_factor, standard_deviation
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training

RULES = ("cv_ml", "cv_ls", "plug_in", "normal_reference")


def choose(
    training: Training, bandwidth: Any, gap: int | str, n_jobs: int | None, method: str, kernel: str
) -> tuple[Bandwidths, Search]:
    if not isinstance(bandwidth, str):
        return Bandwidths.given(bandwidth, training), Search("given")
    if bandwidth == "plug_in":
        return plug_in(training, method, kernel, n_jobs)
    if bandwidth == "normal_reference":
        return normal_reference(training), Search(bandwidth)
    return cross_validate(training, bandwidth, choose_gap(training, gap, n_jobs), n_jobs)


def normal_reference(training: Training) -> Bandwidths:
    """1.06 σ n^(-1/(5 + d)). A discrete column gets that rate squared, as a share of pooling."""
    schema, masses = training.schema, training.sample_weight
    d = len(schema.continuous)
    factor = reference_factor(training.full_size, d + 1)
    continuous = [factor * standard_deviation(values, masses) for values in training.predictors[:d]]
    discrete = [
        pooling(column.kind, column.n_levels) * training.full_size ** (-2 / (5 + d))
        for column in schema.discrete
    ]
    return Bandwidths.of_used(
        schema, continuous + discrete, factor * standard_deviation(training.y, masses)
    )
