"""The simple numbers that a fitted coefficient may snap to, and how to write them."""

import math
from fractions import Fraction


def _simple_numbers() -> dict[float, str]:
    numbers = {float(whole): str(whole) for whole in (*range(1, 21), 100, 1000)}
    for ratio in {
        Fraction(top, bottom) for top in range(1, 10) for bottom in (*range(1, 11), 12, 16)
    }:
        top, bottom = ratio.as_integer_ratio()
        numbers[top / bottom] = str(ratio)
        if top <= 4 and bottom in (1, 2, 3, 4, 6, 8) or ratio == 8:
            times, over = f"{top}*" * (top > 1), f"/{bottom}" * (bottom > 1)
            numbers[top * math.pi / bottom] = f"{times}pi{over}"
            below = f"({bottom}*pi)" if bottom > 1 else "pi"
            numbers[top / (bottom * math.pi)] = f"{top}/{below}"
    return dict(sorted(numbers.items()))


SIMPLE_NUMBERS = _simple_numbers()  # Positive values, and their text.


def exact_text(value: float) -> str:
    """Text for a constant that was not fitted, such as `3/2` or `2*pi`."""
    if value % 1 == 0 and abs(value) < 1e15:
        return str(int(value))
    if abs(value) in SIMPLE_NUMBERS and (value * 10 % 1 or value * 2 % 1 == 0):
        return "-" * (value < 0) + SIMPLE_NUMBERS[abs(value)]
    return repr(value)
