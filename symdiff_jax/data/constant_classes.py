"""Constants as classes for a network to predict: a coefficient's sign and size, and exponents."""

import numpy as np

from symdiff_jax.data.problems import Problems
from symdiff_jax.expressions.postfix import MAX_VARIABLES, Skeleton

MAX_LEAVES = 8  # Constants beyond a formula's first few leaves are not predicted.
EXPONENTS = np.array([-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4])
_LOG_STEP = 0.7
_LOG_SIZES = _LOG_STEP * np.arange(-8, 7)
COEFFICIENTS = np.concatenate([-np.exp(_LOG_SIZES), np.exp(_LOG_SIZES)])


def leaf_places(skeleton: Skeleton) -> list[int]:
    """The positions of the leaves that own constants."""
    return [place for place, token in enumerate(skeleton) if token in ("C", "M")]


def padded_places(skeletons: list[Skeleton]) -> np.ndarray:
    rows = [(leaf_places(skeleton) + [0] * MAX_LEAVES)[:MAX_LEAVES] for skeleton in skeletons]
    return np.array(rows, np.int32)


def constant_classes(problems: Problems) -> dict[str, np.ndarray]:
    """For each leaf, its place and its classes. The class is -1 where there is no constant."""
    values = np.full((len(problems), MAX_LEAVES, 1 + MAX_VARIABLES), np.nan)
    for k, skeleton in enumerate(problems.skeletons):
        first = 0
        for leaf, place in enumerate(leaf_places(skeleton)[:MAX_LEAVES]):
            count = 1 + len(problems.x[k]) if skeleton[place] == "M" else 1
            values[k, leaf, :count] = problems.constants[k][first : first + count]
            first += count
    coefficients, exponents = values[..., 0], values[..., 1:]
    sizes = _nearest(_LOG_SIZES, np.log(np.abs(coefficients) + 1e-300))
    return {
        "places": padded_places(list(problems.skeletons)),
        "coefficients": sizes + len(_LOG_SIZES) * (coefficients > 0),
        "exponents": _nearest(EXPONENTS, exponents),
    }


def draw_constants(
    rng: np.random.Generator, coefficients: np.ndarray, exponents: np.ndarray, count: int
) -> np.ndarray:
    """Draws from predicted log-probabilities, the likeliest classes first and then ever warmer.

    Args:
        rng: The source of randomness.
        coefficients: (..., leaves, classes).
        exponents: (..., leaves, variables, classes).
        count: How many draws to make.

    Returns:
        (count, ..., leaves, 1 + variables).
    """

    def draw(classes: np.ndarray, logits: np.ndarray) -> np.ndarray:
        warmth = np.linspace(0, 1, count, dtype=np.float32).reshape(-1, *[1] * logits.ndim) ** 0.5
        noise = -np.log(rng.standard_exponential((count, *logits.shape), np.float32) + 1e-20)
        return classes[np.argmax(logits + warmth * noise, axis=-1)]

    sizes = draw(COEFFICIENTS, coefficients)
    sizes *= np.exp(_LOG_STEP * (rng.random(sizes.shape) - 0.5))
    return np.concatenate([sizes[..., None], draw(EXPONENTS, exponents)], axis=-1)


def _nearest(classes: np.ndarray, values: np.ndarray) -> np.ndarray:
    nearest = np.searchsorted((classes[1:] + classes[:-1]) / 2, values)
    return np.where(np.isnan(values), -1, nearest).astype(np.int32)
