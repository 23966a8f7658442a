"""Starts for a template's constants, whose sizes may be anything that the data suggest."""

import numpy as np

from symdiff_jax.expressions.template import Template


def wild_starts(
    template: Template, x: np.ndarray, y: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, constants). Given values stay, and the others take their sizes from the columns."""
    shape, columns = (count, len(template.names)), np.vstack([x, y])
    # Each start reads one input. A constant is a value of it, a width or a rate, or a value of y.
    inputs = rng.integers(max(len(x), 1), size=(count, 1))
    values = columns[inputs, rng.integers(len(y), size=shape)]
    spans = np.ptp(columns, axis=1)[inputs]
    widths = spans * 10 ** rng.uniform(-1.5, 0.3, shape)
    with np.errstate(all="ignore"):
        options = np.stack(
            [
                np.exp(rng.normal(0, 1, shape)),
                values,
                widths,
                1 / widths,
                1 / values,
                y[rng.integers(len(y), size=shape)],
                np.abs(values) ** rng.choice((-3, -2, 2), shape),
                10 ** rng.uniform(-4, 4, shape),
            ]
        )
    # Starts differ in which kinds they favour, so some have all their constants of one kind.
    odds = np.cumsum(rng.dirichlet([2, 1, 1, 1, 0.5, 0.7, 0.3, 0.3], count), axis=1)
    kinds = (rng.random(shape) > odds.T[:-1, :, None]).sum(axis=0)
    starts = np.nan_to_num(np.take_along_axis(options, kinds[None], axis=0)[0], posinf=1, neginf=1)
    starts *= np.where(rng.random(shape) < rng.choice((0, 0, 0.2, 0.5), (count, 1)), -1, 1)

    low, high = np.reshape(template.bounds, (-1, 2)).T
    inward = np.where(np.isfinite(low), low + np.abs(starts), high - np.abs(starts))
    finite = np.isfinite(low) & np.isfinite(high)
    share = rng.random(shape)
    between = np.where(finite, low, 0) * share + np.where(finite, high, 0) * (1 - share)
    starts = np.where((low <= starts) & (starts <= high), starts, np.where(finite, between, inward))
    return np.where(np.isnan(template.start), starts, template.start)
