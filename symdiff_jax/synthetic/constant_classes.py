"""Constants as classes for a network to predict: a coefficient's sign and size, and exponents."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.formulas.postfix import MODEL_VARIABLES, Skeleton
from symdiff_jax.synthetic.problems import Problems

NUM_STARTS = 8  # Draws of a candidate's constants.
MAX_LEAVES = 8  # Constants beyond a formula's first few leaves are not predicted.
EXPONENTS = np.array([-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4])
_LOG_STEP = 0.7
_LOG_SIZES = _LOG_STEP * np.arange(-8, 7)
COEFFICIENTS = np.concatenate([-np.exp(_LOG_SIZES), np.exp(_LOG_SIZES)])

# A model that reads drafts writes its constants in turn, from one finer list of both kinds.
WRITTEN_LEAVES = 12
WRITTEN_STEP = 0.4
_POWERS = np.array([1 / 3, 0.5, 2 / 3, 1, 1.5, 2, 2.5, 3, 4, 5, 6])
WRITTEN_EXPONENTS = np.concatenate([-_POWERS[::-1], [0], _POWERS])
_WRITTEN_SIZES = WRITTEN_STEP * np.arange(-19, 17)
WRITTEN = np.concatenate([WRITTEN_EXPONENTS, -np.exp(_WRITTEN_SIZES), np.exp(_WRITTEN_SIZES)])


def leaf_places(skeleton: Skeleton) -> list[int]:
    """The positions of the leaves that own constants."""
    return [place for place, token in enumerate(skeleton) if token in ("C", "M")]


def padded_places(skeletons: Sequence[Skeleton], leaves: int = MAX_LEAVES) -> np.ndarray:
    rows = [(leaf_places(skeleton) + [0] * leaves)[:leaves] for skeleton in skeletons]
    return np.array(rows, np.int32)


def leaf_values(problems: Problems, leaves: int) -> np.ndarray:
    """(problems, leaves, 1 + variables): each coefficient and its exponents, or else NaN."""
    values = np.full((len(problems), leaves, 1 + MODEL_VARIABLES), np.nan)
    for k, skeleton in enumerate(problems.skeletons):
        first = 0
        for leaf, place in enumerate(leaf_places(skeleton)[:leaves]):
            count = 1 + len(problems.x[k]) if skeleton[place] == "M" else 1
            values[k, leaf, :count] = problems.constants[k][first : first + count]
            first += count
    return values


def in_order(skeleton: Skeleton, values: np.ndarray) -> np.ndarray:
    """A skeleton's rows of constants, from (rows, leaves, 1 + variables). Further leaves repeat."""
    _, leaves, width = values.shape
    owned = (width if skeleton[place] == "M" else 1 for place in leaf_places(skeleton))
    return np.hstack([values[:, :0, 0], *(values[:, k % leaves, :n] for k, n in enumerate(owned))])


def constant_classes(problems: Problems) -> dict[str, np.ndarray]:
    """For each leaf, its place and its classes. The class is -1 where there is no constant."""
    values = leaf_values(problems, MAX_LEAVES)
    return {
        "places": padded_places(problems.skeletons),
        "coefficients": _signed(_LOG_SIZES, values[..., 0]),
        "exponents": _nearest(EXPONENTS, values[..., 1:]),
    }


def written_classes(problems: Problems) -> dict[str, np.ndarray]:
    """The same as indices into WRITTEN, with each leaf's coefficient after its exponents."""
    values = leaf_values(problems, WRITTEN_LEAVES)
    sizes = _signed(_WRITTEN_SIZES, values[..., :1])
    coefficients = np.where(sizes < 0, -1, sizes + len(WRITTEN_EXPONENTS))
    classes = np.concatenate([_nearest(WRITTEN_EXPONENTS, values[..., 1:]), coefficients], axis=-1)
    return {
        "places": padded_places(problems.skeletons, WRITTEN_LEAVES),
        "classes": classes.astype(np.int8),
    }


def written_places(skeletons: Sequence[Skeleton], variables: int) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's place, and which of its exponents and its coefficient are to be written."""
    wanted = np.zeros((len(skeletons), WRITTEN_LEAVES, MODEL_VARIABLES + 1), bool)
    for skeleton, leaves in zip(skeletons, wanted, strict=True):
        for place, leaf in zip(leaf_places(skeleton), leaves, strict=False):
            leaf[:variables], leaf[-1] = skeleton[place] == "M", True
    return padded_places(skeletons, WRITTEN_LEAVES), wanted


def written_values(rng: np.random.Generator, classes: np.ndarray, variables: int) -> np.ndarray:
    """Undoes `written_classes`, with each coefficient anywhere in its class and first."""
    values = WRITTEN[classes]
    sizes = values[..., -1:] * np.exp(WRITTEN_STEP * (rng.random(values[..., -1:].shape) - 0.5))
    return np.concatenate([sizes, values[..., :variables]], axis=-1)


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


def _signed(log_sizes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return _nearest(log_sizes, np.log(np.abs(values) + 1e-300)) + len(log_sizes) * (values > 0)


def _nearest(classes: np.ndarray, values: np.ndarray) -> np.ndarray:
    nearest = np.searchsorted((classes[1:] + classes[:-1]) / 2, values)
    return np.where(np.isnan(values), -1, nearest).astype(np.int32)
