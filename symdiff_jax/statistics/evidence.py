"""The score of a form, in nats. The search looks for the forms with the lowest.

    score(form) = -log p(data | form) - log p(form)

The second term is `Prior.nats`. The first is `Likelihood.nats`: a Laplace approximation to the
integral over the k parameters, for n rows whose sum of squares about their mean is T,

    -log p(data | form) = n/2*log(v) + (loss/v + k - n)/2 + k/2*log(1 + T/v) + fine-tuning,

where v is the noise's variance. Each parameter's prior is as wide as it takes to move the formula
by the spread of the data. `fine_tuning` adds the cost of one whose own size is larger than that.
"""

import math

from numba.extending import register_jitable

RESOLUTION = 1e-12  # Errors below this share of y's spread count as none.
STEEPEST = 250  # A steeper power may overflow in any units but its own.
_USUAL_EXPONENT = 4.0  # The scale of a free exponent's prior, whose tails are Student's t's.


@register_jitable
def misfit(unexplained: float, floor: float, rows: float, free: int) -> float:
    """The equation above without its last term, and with v in units of T/n.

    Args:
        unexplained: The loss over T.
        floor: The least that v may be.
        rows: n.
        free: k. With no row to spare for the noise, the data are not explained.
    """
    if rows - free < 1:
        return math.inf
    variance = max(unexplained * rows / (rows - free), floor)
    fit = rows * math.log(variance) + rows * unexplained / variance + free - rows
    return (fit + free * math.log1p(rows / variance)) / 2


@register_jitable
def fine_tuning(value: float, leverage: float, is_exponent: bool) -> float:
    """What a parameter costs beyond its share of `misfit`.

    That is most for terms that nearly cancel, fast waves and steep powers. `leverage` is the
    squared norm of its derivative, over T.
    """
    if is_exponent:
        return 2 * math.log1p((value / _USUAL_EXPONENT) ** 2) if abs(value) < STEEPEST else math.inf
    return math.log(max(1.0, value * value * leverage)) / 2
