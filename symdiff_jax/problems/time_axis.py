"""A column of dates or clock times as an input: a count of some unit from an origin."""

import datetime
from typing import NamedTuple

import numpy as np

DATE, CLOCK = "dates", "clock times"
UNITS = frozendict(days=86_400, hours=3600, minutes=60, seconds=1)


class TimeAxis(NamedTuple):
    """`origin` is in seconds from midnight for clock times, and from 1970 in UTC for dates."""

    kind: str
    origin: float
    unit: str

    @classmethod
    def of(cls, kind: str, seconds: np.ndarray) -> TimeAxis:
        """From the earliest time, in the largest unit that is within the usual step."""
        steps = np.diff(np.unique(seconds))
        step = np.median(steps) if len(steps) else 0
        unit = next((name for name, size in UNITS.items() if size <= step), "seconds")
        return cls(kind, float(seconds.min()), unit)

    def values(self, seconds: np.ndarray) -> np.ndarray:
        return (seconds - self.origin) / UNITS[self.unit]

    def __str__(self) -> str:
        offset = datetime.timedelta(seconds=self.origin)
        start = offset if self.kind == CLOCK else datetime.datetime(1970, 1, 1) + offset
        return f"{self.unit} since {str(start).removesuffix(' 00:00:00')}"
