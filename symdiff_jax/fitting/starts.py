"""Starts for a template's constants, whose sizes may be anything that the data suggest."""

import math

import numpy as np

from symdiff_jax.formulas.evaluator import evaluate, evaluate_with_jacobian
from symdiff_jax.formulas.predictor import Predictor, bounds_of
from symdiff_jax.formulas.roles import arguments_of
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import WAVES
from symdiff_jax.statistics.periodogram import strongest_waves


def wild_starts(
    template: Template,
    x: np.ndarray,
    y: np.ndarray,
    count: int,
    rng: np.random.Generator,
    as_given: bool = True,
) -> np.ndarray:
    """(count, constants), with sizes taken from the columns. `as_given` keeps the user's starts."""
    starts = within_bounds(template, wild_numbers(x, y, (count, len(template.names)), rng), rng)
    given = np.array(template.parameters) if as_given else np.nan
    return np.where(np.isnan(given), starts, given)


def wild_numbers(
    x: np.ndarray, y: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    count, columns = shape[0], np.vstack([x, y])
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
    return starts * np.where(rng.random(shape) < rng.choice((0, 0, 0.2, 0.5), (count, 1)), -1, 1)


def within_bounds(template: Template, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low, high = bounds_of(template.parameters)
    inward = np.where(np.isfinite(low), low + np.abs(starts), high - np.abs(starts))
    if (finite := np.isfinite(low) & np.isfinite(high)).any():
        inward[:, finite] = rng.uniform(low[finite], high[finite], (len(starts), finite.sum()))
    return np.where((low <= starts) & (starts <= high), starts, inward)


def frequency_starts(predictor: Predictor, x: np.ndarray, signal: np.ndarray) -> list[np.ndarray]:
    """For each wave and each strong frequency of a signal, parameters that give it that frequency.

    Those that play no part in the frequency are NaN.
    """
    found, values = [], np.array(predictor.parameters)
    for span in _angles(predictor, len(x)):
        angles = _angle(predictor, span, x)
        if not 0 < np.ptp(angles) < np.inf:
            continue
        # The frequency goes as this power of each parameter: 1 for a rate, and -1 for a period.
        doubled = (predictor.at(values * (1 + unit)) for unit in np.eye(len(values)))
        powers = np.log2([np.ptp(_angle(other, span, x)) / np.ptp(angles) for other in doubled])
        if not (matters := np.isfinite(powers) & (np.abs(powers) > 0.1)).any():
            continue
        lead = np.flatnonzero(matters)[0]
        for multiple in strongest_waves(angles, signal).frequencies:
            found.append(np.where(matters, np.abs(values), np.nan))
            found[-1][lead] *= multiple ** (1 / powers[lead])
    return found


def within_a_turn(predictor: Predictor, x: np.ndarray) -> list[Predictor]:
    """For each parameter that only shifts a wave, the formula with its whole turns taken out."""
    reduced, values = [], np.array(predictor.parameters)
    for tokens, numbers in _angles(predictor, len(x)):
        angle = predictor.skeleton[tokens], np.array(predictor.numbers[numbers])
        slopes = predictor.uses[:, numbers] @ np.nan_to_num(evaluate_with_jacobian(*angle, x)[1])
        for k, row in enumerate(slopes):
            if np.ptp(row) < 1e-9 * abs(row[0]) and math.pi < abs(row[0] * values[k]) < math.inf:
                phase = math.remainder(values[k], math.tau / row[0])
                reduced.append(predictor.at(np.where(np.arange(len(values)) == k, phase, values)))
    return reduced


def swing(predictor: Predictor, x: np.ndarray) -> float:
    """The radians that all its waves go through."""
    return float(sum(np.ptp(_angle(predictor, span, x)) for span in _angles(predictor, len(x))))


def _angles(predictor: Predictor, count: int) -> list[tuple[slice, slice]]:
    return arguments_of(predictor.skeleton, WAVES, count)


def _angle(predictor: Predictor, span: tuple[slice, slice], x: np.ndarray) -> np.ndarray:
    return evaluate(predictor.skeleton[span[0]], np.array(predictor.numbers[span[1]]), x)
