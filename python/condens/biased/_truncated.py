"""Rows that were each seen only because they fell between limits of their own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import NoEstimateError, NotIdentifiedError, warn
from condens._input.arrays import as_floats, read_argument, read_vector
from condens._input.tables import ValueType, vector
from condens._input.times import TIME_TYPES
from condens._input.values import convert
from condens._report.summary import Estimate, Table, limit_headings
from condens._types import Booleans, Floats, State
from condens.biased._errors import PrecisionWarning, SupportError
from condens.biased._estimates import weighted_mean
from condens.biased._inputs import PointFunction, as_columns, call, read_per_point
from condens.biased._population import Population, Steps
from condens.biased._product_limit import ProductLimit
from condens.biased._windows import Windows

# A function is tried this far beyond the horizon, in ranges of x, to see that it is constant there.
PROBES = np.geomspace(1e-9, 1e9, 10_000)
# Events on their own limit are strays if they are under this share of those that would be expected.
MAX_STRAY_SHARE = 0.25


def truncated(
    x: ArrayLike,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    observed: ArrayLike | None = None,
) -> TruncatedFit:
    """Estimate a population from rows that were each seen only between limits of their own.

    The estimate is the nonparametric maximum of the likelihood: that of Kaplan and Meier (1958)
    with late entry, of Lynden-Bell (1971) for upper limits, and of Efron and Petrosian (1999) for
    both. It assumes that the limits and the censoring are independent of x, and it describes the
    population between the least lower limit and the greatest upper one.

    Parameters
    ----------
    x : array_like of shape (n,)
        The values, such as ages at death or at leaving the study. Durations and dates become
        seconds, in which the results are given.
    lower, upper : scalar or array_like of shape (n,), optional
        Each row was seen only because lower < x ≤ upper. An infinite limit is no limit. If events
        lie on their own `lower`, and are more than strays, the lower limits are inclusive.
    observed : array_like of shape (n,), optional
        False, or 0, where the true value is only known to exceed `x`. Censored rows cannot be
        combined with `upper`.

    Returns
    -------
    TruncatedFit

    Raises
    ------
    SupportError
        If some x lies outside its own limits.
    OverlapError
        If both limits are given, and the rows fall into groups that cannot see each other.

    Warns
    -----
    PrecisionWarning
        If the rows at risk run out before others have entered, or some rows get no mass.

    Examples
    --------
    The third row enters after the first has died, and the last is censored.

    >>> fit = truncated([1, 3, 4, 5], lower=[0, 0, 2, 0], observed=[True, True, True, False])
    >>> fit.cdf([1, 3, 4]).round(4)
    array([0.3333, 0.5556, 0.7778])
    >>> round(fit.unplaced_mass, 4)
    0.2222
    """
    from condens._input.training import warn_of_other_order

    column = vector(x, "x")
    values, value_type = convert(column, "x")
    points = read_vector(values, "x").copy()
    points.flags.writeable = False
    warn_of_other_order(x, lower=lower, upper=upper, observed=observed)
    rows = _Rows(
        x=points,
        lower=_read_limit(lower, "lower", len(points), value_type, default=-np.inf),
        upper=_read_limit(upper, "upper", len(points), value_type, default=np.inf),
        observed=_read_observed(observed, len(points)),
    )
    _check(rows)
    fit = _fit(rows, ["x" if column.name is None else str(column.name)], value_type)
    for caution in fit._cautions():
        warn(caution, PrecisionWarning)
    return fit


class _Rows(NamedTuple):
    x: Floats
    lower: Floats
    upper: Floats
    observed: Booleans


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TruncatedFit(Population):
    """A `Population` from `truncated`, which may be known only up to some point.

    Where the rows at risk run out, the rest of the population cannot be placed. Anything that
    depends on where it lies, such as the mean, raises `NotIdentifiedError`.

    Attributes
    ----------
    identified : (float, float)
        The range of x in which the cdf is known. An end is infinite if nothing is missing there.
    unplaced_mass : float
        The population's share beyond that range. With `masses`, in which a censored row has 0, it
        sums to 1.
    """

    identified: tuple[float, float]
    unplaced_mass: float
    _rows: _Rows
    _unused_rows: int

    def mean(self, fn: PointFunction | ArrayLike | None = None) -> Estimate:
        """As `Population.mean`, but `fn` must be a function, constant where mass is unplaced.

        So ``lambda x: x <= 5`` gives a share, and ``lambda x: np.minimum(x, 5)`` a restricted
        mean, if the cdf is known up to 5.
        """
        if not self.unplaced_mass:
            return super().mean(fn)
        # Values at the points cannot show what holds beyond them.
        if not callable(fn):
            raise self._not_identified(
                "The mean",
                "Within it, quantiles are known, and so are the means of functions such as "
                "lambda x: x <= a and lambda x: x.clip(a, b).",
            )
        values, _ = read_per_point(fn, "fn", self.points, self.names)
        beyond = self._values_beyond(fn)
        if not (beyond == beyond[0]).all():
            raise self._not_identified("This mean", "fn must be constant beyond that range.")
        return self._mean(values, origin=beyond[0])

    def _values_beyond(self, fn: PointFunction) -> Floats:
        """What `fn` gives where the unplaced mass may lie, with a row for each such place."""
        side = 1.0 if self.identified[1] < np.inf else -1.0
        horizon = self.identified[side > 0]
        distances = side * (self.points - horizon)
        extent = np.ptp(self.points) or abs(horizon) or 1.0
        probes = np.append(horizon + side * extent * PROBES, self.points[distances > 0])
        probes = probes[side * (probes - horizon) > 0]
        return as_columns(as_floats(call(fn, "fn", probes, self.names), "fn"))

    def _share_up_to(self, value: float, column: int) -> Estimate:
        origin = np.array([self.identified[0] > -np.inf], dtype=float)
        return weighted_mean(self._sampling, (self.points <= value).astype(float), origin, True)

    def _require_known(self, at: Floats) -> None:
        unknown = np.isfinite(at) & ((at < self.identified[0]) | (at > self.identified[1]))
        if unknown.any():
            raise self._not_identified(f"The population at {at[unknown][0]:g}")

    def _quantiles(self, levels: Floats, column: int) -> Floats:
        quantiles = super()._quantiles(levels, column)
        if (unknown := np.isinf(quantiles)).any():
            raise self._not_identified(f"The quantile at {levels[unknown][0]:g}")
        return quantiles

    def _make_steps(self, column: int) -> Steps:
        """Unplaced mass stands at infinity, and rows without mass are no steps."""
        placed = self.masses > 0
        values, masses = self.points[placed], self.masses[placed]
        if self.unplaced_mass:
            values = np.append(values, np.inf if self.identified[1] < np.inf else -np.inf)
            masses = np.append(masses, self.unplaced_mass)
        return Steps.of(values, masses)

    def _support(self, column: int) -> tuple[float, float]:
        lowest = max(self._rows.lower.min(), super()._support(column)[0])
        return float(lowest), float(self._rows.upper.max())

    def _known_range(self) -> tuple[float, float]:
        return self.identified

    def _not_identified(self, what: str, remedy: str = "") -> NotIdentifiedError:
        return NotIdentifiedError(f"{what} is not identified. {self._shortfall()} {remedy}".strip())

    def _shortfall(self) -> str:
        lowest, highest = self.identified
        side, horizon = ("above", highest) if highest < np.inf else ("below", lowest)
        return (
            f"The rows at risk run out at {self.names[0]} = {horizon:g}, and a share of "
            f"{self.unplaced_mass:.3g} lies somewhere {side} the range that they cover."
        )

    def _facts(self) -> dict[str, Any]:
        censored = np.count_nonzero(~self._rows.observed)
        return super()._facts() | {"No. censored": censored, "Unplaced mass": self.unplaced_mass}

    def _population_table(self, level: float) -> Table:
        if not self.unplaced_mass:
            return super()._population_table(level)
        median = float(super()._quantiles(np.array(0.5), 0))
        cells = [median, *self.quantile_interval(0.5, level)] if np.isfinite(median) else [""] * 3
        headings = ["estimate", *limit_headings(level)]
        columns = {heading: [cell] for heading, cell in zip(headings, cells, strict=True)}
        return Table("Population median", self.names, columns)

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.unplaced_mass:
            reason = "" if self._unused_rows else self._shortfall()
            notes.insert(0, f"The mean is not identified. {reason}")
        lowest, highest = self._support(0)
        if lowest not in (0, -np.inf) or highest < np.inf:
            notes.append(
                f"The population is that from {lowest:g} to {highest:g}. No other could be seen."
            )
        return notes

    def _cautions(self) -> list[str]:
        if self._unused_rows:
            argument = "lower" if self.identified[1] < np.inf else "upper"
            return [
                f"A risk set is empty. {self._shortfall()} The {self._unused_rows} rows beyond it "
                f"cannot be used. For that part, keep only them, and move {argument} to it."
            ]
        if isinstance(self._sampling, Windows) and not self.masses.all():
            return [
                f"{np.count_nonzero(self.masses == 0)} rows, such as row {self.masses.argmin()}, "
                "get no mass, because their limits hold none of the other rows' values."
            ]
        # Censoring alone lowers the effective size, and the standard errors allow for it.
        return super()._cautions() if self._rows.observed.all() else []

    def _save(self) -> State:
        return {
            "rows": self._rows._asdict(),
            "names": self.names,
            "value_type": self._time_types[0],
            "masses": self.masses,
        }

    def _restore(self, state: State) -> None:
        fit = _fit(_Rows(**state["rows"]), state["names"], state["value_type"], state["masses"])
        vars(self).update(vars(fit))


def _fit(
    rows: _Rows, names: list[str], value_type: ValueType | None, masses: Floats | None = None
) -> TruncatedFit:
    x, _, upper, _ = rows
    lower = _exclusive_lower(rows)
    sampling: ProductLimit | Windows
    # A limit that hides no value has no effect on the estimate.
    has_lower = lower.max() >= x.min()
    has_upper = upper.min() < x.max()
    if has_lower and has_upper:
        sampling = Windows(x, lower, upper, masses)
    elif has_upper:
        # Upper limits are late entry in reversed time.
        sampling = ProductLimit(-x, np.nextafter(-upper, -np.inf), rows.observed)
    else:
        sampling = ProductLimit(x, lower, rows.observed)

    identified = (-np.inf, np.inf)
    unplaced = 0.0
    unused = 0
    if isinstance(sampling, ProductLimit) and sampling.unplaced:
        identified = (-sampling.horizon, np.inf) if has_upper else (-np.inf, sampling.horizon)
        unplaced = sampling.unplaced
        unused = sampling.rows_beyond
    return TruncatedFit(
        points=x,
        names=names,
        identified=identified,
        unplaced_mass=unplaced,
        _title="Truncated sample",
        _sampling=sampling,
        _rows=rows,
        _unused_rows=unused,
        _time_types=[value_type if value_type in TIME_TYPES else None],
    )


def _exclusive_lower(rows: _Rows) -> Floats:
    """Lower limits that x must exceed. Events on their own limit show that limits are inclusive.

    Those at the origin, such as deaths at time 0, speak only of the origin. A few strays speak only
    of their own rows: they must not put everyone else at risk for one more period.
    """
    on_limit = rows.observed & (rows.x == rows.lower)
    if not on_limit.any():
        return rows.lower
    is_late = rows.lower > rows.lower.min()
    inclusive = on_limit | (~is_late & on_limit[~is_late].any())
    count = np.count_nonzero(on_limit & is_late)
    if count and (rows.upper.min() < np.inf or count >= MAX_STRAY_SHARE * _expected(rows, is_late)):
        inclusive[:] = True
    return np.where(inclusive, np.nextafter(rows.lower, -np.inf), rows.lower)


def _expected(rows: _Rows, among: Booleans) -> float:
    """How many of these rows would have their event as they enter, if they were at risk then."""
    entries, entering = np.unique(rows.lower[among], return_counts=True)
    event_times = np.sort(rows.x[rows.observed])
    events = event_times.searchsorted(entries, "right") - event_times.searchsorted(entries, "left")
    entered = np.sort(rows.lower).searchsorted(entries, "right")
    at_risk = entered - np.sort(rows.x).searchsorted(entries, "left")
    return float(entering @ (events / at_risk))


def _read_limit(
    given: Any, argument: str, size: int, value_type: ValueType | None, default: float
) -> Floats:
    if given is None:
        return np.full(size, default)
    if value_type not in TIME_TYPES:
        remedy = f" Write {default} where there is no limit."
        return _per_row(as_floats(given, argument), argument, size, remedy)
    remedy = " Where there is no limit, write a time that is beyond every x."
    values = _per_row(read_argument(given, argument, value_type), argument, size, remedy)
    # Days beside durations would pass for seconds, and so hide the truncation.
    is_plain = convert(vector(given, argument), argument)[1] not in TIME_TYPES
    if is_plain and values[np.isfinite(values)].any():
        raise ValueError(f"x holds times, but {argument} holds plain numbers: convert it to match.")
    return values


def _per_row(values: Floats, argument: str, size: int, remedy: str = "") -> Floats:
    if values.shape not in ((), (size,), (size, 1)):
        raise ValueError(
            f"{argument} must be one value, or one for each of the {size} rows of x; got shape "
            f"{values.shape}."
        )
    values = np.broadcast_to(values.ravel(), size).copy()
    if (missing := np.isnan(values)).any():
        raise ValueError(f"{argument} has a missing value in row {missing.argmax()}.{remedy}")
    return values


def _read_observed(observed: ArrayLike | None, size: int) -> Booleans:
    values = _per_row(
        as_floats(True if observed is None else observed, "observed"), "observed", size
    )
    if (invalid := (values != 0) & (values != 1)).any():
        raise ValueError(
            "observed must be True or 1 for an event, and False or 0 for a censored row, but has "
            f"{values[invalid][0]:g} in row {invalid.argmax()}. Compare a status code with the "
            "event's, as in status == 2."
        )
    return values == 1


def _check(rows: _Rows) -> None:
    if (outside := (rows.x < rows.lower) | (rows.x > rows.upper)).any():
        row = outside.argmax()
        raise SupportError(
            f"No estimate exists: x lies outside its own limits in {outside.sum()} of "
            f"{len(outside)} rows, so they could not have been seen. Row {row} has "
            f"{rows.x[row]:g}, with limits {rows.lower[row]:g} and {rows.upper[row]:g}."
            " Are all three on one scale?"
        )
    if not rows.observed.all() and rows.upper.min() < np.inf:
        raise ValueError(
            "Censored rows cannot be combined with upper limits. If the rows beyond a limit were "
            "counted, that limit censors them: give it as x, with observed=False."
        )
    if not (rows.observed | (rows.x > rows.lower)).any():
        raise NoEstimateError("No estimate exists: every row was censored as it entered.")
