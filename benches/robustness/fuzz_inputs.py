"""Awkward data for the fuzz study. Hypothesis draws a `Case`, and its seed fills in the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st


def _outlier(rng, n):
    values = rng.standard_normal(n)
    values[rng.integers(n)] = rng.choice([-1, 1]) * 10.0 ** rng.choice([3, 9, 17, 60])
    return values


SHAPES = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "uniform": lambda rng, n: rng.random(n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "lognormal": lambda rng, n: np.exp(rng.choice([1, 5, 20]) * rng.standard_normal(n)),
    "ties": lambda rng, n: rng.integers(rng.choice([2, 3, 10]), size=n) * 1.0,
    "near-ties": lambda rng, n: rng.integers(1, 4, n) + rng.random(n) * 10 ** rng.uniform(-16, -5),
    "point mass": lambda rng, n: np.maximum(rng.standard_normal(n) - rng.choice([0, 1]), 0),
    "clusters": lambda rng, n: rng.choice([0, 1, 1e4], n) + 1e-3 * rng.standard_normal(n),
    "outlier": _outlier,
    "one differs": lambda rng, n: 1.0 * (np.arange(n) == rng.integers(n)),
    "steps": lambda rng, n: np.arange(n) * 1.0,
    "constant": lambda rng, n: np.ones(n),
}


def _ranks(values):
    return np.unique(values, return_inverse=True)[1]


def _seconds(values):
    return pd.to_timedelta(np.tanh(values / (np.median(abs(values)) or 1)) * 1e9, "s")


# From numbers to a column of another kind.
KINDS = {
    "text": lambda values: [f"level {rank % 5}" for rank in _ranks(values)],
    "many levels": lambda values: pd.Categorical(_ranks(values) // 2),
    "ordered": lambda values: pd.Categorical(_ranks(values) // 3, ordered=True),
    "booleans": lambda values: pd.array(values > np.median(values)),
    "dates": lambda values: pd.Timestamp("2020-01-01", tz="Europe/Paris") + _seconds(values),
    "durations": _seconds,
}
SCALES = (1.0, -1.0, 1e-9, 1e9, 1e-40, 1e40) * 4 + (1e-140, 1e135, 1e149, 1e-200, 1e-310)
OFFSETS = (0.0, 0.0, 0.0, 0.0, 1e3, -1e9, 1e12, 1e15)


class Case(NamedTuple):
    rows: int
    columns: int
    x_shape: str
    x_scale: float
    x_offset: float
    y_shape: str
    y_scale: float
    y_offset: float
    seed: int


def cases(rows):
    """Cases with one of these numbers of rows."""
    column = [st.sampled_from(choices) for choices in (list(SHAPES), SCALES, OFFSETS)]
    sizes = st.sampled_from(rows), st.sampled_from([1, 1, 1, 2, 3, 6])
    return st.tuples(*sizes, *column, *column, st.integers(0, 2**32)).map(Case._make)


class Data:
    """The rows of a case, and awkward options and arguments to go with them."""

    def __init__(self, case):
        self.rng = np.random.default_rng(list(repr(case).encode()))
        self.n, self.d = case.rows, case.columns
        first = SHAPES[case.x_shape](self.rng, self.n)
        others = [self._beside(first) for _ in range(self.d - 1)]
        self.X = case.x_scale * (np.column_stack([first, *others]) + case.x_offset)
        noise = SHAPES[case.y_shape](self.rng, self.n)
        signal = self.pick(noise, noise, noise, noise + first, noise * first, first)
        self.y = case.y_scale * (signal + case.y_offset)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def _beside(self, first):
        fresh = self.pick(*SHAPES.values())(self.rng, self.n)
        return self.pick(fresh, fresh, fresh, 1e9 * fresh, first, first + 1e-9 * fresh)

    def weights(self):
        uneven = np.exp(self.pick(1, 6, 100) * self.rng.standard_normal(self.n).clip(-5, 5))
        sparse = 1.0 * (self.rng.random(self.n) < 0.5)
        return self.pick(None, None, None, None, uneven, uneven, sparse, 1e-320 * (1 + sparse))

    def bounds(self):
        low, high = self.y.min(), self.y.max()
        room = self.pick(0, 0, 1e-9, 1, 1e9) * (high - low)
        sides = (low - room, np.inf), (-np.inf, high + room), (low - room, high + room)
        return self.pick(None, None, None, None, *sides)

    def categories(self):
        kind = self.pick(None, None, None, "ordered", "unordered")
        return kind and {self.pick(0, self.d - 1): kind}

    def width(self, values):
        """A bandwidth for these values: mostly sensible, and sometimes absurd."""
        spread = np.subtract(*np.sort(values)[[3 * self.n // 4, self.n // 4]]) or np.ptp(values)
        return (spread or 1) * self.pick(0.3, 0.3, 0.1, 0.1, 1, 0.01, 1e-4, 1e-12, 1e-60, 30, 1e12)

    def near(self, values, count):
        """Some of the values, some between them, and some at each distance outside."""
        some, others = self.rng.choice(values, (2, count))
        low, high = values.min(axis=0), values.max(axis=0)
        reach = self.rng.choice([0, 1e-12, 0.01, 0.3, 5, 1e3, 1e9, 1e60], some.shape) * (high - low)
        ways = [some, some, some / 2 + others / 2, low - reach, high + reach]
        return np.choose(self.rng.integers(5, size=some.shape), ways).clip(-1e150, 1e150)

    def queries(self, count, categories=None):
        points = self.near(self.X, count)
        for column in categories or ():
            points[:, column] = self.rng.choice(self.X[:, column], count)
        return points

    def response(self):
        """Counts, ratings, booleans, zeros, caps or amounts, in the order of y."""
        y, ranks = self.y, self.y.argsort().argsort() / self.n
        caps = np.quantile(y, np.where(self.X[:, 0] > np.median(self.X[:, 0]), 0.9, 0.4))
        whole = np.floor(self.pick(2, 5, 150) * ranks ** self.pick(1, 8))
        return self.pick(
            whole + self.pick(0, 0, -3, 1e12),
            whole * self.pick(10, 1, 5, 1e12) / self.pick(1, 2, 10),
            np.floor(1 / (1 - ranks) ** self.pick(0.5, 4)) - 1,
            np.where(ranks < self.pick(0.02, 0.5, 0.9, 0.97), 0, abs(y)),
            np.minimum(y, caps),
            abs(y) * np.exp(self.pick(1, 30) * ranks),
            (self.pick(1, 5, 100) * ranks**0.2).round(self.pick(1, 9)),
            ranks > 0.8,
        )

    def groups(self):
        rows = np.arange(self.n)
        names = np.array(list("abcdefg"))[self.rng.integers(7, size=self.n)]
        return self.pick(None, None, None, rows // 3, rows % 2, rows, rows == 0, names)

    def table(self, count):
        """X as columns of several kinds with gaps, `count` queries, and the columns' periods."""
        both = np.vstack([self.X, self.queries(count)])
        columns, periods = {}, {}
        for name, values in zip("uvwxyz", both.T, strict=False):
            kind = self.pick("number", "circular", *KINDS)
            column = pd.Series(KINDS[kind](values) if kind in KINDS else values)
            if kind == "circular":
                periods[name] = self.pick(360, 1e-9, self.width(values))
            elif kind == "dates" and self.pick(True, False, False):
                periods[name] = pd.Timedelta(days=1)
            shares = np.repeat([self.pick(0, 0, 0.05, 0.5, 0.97), 0.3], [self.n, count])
            columns[name] = column.mask(self.rng.random(len(column)) < shares)
        table = pd.DataFrame(columns)
        return table[: self.n], table[self.n :], periods or None
