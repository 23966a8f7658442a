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
    r"([T, ]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?[A-Za-z.]{0,4}( ?[-+]\d\d:?\d\d|[-+]\d\d?)?)?"
)
_SHORT_YEAR = r"^(\d\d?)([-/. ]\w+[-/. ])(\d\d)\b"
# For pandas: with no name for UTC, a day for a month, and a decimal point in the seconds.
_RESPELLINGS = {" ?(UTC|GMT)$": "", r"^([A-Za-z]+)[- ](\d{4})$": r"1 \1 \2", r"(:\d\d),": r"\1."}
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
    for pattern, replacement in _RESPELLINGS.items():
        cells = cells.str.replace(pattern, replacement, regex=True)
    epoch = pd.Timestamp(0, tz="UTC")
    readings = [
        pd.to_datetime(cells, format=layout, utc=True, errors="coerce") - epoch.as_unit("s")
        for layout in _formats(cells)
    ]
    readings = [reading.dt.total_seconds() for reading in readings]
    whole = [seconds for seconds in readings if seconds.notna().all()]
    for other in whole[1:]:
        if len(lines := cells.index[whole[0] != other]):
            raise InputError(
                f"line {lines[0]} has {cells[lines[0]]}, where the day or the month may come "
                "first, or the year: write dates as 2024-03-31"
            )
    return max(readings, key=pd.Series.count, default=pd.Series(np.nan, cells.index))


def _formats(cells: pd.Series) -> list[str]:
    """Those that the first cell allows. pandas knows no short year, and only some 12-hour times."""
    if re.match(r"\d{4}-\d\d", first := cells.iloc[0]):
        return ["ISO8601"]
    probe, is_short = re.subn(_SHORT_YEAR, r"\1\g<2>20\3", first)
    probe = re.sub(r"(?i)\d\d?(:\d\d.*)[ap]m$", r"10\1AM", probe)
    orders = [True] if re.match(r"\d\d?\.", first) else [False, not first[:4].isdigit()]
    with warnings.catch_warnings(action="ignore"):
        formats = [*{guess_datetime_format(probe, dayfirst=order) for order in orders} - {None}]
    if is_short:
        formats, fields = [f.replace("%Y", "%y") for f in formats], cells.str.extract(_SHORT_YEAR)
        if fields[0].nunique() < fields[2].nunique():  # The slowest field may be the year.
            formats += [re.sub("^%d(.*)%y", r"%y\1%d", layout) for layout in formats]
    return sorted(formats)
