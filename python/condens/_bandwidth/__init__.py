"""The choice of bandwidths: given, by a rule, or by cross-validation."""

from __future__ import annotations

from typing import Any

from condens._bandwidth.cross_validation import cross_validate
from condens._bandwidth.gap import choose_gap
from condens._bandwidth.plug_in import plug_in
from condens._bandwidth.rules import normal_reference
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training

__all__ = ["RULES", "Bandwidths", "Search", "choose"]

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
