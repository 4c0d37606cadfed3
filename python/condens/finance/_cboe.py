"""CBOE's download of delayed quotes: a few lines about the index, then calls beside puts."""

from __future__ import annotations

import csv
import re
from os import PathLike
from typing import Any

from condens.finance._layout import is_cboe_layout
from condens.finance._table import Table, one_number, read_csv, separator

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_STAMP = re.compile(
    rf"\b(?:{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH},? \d{{4}}|\d{{4}}-\d\d-\d\d"
    r"|\d\d?[./]\d\d?[./]\d{4})\b",
    re.IGNORECASE,
)


def read_cboe(path: str | PathLike[str], options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The file's quotes, and `options` completed with its spot and date."""
    preamble, frame = read_csv(path, ["strike"])
    if not is_cboe_layout(frame):
        raise ValueError(
            f"{path} lacks the 'Calls' and 'Puts' columns of CBOE's download; "
            f"{Table(frame).listing}. For other layouts use OptionChain.from_csv."
        )
    options = dict(options)
    if options.get("spot") is None:
        options["spot"] = one_number("the index level", _spot(preamble, path))
    if options.get("date") is None:
        stamp = _STAMP.search(" ".join(" ".join(preamble).split()))
        if stamp is None:
            raise ValueError(
                f"Found no English or numeric date atop {path}: {preamble}. Pass date=."
            )
        options["date"] = stamp[0]
    return frame, options


def _spot(preamble: list[str], path: str | PathLike[str]) -> str:
    """The cell after "Last:", or in older files the number that follows the index's name."""
    rows = [next(csv.reader([line], delimiter=separator(line)), []) for line in preamble]
    labelled = (re.fullmatch(r"\s*last:\s*(.+)", cell, re.IGNORECASE) for r in rows for cell in r)
    bare = (re.fullmatch(r"\s*(\d[\d.,]*)\s*", row[1]) for row in rows if len(row) > 1)
    for match in (*labelled, *bare):
        if match:
            return match[1]
    raise ValueError(f"Found no index level atop {path}: {preamble}. Pass spot=.")
