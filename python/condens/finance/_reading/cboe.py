"""The lines above the table in CBOE's download: the index's level, and the time of saving."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from condens.finance._reading.cells import one_date, one_number, pd

_LEVEL = re.compile(
    r"last:\s*(?P<labelled>\d[\d.]*(?:,\d[\d.]*)?)"
    r"|^[^,;\t|]*[a-z][^,;\t|]*(?P<mark>[,;\t|])\W*(?P<bare>\d(?:(?!(?P=mark))[\d.,])*)",
    re.IGNORECASE,
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_STAMP = re.compile(
    rf"\b(?P<day>{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH},? \d{{4}}|\d{{4}}-\d\d-\d\d"
    r"|\d\d?[./]\d\d?[./]\d{4})\b"
    r"(?:\D{1,4}(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)? ?(?P<half>[ap]\.?m\b\.?)? ?"
    r"(?P<zone>[a-z]+)?(?P<hours>[-+]\d\d?)?(?::(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)

# The stamp is in the time zone of the browser that saved the file.
_HOURS_FROM_UTC = {
    "gmt": 0, "utc": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "ist": 5.5, "hkt": 8,
    "sgt": 8, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "cdt": -5, "cst": -6,
    "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "hst": -10,
}  # fmt: skip
_NEW_YORK = (None, "et", "est", "edt")
_FIRST_QUOTES = np.timedelta64(9 * 60 + 45, "m")  # The open, and the delay of 15 minutes.


def spot_and_date(title: list[str], spot: float | None, date: object) -> dict[str, Any]:
    """The arguments `spot` and `date`, read from the title where they are not given."""
    return {
        "spot": _spot(title) if spot is None else spot,
        "date": _last_open(title) if date is None else date,
    }


def _spot(title: list[str]) -> float:
    """The number after "Last:", or in older files the one after the index's name."""
    matches = [match for line in title if (match := _LEVEL.search(line))]
    levels = [match[group] for group in ("labelled", "bare") for match in matches if match[group]]
    if not levels:
        raise ValueError(f"Found no index level above the table: {title}. Pass spot=.")
    return one_number("the index level", levels[0])


def _last_open(title: list[str]) -> np.datetime64:
    """The last day whose opening time had passed in New York. It may be no trading day."""
    stamp = _STAMP.search(" ".join(" ".join(title).lower().split()))
    if stamp is None or stamp["zone"] not in (*_NEW_YORK, *_HOURS_FROM_UTC):
        raise ValueError(f"Cannot read the time above the table: {title}. Pass date=.")
    day = one_date("the date above the table", stamp["day"])
    if stamp["hour"] is None:
        return day
    hour = int(stamp["hour"])
    if stamp["half"]:
        hour = hour % 12 + 12 * stamp["half"].startswith("p")
    time = day + np.timedelta64(60 * hour + int(stamp["minute"]), "m")
    if stamp["zone"] not in _NEW_YORK:
        hours = int(stamp["hours"] or 0)
        offset = 60 * (_HOURS_FROM_UTC[stamp["zone"]] + hours)
        offset += np.copysign(int(stamp["minutes"] or 0), hours)
        universal = pd.Timestamp(time - np.timedelta64(int(offset), "m"), tz="UTC")
        time = universal.tz_convert("America/New_York").tz_localize(None).to_datetime64()
    return (time - _FIRST_QUOTES).astype("datetime64[D]")
