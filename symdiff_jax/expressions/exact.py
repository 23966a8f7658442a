"""The simple numbers that a fitted coefficient may snap to, and how to write them."""

import math
from fractions import Fraction


def _simple_numbers() -> dict[float, tuple[str, float]]:
    """For each value, its text and the nats that it takes to name."""
    numbers = {
        float(whole): (str(whole), 1 + math.log(whole)) for whole in (*range(2, 21), 100, 1000)
    }
    numbers[1.0] = ("1", 0.0)
    for ratio in {
        Fraction(top, bottom) for top in range(1, 10) for bottom in (*range(1, 11), 12, 16)
    }:
        top, bottom = ratio.as_integer_ratio()
        cost = 1 + 1.5 * math.log(top * bottom)
        numbers.setdefault(top / bottom, (str(ratio), cost))
        if top <= 4 and bottom in (1, 2, 3, 4, 6, 8) or ratio == 8:
            times, over = f"{top}*" * (top > 1), f"/{bottom}" * (bottom > 1)
            numbers[top * math.pi / bottom] = (f"{times}pi{over}", cost + 1.5)
            below = f"({bottom}*pi)" if bottom > 1 else "pi"
            numbers[top / (bottom * math.pi)] = (f"{top}/{below}", cost + 2)
    return dict(sorted((numbers | {-v: (f"-{t}", c) for v, (t, c) in numbers.items()}).items()))


SIMPLE_NUMBERS = _simple_numbers()


def exact_text(value: float) -> str:
    """Text for a constant that was not fitted, such as `3/2` or `2*pi`."""
    if value % 1 == 0 and abs(value) < 1e15:
        return str(int(value))
    if value in SIMPLE_NUMBERS and (value * 10 % 1 or abs(value) * 2 % 1 == 0):
        return SIMPLE_NUMBERS[value][0]
    return repr(value)
