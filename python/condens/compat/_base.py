"""What the classes from statsmodels share: settings, bandwidths and pickles."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any

from numpy.typing import ArrayLike

from condens._input.scalars import check_jobs
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.compat._inputs import Column, read_bandwidths
from condens.compat._settings import EstimatorSettings

SETTINGS = [field.name for field in fields(EstimatorSettings)]


class KernelEstimator(Saved, ABC):
    """As in statsmodels, the constructor fits, and the settings become attributes."""

    data: Floats
    efficient: bool
    n_jobs: int | None
    search: dict[str, Any] | None
    _columns: list[Column]

    @abstractmethod
    def _read(self, *arguments: Any, **options: Any) -> None:
        """Checks and keeps the arguments that describe the data. It sets `_columns`."""

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """Those of `_read`."""

    @abstractmethod
    def _choose(self, rule: str) -> tuple[Floats, dict[str, Any] | None]:
        """A rule's bandwidths, and how its search ended."""

    def _fit(self, bw: ArrayLike | str, defaults: EstimatorSettings | None) -> None:
        self._configure({name: getattr(defaults or EstimatorSettings, name) for name in SETTINGS})
        self._bw_method = bw if isinstance(bw, str) else "user-specified"
        widths, self.search = self._choose(bw) if isinstance(bw, str) else (bw, None)
        self.bw = read_bandwidths(widths, self._columns)

    def _configure(self, settings: dict[str, Any]) -> None:
        vars(self).update(settings)
        # -1 is statsmodels' default, so it leaves the choice to the usual environment variables.
        self._jobs = None if self.n_jobs == -1 else check_jobs(self.n_jobs)

    def _widths(self, bw: ArrayLike) -> list[float]:
        return read_bandwidths(bw, self._columns).tolist()

    def _save(self) -> State:
        state = {
            "arguments": self._arguments(),
            "settings": {name: getattr(self, name) for name in SETTINGS},
            "bw": self.bw,
            "rule": self._bw_method,
            "search": self.search,
        }
        # Whatever a script or a subclass has added is what restoring the rest does not give.
        twin = object.__new__(type(self))
        twin._restore(state | {"added": {}})
        return state | {"added": {k: v for k, v in vars(self).items() if k not in vars(twin)}}

    def _restore(self, state: State) -> None:
        self._read(**state["arguments"])
        self._configure(state["settings"])
        self.bw = state["bw"]
        self._bw_method = state["rule"]
        self.search = state["search"]
        vars(self).update(state["added"])
