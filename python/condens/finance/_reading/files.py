"""Files and other libraries' frames, as pandas frames."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Hashable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw

from condens.finance._reading.cells import key, pd

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100


def read_file(
    path: str | PathLike[str],
    headings: Iterable[Hashable],
    read_options: Mapping[str, Any] | None = None,
) -> tuple[list[str], pd.DataFrame]:
    """The lines above the header, which has one of `headings`, and the table below it as text.

    The frame's index is the line's number, for messages.
    """
    options = dict(read_options or {})
    if clash := sorted(options.keys() & {"header", "names", "skiprows", "index_col"}):
        raise ValueError(
            f"read_options cannot set {clash[0]}: the header is found by its names, and the lines "
            "above it are skipped. If its columns have other names, give columns=."
        )
    if "delimiter" in options:
        options["sep"] = options.pop("delimiter")
    encoding = options.pop("encoding", "utf-8-sig")
    lines = Path(path).read_text(encoding=encoding, errors="replace").splitlines()
    marks = options.get("sep", SEPARATORS)
    top = _header_line(lines[:MAX_TITLE_LINES], list(map(key, headings)), marks)
    if top is None:
        raise ValueError(
            f"{path} has no header with a column called {next(iter(headings))!r}. It must be a CSV "
            "file in UTF-8. If its columns have other names, give columns={'its name': 'ours'}."
        )
    # Rows may end in separators that the header lacks.
    rows = [line.rstrip(f"{SEPARATORS} ") for line in lines[top + 1 :]]
    table = "\n".join([lines[top], *rows])
    defaults = {"dtype": str, "skipinitialspace": True, "skip_blank_lines": False}
    try:
        if "sep" not in options:
            options["sep"] = _separator(lines[top])
        frame = pd.read_csv(io.StringIO(table), header=None, **defaults | options)
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{path} is no table below its line {top + 1}: {error}") from None
    frame.index += top + 1
    header = frame.iloc[0]
    # A note has one cell, and a page may repeat the header.
    is_row = frame.notna().sum(axis=1) >= min(2, header.count())
    is_row &= ~(frame.eq(header) | header.isna()).all(axis=1)
    return lines[:top], frame[is_row].set_axis(header.fillna("").tolist(), axis=1)


def _header_line(lines: list[str], headings: list[str], marks: str) -> int | None:
    """The fullest line that has a heading. A title may have one too, as "CALLS,,PUTS" does."""
    cells = [list(map(key, re.split(f"[{marks}]", line))) for line in lines]
    filled = [len(row) - row.count("") for row in cells]
    candidates = [i for i, row in enumerate(cells) if not set(row).isdisjoint(headings)]
    return max(candidates, key=lambda i: filled[i], default=None)


def _separator(header: str) -> str:
    several_columns = not set(header.rstrip(SEPARATORS)).isdisjoint(SEPARATORS)
    return csv.Sniffer().sniff(header, SEPARATORS).delimiter if several_columns else ";"


def as_frame(data: Any, argument: str) -> pd.DataFrame:
    """Any data frame, dictionary of columns, record array or list of rows, as pandas has it."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping | list) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(f"{argument} must be a data frame, not {type(data).__name__}")
    return pd.DataFrame(frame.to_dict(as_series=False))
