"""Bounds for a new measurement: by one formula, and averaged over rivals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy import special, stats

from symdiff_jax.formulas.evaluator import evaluate_with_jacobian
from symdiff_jax.results.formula import Formula
from symdiff_jax.statistics.noise import BINOMIAL, Noise

_BISECTIONS = 30


def bounds(
    formula: Formula,
    x: np.ndarray,
    level: float,
    sigma: np.ndarray | None,
    trials: np.ndarray | None,
) -> np.ndarray:
    """(3, rows): the lower bound, the value and the upper bound, for a formula of one group.

    `sigma` gives the new rows' errors, which by default are like those of the fitted rows. Under
    binomial noise the bounds are shares of `trials`, or without those, bounds of the probability.
    """
    deviation: Any
    found, predictor = formula.uncertainty, formula.predictor
    noise, deviation, freedom, root, *_ = found
    values, jacobian = evaluate_with_jacobian(predictor.skeleton, np.array(predictor.numbers), x)
    jacobian[~np.isfinite(jacobian)] = 0
    values = values.clip(*noise.range)
    errors = np.hypot.reduce(root.T @ jacobian, axis=0, initial=0.0)
    if found.drift:
        low, high = formula.box[:, :, None]
        beyond = np.hypot.reduce(
            (x - x.clip(low, high)) / (high - low + 1e-300), axis=0, initial=0.0
        )
        errors = np.hypot(errors, found.drift * beyond * deviation * noise.spread(values))
    if noise.counts:
        return _counts(values, errors, found.widening**2, level, trials, noise.family == BINOMIAL)
    if sigma is not None:
        noise, deviation = Noise(), sigma * found.widening
    elif found.curve:
        deviation = deviation * found.curve.at(x, values)
    spread = np.hypot(errors / noise.spread(values), deviation)
    margin = special.stdtrit(freedom, (1 + level) / 2) * spread
    return np.array([noise.quantile(values, -margin), values, noise.quantile(values, margin)])


def averaged(
    each: Sequence[np.ndarray], probabilities: Sequence[float], level: float
) -> np.ndarray:
    """(2, rows): quantiles of the mixture, with each side of each rival's `bounds` a half normal.

    A rival counts only on the rows where it is defined, and the first must be.
    """
    if len(each) == 1:
        return each[0][::2]
    stacked, tail = np.stack(each, axis=1), (1 - level) / 2
    defined = np.isfinite(stacked).all(axis=0)
    weights = np.array(probabilities)[:, None] * defined
    lows, centres, highs = np.where(defined, stacked, stacked[:, :1])
    sides = (np.array([centres - lows, highs - centres]) / -special.ndtri(tail)).clip(1e-300)
    ends = []
    for own, wanted in ((lows, tail), (highs, 1 - tail)):
        # The quantile lies among the rivals' own, which may differ by many orders of magnitude.
        origin, unit = own[0], sides.sum(axis=0)[0]
        low, high = np.arcsinh((np.array([own.min(axis=0), own.max(axis=0)]) - origin) / unit)
        for _ in range(_BISECTIONS):
            gaps = origin + unit * np.sinh(middle := (low + high) / 2) - centres
            below = weights * special.ndtr(gaps / np.where(gaps < 0, *sides))
            is_low = below.sum(axis=0) < wanted * weights.sum(axis=0)
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        ends.append(origin + unit * np.sinh((low + high) / 2))
    return np.where(defined[0], ends, each[0][::2])


def _counts(
    means: np.ndarray,
    errors: np.ndarray,
    dispersion: float,
    level: float,
    trials: np.ndarray | None,
    is_share: bool,
) -> np.ndarray:
    """A negative binomial or a beta-binomial, whose variance includes that of the mean."""
    tails, mean = np.array([[1 - level], [1 + level]]) / 2, means.clip(1e-12)
    if not is_share:
        excess = (dispersion - 1 + errors**2 / mean).clip(1e-7)
        low, high = stats.nbinom.ppf(tails, mean / excess, 1 / (1 + excess))
        return np.array([low, means, high])
    mean = mean.clip(max=1 - 1e-12)
    sizes = np.full(len(mean), np.nan) if trials is None else trials
    correlation = errors**2 / (mean * (1 - mean)) + np.nan_to_num(
        (dispersion - 1) / (sizes - 1).clip(1)
    )
    strength = 1 / correlation.clip(1e-9, 0.99) - 1
    shape = mean * strength, (1 - mean) * strength
    ends = stats.beta.ppf(tails, *shape)
    for size in np.unique(sizes[sizes >= 1]).tolist():
        rows = np.flatnonzero(sizes == size)
        own = [part[rows] for part in shape]
        if size > 2000:  # So many trials blur the count as a little more spread in the chance does.
            blur = (1 + strength[rows]) / size + 1
            ends[:, rows] = stats.beta.ppf(tails, own[0] / blur, own[1] / blur)
        else:
            below = stats.betabinom.pmf(np.arange(size + 1)[:, None], size, *own).cumsum(axis=0)
            ends[:, rows] = (below < tails[:, :, None]).sum(axis=1) / size
    return np.array([np.minimum(ends[0], means), means, np.maximum(ends[1], means)])
