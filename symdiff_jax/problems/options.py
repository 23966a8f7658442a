"""What a user may ask of a search. The `fit` command and the estimator both fill this in."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from symdiff_jax.settings import Settings
from symdiff_jax.statistics.laws import Laws
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.names import find_name

NOISE_KINDS = ("auto", "absolute", "relative", "poisson", "binomial")
_MOST_CANDIDATES, _FEWEST_CANDIDATES, _CANDIDATES_A_ROW = 12_000, 1500, 35
_DIRECTIONS = dict.fromkeys(["", "+", "1", "+1", "up", "increasing"], 1) | {"0": 0}
_DIRECTIONS |= dict.fromkeys(["-", "-1", "down", "decreasing"], -1)


@dataclasses.dataclass(frozen=True)
class Options:
    """See docs/fitting.md. Mappings and pairs may also be text, as on the command line."""

    template: str | None = None
    start: Mapping[str, float] | str | None = None
    bounds: Mapping[str, tuple[float | None, float | None]] | str | None = None
    guess: str | None = None
    operators: Sequence[str] | str | None = None
    max_size: int | None = None
    max_candidates: int | None = None
    time_limit: float | None = None
    checkpoint: str = "general"
    threads: int | None = None
    seed: int = 0
    noise: str = "auto"
    settings: Settings = Settings()
    laws: Laws = True
    compare: Sequence[str] | str | None = None
    units: Mapping[str, str] | str | None = None
    monotone: Mapping[str, int | str] | str | None = None
    y_range: tuple[float | None, float | None] | str | None = None
    islands: int = 1

    def __post_init__(self) -> None:
        if (self.start or self.bounds) and not self.template:
            raise InputError(
                "start and bounds name a template's constants, so they need a template"
            )
        if self.guess and self.template:
            raise InputError("give a guess or a template, not both")
        for name in ("max_candidates", "time_limit", "islands"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive")
        if self.noise not in NOISE_KINDS:
            raise InputError(f"noise must be one of {', '.join(NOISE_KINDS)}")
        if self.seed < 0:
            raise InputError("the seed cannot be negative")

    def candidates(self, rows: int, variables: int, has_groups: bool, is_precise: bool) -> float:
        """By default long tables get about equal work. A few noisy rows cannot show a long law."""
        if self.max_candidates or self.time_limit:
            return self.max_candidates or math.inf
        most = round(_MOST_CANDIDATES / (1 + 3e-4 * rows * (variables + 1)))
        worthwhile = most if is_precise else max(_FEWEST_CANDIDATES, _CANDIDATES_A_ROW * rows)
        return self.islands * (most / 3 if has_groups else min(most, worthwhile))

    def starts(self) -> dict[str, float]:
        return {name: _number(value, "start", "a=500,k=1e-4") for name, value in _pairs(self.start)}

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            name: _ends(value, f"the bounds of {name}", "k=0:inf")
            for name, value in _pairs(self.bounds)
        }

    def target_range(self) -> tuple[float, float]:
        low, high = _ends(self.y_range or ":", "the range", "0:1")
        if not low < high:
            raise InputError("no formula can stay in a range that ends before it begins")
        return low, high

    def rivals(self) -> list[str]:
        """The user's formulas to compare."""
        texts = self.compare.split(";") if isinstance(self.compare, str) else self.compare or ()
        return [text.strip() for text in texts if text.strip()]

    def signs(self, features: Sequence[str]) -> dict[str, int]:
        """For each column in which the law is monotone, 1 if it rises and -1 if it falls."""
        signs = dict[str, int]()
        for name, way in _pairs(self.monotone, features):
            if (sign := _DIRECTIONS.get(str(way).lower())) is None:
                raise InputError(f"write monotone as {name}=increasing or {name}=decreasing")
            if signs.setdefault(name, sign) != sign:
                raise InputError(f"no formula but a constant can both rise and fall with {name}")
        return {name: sign for name, sign in signs.items() if sign}

    def given_units(self, columns: Sequence[str]) -> dict[str, str]:
        return {name: str(unit) for name, unit in _pairs(self.units, columns)}


DEFAULTS = Options()


def _pairs(
    settings: Mapping[str, Any] | str | None, columns: Sequence[str] = ()
) -> list[tuple[str, Any]]:
    """With `columns`, each name must find one of them."""
    if isinstance(settings, str):
        parts = [re.split("=|:(?=[^=]*$)", part, maxsplit=1) for part in re.split("[,;]", settings)]
        pairs = [(name.strip(), "".join(rest).strip()) for name, *rest in parts if name.strip()]
    else:
        pairs = list((settings or {}).items())
    for name in (name for name, _ in pairs if columns and not find_name(name, columns)):
        raise InputError(f"no column is named {name!r}; there are {listed(columns, 20)}")
    return [(find_name(name, columns) or name, value) for name, value in pairs]


def _ends(value: Any, option: str, example: str) -> tuple[float, float]:
    ends = re.split("[:,]", value) if isinstance(value, str) else value
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise InputError(f"{option} must be a pair, as in {example}")
    low, high = (
        unbounded if end in (None, "") else _number(end, option, example)
        for end, unbounded in zip(ends, (-math.inf, math.inf), strict=True)
    )
    return low, high


def _number(value: Any, option: str, example: str) -> float:
    try:
        if not math.isnan(float(value)):
            return float(value)
    except TypeError, ValueError:
        pass
    raise InputError(f"cannot read {value!r} in {option}: write it as in {example}")
