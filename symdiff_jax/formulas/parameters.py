"""The numbers of a formula. A `Parameter` is fitted, and any other float is exact."""

import math
from collections.abc import Callable
from typing import Any, Self


def _fitted(operation: Callable[..., float]) -> Callable[..., Any]:
    """Whatever is computed from a parameter is one too, but for zero, which ends its term."""

    def method(*operands: float) -> float:
        result = operation(*operands)
        if result is NotImplemented:
            return result
        return Parameter(result) if result else 0.0

    return method


class Parameter(float):
    """A number that a fit sets. As a float, it is the value that the next fit starts from.

    Attributes:
        name: Places that share a name hold one parameter, up to its sign. Without one it is alone.
        bounds: The least and the greatest value that it may take.
    """

    name = ""
    bounds = (-math.inf, math.inf)

    @classmethod
    def named(cls, name: str, value: float, bounds: tuple[float, float] = bounds) -> Self:
        parameter = cls(value)
        parameter.name, parameter.bounds = name, bounds
        return parameter

    def at(self, value: float) -> Self:
        """The same parameter with another value."""
        return self.named(self.name, value, self.bounds)

    __add__ = __radd__ = _fitted(float.__add__)
    __mul__ = __rmul__ = _fitted(float.__mul__)
    __sub__, __rsub__ = _fitted(float.__sub__), _fitted(float.__rsub__)
    __truediv__, __rtruediv__ = _fitted(float.__truediv__), _fitted(float.__rtruediv__)
    __pow__, __rpow__ = _fitted(float.__pow__), _fitted(float.__rpow__)
    __neg__, __abs__ = _fitted(float.__neg__), _fitted(float.__abs__)


UNKNOWN = Parameter(math.nan)  # One that has no value yet, and is fitted from several guesses.


def is_free(number: float) -> bool:
    return isinstance(number, Parameter)
