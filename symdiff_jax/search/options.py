"""What a user may ask of a search. The `fit` command and the estimator both fill this in."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from symdiff_jax.errors import InputError

DEFAULT_CANDIDATES = 12_000  # For a small table.


@dataclasses.dataclass(frozen=True)
class Options:
    """See docs/fitting.md. `start` and `bounds` may be mappings, or text as on the command line."""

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

    def __post_init__(self) -> None:
        if (self.start or self.bounds) and not self.template:
            raise InputError(
                "start and bounds name a template's constants, so they need a template"
            )
        if self.guess and self.template:
            raise InputError("give a guess or a template, not both")
        for name in ("max_candidates", "time_limit"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive")
        if self.seed < 0:
            raise InputError("the seed cannot be negative")

    def candidates(self, rows: int, variables: int) -> float:
        """The default is about equal work for every shape of table."""
        default = round(DEFAULT_CANDIDATES / (1 + 3e-4 * rows * (variables + 1)))
        return self.max_candidates or (math.inf if self.time_limit else default)

    def starts(self) -> dict[str, float]:
        return {name: _number(value, "start", "a=500,k=1e-4") for name, value in _pairs(self.start)}

    def ranges(self) -> dict[str, tuple[float, float]]:
        ranges, example = {}, "k=0:inf"
        for name, value in _pairs(self.bounds):
            ends = value.split(":") if isinstance(value, str) else value
            if not isinstance(ends, Sequence) or len(ends) != 2:
                raise InputError(f"the bounds of {name} must be a pair, as in {example}")
            low, high = (
                unbounded if end in (None, "") else _number(end, "bounds", example)
                for end, unbounded in zip(ends, (-math.inf, math.inf), strict=True)
            )
            ranges[name] = low, high
        return ranges


DEFAULTS = Options()


def _pairs(settings: Mapping[str, Any] | str | None) -> list[tuple[str, Any]]:
    if not isinstance(settings, str):
        return list((settings or {}).items())
    parts = [part.partition("=") for part in re.split("[,;]", settings) if part.strip()]
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _number(value: Any, option: str, example: str) -> float:
    try:
        if not math.isnan(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"cannot read {value!r} in {option}: write it as in {example}")
