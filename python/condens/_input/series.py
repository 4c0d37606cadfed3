"""A time series as rows for a forecast."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from condens._errors import warn
from condens._input.tables import as_frame, is_missing, vector
from condens._input.times import common_type
from condens._input.values import convert, require_in_range
from condens._runtime.extras import require
from condens._types import Integers


def lagged(
    series: Any,
    lags: int | Sequence[int] = 1,
    horizon: int = 1,
    *,
    target: Hashable | None = None,
    freq: Any = None,
) -> tuple[Any, Any]:
    """Predictors and responses for forecasting a series from the past.

    A missing value stays missing as a predictor. A row whose response is missing is left out, and
    so is one whose lags reach back before the start.

    Parameters
    ----------
    series : array of shape (n,), or frame
        The values, oldest first. Every column of a frame is lagged.
    lags : int or sequence of int
        How many of the latest values to use, or which: lag 1 is the latest.
    horizon : int
        How many steps after the latest value the response comes.
    target : column name, optional
        The response, in a frame with several columns.
    freq : str, timedelta or pandas offset, optional
        The length of a step, such as "D", "h" or "MS". Lags then go by the time index, or by the
        frame's only column of dates, and a hole gives a missing value. Without it a step is a row.

    Returns
    -------
    X : ndarray of shape (rows, lags), or frame
        A frame of the same library, with columns such as `load_lag1`.
    y : ndarray of shape (rows,), or series
        In pandas, X and y have the index of the response's row.

    Examples
    --------
    >>> X, y = lagged([1, 2, 3, 4], lags=2)
    >>> X.tolist(), y.tolist()
    ([[2.0, 1.0], [3.0, 2.0]], [3.0, 4.0])
    """
    chosen = _read_lags(lags, horizon)
    frame = as_frame(series)
    if hasattr(frame, "columns"):
        return _lag_frame(frame, chosen, int(horizon), target, freq)
    raw = vector(series, "series")
    if target is not None and target != raw.name:
        raise ValueError(f"target is {target!r}, but series is one vector, and not a frame")
    values, _ = convert(raw, "series")
    require_in_range({"series": values})
    rows = _find_rows(_index(series), len(values), chosen, int(horizon), freq)
    rows = rows.keep(~np.isnan(values[rows.responses]))
    padded = np.append(values, np.nan)
    return np.column_stack([padded[earlier] for earlier in rows.earlier]), values[rows.responses]


class _Rows(NamedTuple):
    responses: Integers
    earlier: list[Integers]
    """For each lag, the row that goes with each response, or -1 at a hole."""

    def keep(self, wanted: Any) -> _Rows:
        return _Rows(self.responses[wanted], [rows[wanted] for rows in self.earlier])


def _read_lags(lags: Any, horizon: Any) -> Sequence[int]:
    if not (isinstance(horizon, Integral) and int(horizon) >= 1):
        raise ValueError(f"horizon must be a whole number from 1, not {horizon!r}")
    steps = np.atleast_1d(lags)
    if not (steps.ndim == 1 and steps.size and steps.dtype.kind in "iu" and steps.min() >= 1):
        raise ValueError(f"lags must be a whole number from 1, or a list of them, not {lags!r}")
    return steps.tolist() if np.ndim(lags) else range(1, int(steps[0]) + 1)


def _index(table: Any) -> Any:
    return table.index if hasattr(type(table), "iloc") else None


def _lag_frame(
    frame: Any, lags: Sequence[int], horizon: int, target: Hashable | None, freq: Any
) -> tuple[Any, Any]:
    import narwhals.stable.v2 as nw

    index = _index(frame.to_native())
    times, names = index, list(frame.columns)
    if freq is not None and not _is_time_index(index):
        dates = [column for column in frame.iter_columns() if _holds_dates(column)]
        if len(dates) == 1:
            times = require("pandas", "pandas").Index(dates[0].to_list())
            names.remove(dates[0].name)
    if target is None and len(names) == 1:
        target = names[0]
    if target not in names:
        raise ValueError(f"target must be one of the columns {names}, not {target!r}")

    rows = _find_rows(times, len(frame), lags, horizon, freq)
    response = frame.get_column(target)
    values, _ = convert(vector(response.to_native(), "target"), f"column {target!r}")
    rows = rows.keep(~np.isnan(values[rows.responses]))
    columns = {}
    for name in names:
        column = nw.maybe_reset_index(frame.get_column(name).alias("value"))
        if any((earlier < 0).any() for earlier in rows.earlier):
            # The shift ends the column with a missing value, as its own type spells one.
            column = column[np.append(0, np.arange(len(column)))].shift(-1)
        for lag, earlier in zip(lags, rows.earlier, strict=True):
            columns[f"{name}_lag{lag}"] = nw.maybe_reset_index(column[earlier % len(column)])
    # Unlike `from_dict`, this keeps categorical types.
    X = next(iter(columns.values())).to_frame().select(**columns).to_native()
    y = response[rows.responses].to_native()
    return X if index is None else X.set_axis(y.index), y


def _find_rows(times: Any, count: int, lags: Sequence[int], horizon: int, freq: Any) -> _Rows:
    longest = (lags[-1] if isinstance(lags, range) else max(lags)) + horizon - 1
    if count <= longest and (freq is None or count < 2 or len(lags) > count):
        raise ValueError(
            f"these lags and horizon need {longest + 1} values, but series has {count}"
        )
    if freq is not None:
        return _find_rows_by_time(times, [lag + horizon - 1 for lag in lags], freq)
    if _is_time_index(times) and not times.is_monotonic_increasing:
        warn("the index of series is not in time order, but lags go by rows: sort it, or pass freq")
    responses = np.arange(longest, count)
    return _Rows(responses, [responses - (lag + horizon - 1) for lag in lags])


def _is_time_index(index: Any) -> bool:
    return hasattr(index, "freq")


def _holds_dates(values: Any) -> bool:
    present = (value for value in values if not is_missing(value))
    return common_type(islice(present, 1)) in ("naive time", "zoned time")


def _find_rows_by_time(index: Any, steps: list[int], freq: Any) -> _Rows:
    index = _with_date_type(index)
    times, step = _read_times(index, freq)
    if not index.is_unique or index.hasnans:
        raise ValueError(
            "with freq, each row of series needs a time of its own, but some are repeated or "
            "missing: lag each subject of a panel apart"
        )
    order = index.argsort()
    responses = order[times[order] - max(steps) * step >= times.min()]
    # An hour of the wall clock repeats when daylight saving ends.
    distinct = np.flatnonzero(~times.duplicated())
    found = [times[distinct].get_indexer(times[responses] - count * step) for count in steps]
    if not any((places >= 0).any() for places in found):
        raise ValueError(f"no two times of series lie these lags apart, in steps of freq={freq!r}")
    return _Rows(responses, [np.append(distinct, -1)[places] for places in found])


def _with_date_type(index: Any) -> Any:
    """An index of dates as pandas' own type, if it holds them as text or as Python's objects."""
    if index is None or _is_time_index(index) or not _holds_dates(index):
        return index
    convert(vector(index, "series"), "the time index")  # pandas would guess at other spellings.
    return require("pandas", "pandas").DatetimeIndex(index)


def _read_times(index: Any, freq: Any) -> tuple[Any, Any]:
    """A pandas index, and a step that can be taken from it."""
    pd = require("pandas", "pandas")
    if isinstance(freq, Integral) and int(freq) > 0 and pd.api.types.is_integer_dtype(index):
        return index, freq
    if not _is_time_index(index):
        raise ValueError("freq needs series to have a time index, or just one column of dates")
    try:
        step = pd.tseries.frequencies.to_offset(freq, is_period=isinstance(index, pd.PeriodIndex))
    except (TypeError, ValueError) as error:
        raise ValueError(f"freq must be a step in time, such as 'D' or 'h': {error}") from None
    if step.n < 1:
        raise ValueError(f"freq must be a step forward in time, not {freq!r}")
    if isinstance(index, pd.DatetimeIndex):
        # Days and longer steps follow the wall clock, and a week need not end on a Sunday.
        if isinstance(step, pd.offsets.Day) or not isinstance(step, pd.offsets.Tick):
            index = index.tz_localize(None)
        if isinstance(step, pd.offsets.Week):
            step = pd.Timedelta(weeks=step.n)
    return index, step
