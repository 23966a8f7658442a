"""Dates and clock times, as seconds."""

import re
import warnings

import numpy as np
lazy import pandas as pd
lazy from pandas.tseries.api import guess_datetime_format

from symdiff_jax.problems.time_axis import CLOCK, DATE
from symdiff_jax.support.errors import InputError

_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([aApP])\.?[mM]\.?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}-[01]\d"
    rf"|(\d\d?[-. ]+)?{_MONTH}[- ](\d\d?,? )?\d{{2,4}})"
    r"([T, ]+\d\d?:\d\d.*)?"
)
PATTERNS = {CLOCK: _CLOCK, DATE: _DATE}


def looks_like_time(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell[:60]) for pattern in PATTERNS.values())


def to_seconds(cells: pd.Series, kind: str) -> pd.Series:
    """From midnight or from 1970, for cells that are indexed by their lines."""
    seconds = _clock_seconds(cells) if kind == CLOCK else _date_seconds(cells)
    if len(lines := seconds.index[seconds.isna()]):
        raise InputError(f"line {lines[0]} has {cells[lines[0]]!r}, which is no time: mend it")
    return seconds


def _clock_seconds(cells: pd.Series) -> pd.Series:
    parts = cells.str.extract(f"^{_CLOCK}$")
    hours, minutes, seconds = (parts[k].str.replace(",", ".").astype(float) for k in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["p", "P"]))
    total = 3600 * hours + 60 * minutes + seconds.fillna(0)
    steps = total.diff().dropna()
    # Rows that run forwards but for a fall of most of a day have passed midnight.
    if (falls := steps < 0).any() and (steps[falls] < -43_200).all() and falls.mean() < 0.5:
        raise InputError(f"line {falls.idxmax()} passes midnight: give each time its date")
    return total


def _date_seconds(cells: pd.Series) -> pd.Series:
    first = cells.iloc[0]
    if re.match(r"\d{4}-\d\d", first):
        formats = ["ISO8601"]
    else:
        orders = (
            [True] if re.match(r"\d\d?\.", first) else [False] + [True] * (not first[:4].isdigit())
        )
        with warnings.catch_warnings(action="ignore"):
            formats = [guess_datetime_format(first, dayfirst=order) for order in orders]
    readings = [
        (
            pd.to_datetime(cells, format=layout, utc=True, errors="coerce")
            - pd.Timestamp(0, tz="UTC").as_unit("s")
        ).dt.total_seconds()
        for layout in dict.fromkeys(filter(None, formats))
    ] or [pd.Series(np.nan, cells.index)]
    whole = [seconds for seconds in readings if seconds.notna().all()]
    if len(whole) > 1 and len(lines := cells.index[whole[0] != whole[1]]):
        raise InputError(
            f"line {lines[0]} has {cells[lines[0]]}, where the day or the month may come first: "
            "write dates as 2024-03-31"
        )
    return max(readings, key=pd.Series.count)
