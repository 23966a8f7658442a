"""Exact coefficients, and constants that are one, where the evidence prefers that.

A restriction pins one direction of a fit. Its Bayes factor is the Savage-Dickey ratio: the
posterior density at the pinned value over the prior's, which for a number is about 1/|value|.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.fitting.refinement import Decomposition, Linearisation, refine
from symdiff_jax.formulas.exact import SIMPLE_NUMBERS
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.prior import COEFFICIENTS, shared_prior

type Number = Any  # A float or an array.

PRECISION = 1e-11  # No constant is known to a smaller share of itself.
_COHERENT_UNITS = 0.1  # The prior chance that a table's units make its coefficients simple.
_TIE = 0.1  # The prior chance that some two constants are one.
_SIGN_NATS = math.log(2)
_SIMPLE = np.array(list(SIMPLE_NUMBERS))


class Restricted(NamedTuple):
    """A refitted formula.

    Attributes:
        gains: For the place of each number that was pinned, the nats that this gained.
    """

    predictor: Predictor
    gains: dict[int, float]


class Restriction(NamedTuple):
    """Parameter `k` becomes `value`, or else `value` times parameter `partner`."""

    gain: float
    k: int
    value: float
    partner: int | None = None


def log_bayes_factor(value: Number, gap: Number, error: Number, freedom: float) -> Number:
    """For pinning at `value` an estimate that lies `gap` from it, and follows Student's t."""
    error = np.maximum(error, PRECISION * np.abs(value))
    return np.log(np.abs(value) / error) - (freedom + 1) / 2 * np.log1p(
        (gap / error) ** 2 / freedom
    )


def restrict(predictor: Predictor, likelihood: Likelihood, has_exact: bool = False) -> Restricted:
    """Adds the best restriction for as long as one gains. A template's parameters stay free.

    With `has_exact`, the table's units are taken to be coherent from the start.
    """
    predictor, loss, linear = refine(predictor, likelihood.data)
    gains, refused = dict[int, float](), set[int]()
    while options := [
        option
        for option in _options(predictor, likelihood, loss, linear, has_exact)
        if predictor.places[option.k] not in refused
    ]:
        best = max(options, key=lambda option: option.gain)
        place, free = predictor.places[best.k], len(predictor.places)
        trial, trial_loss, trial_linear = refine(pinned(predictor, best), likelihood.data)
        # The linear approximation may have promised too much.
        if likelihood.nats(trial_loss, free - 1) < likelihood.nats(loss, free) + best.gain:
            predictor, loss, linear = trial, trial_loss, trial_linear
            gains[place], has_exact = best.gain, has_exact or best.partner is None
        else:
            refused.add(place)
    return Restricted(predictor, gains)


def _options(
    predictor: Predictor,
    likelihood: Likelihood,
    loss: float,
    linear: Linearisation,
    has_exact: bool,
) -> Iterator[Restriction]:
    """Those that gain."""
    values, freedom = np.array(predictor.parameters), likelihood.rows - len(predictor.places)
    if freedom < 1 or not math.isfinite(loss):
        return
    svd = Decomposition.of(linear.jacobian @ predictor.uses.T)
    root = svd.root * math.sqrt(likelihood.variance(loss, len(values)))
    searched = np.array([p.name[0] == "?" for p in predictor.parameters], bool) & ~svd.undetermined
    kinds = roles(predictor.skeleton, len(likelihood.data.x))[predictor.places] == COEFFICIENT
    yield from exact_numbers(values, root, freedom, searched & kinds, has_exact)
    yield from ties(values, root, freedom, np.where(searched, kinds, np.nan), _TIE)


def exact_numbers(
    values: np.ndarray, root: np.ndarray, freedom: float, eligible: np.ndarray, has_exact: bool
) -> Iterator[Restriction]:
    """Those that gain, for estimates whose covariance is `root @ root.T`."""
    costs = list(map(shared_prior().costs(COEFFICIENTS).get, SIMPLE_NUMBERS))
    for k in np.flatnonzero(eligible).tolist():
        gaps, error = abs(values[k]) - _SIMPLE, np.hypot.reduce(root[k])
        gains = log_bayes_factor(_SIMPLE, gaps, error, freedom) - costs
        if (gain := gains.max() + math.log(1 if has_exact else _COHERENT_UNITS)) > 0:
            yield Restriction(float(gain), k, math.copysign(_SIMPLE[gains.argmax()], values[k]))


def ties(
    values: np.ndarray, root: np.ndarray, freedom: float, kinds: np.ndarray, chance: float
) -> Iterator[Restriction]:
    """Likewise, among estimates of equal `kinds`. `chance` is the prior's for there being any."""
    pairs = [
        (j, k) for j, k in itertools.combinations(range(len(values)), 2) if kinds[j] == kinds[k]
    ]
    for j, k in pairs:
        sign = math.copysign(1, values[j] * values[k])
        gap, error = values[k] - sign * values[j], np.hypot.reduce(root[k] - sign * root[j])
        factor = log_bayes_factor(min(abs(values[[j, k]])), gap, error, freedom)
        if (gain := factor + math.log(chance / len(pairs))) > 0:
            yield Restriction(float(gain), k, sign, j)


def with_simple_numbers(
    predictor: Predictor, num_variables: int, has_exact: bool
) -> tuple[Predictor, float]:
    """With each coefficient exact that is simple as it stands, and -log p of those numbers."""
    numbers, costs, nats = list(predictor.numbers), shared_prior().costs(COEFFICIENTS), 0.0
    kinds = roles(predictor.skeleton, num_variables)
    for k in predictor.places:
        simple = float(_SIMPLE[np.abs(_SIMPLE - abs(numbers[k])).argmin()])
        if kinds[k] == COEFFICIENT and math.isclose(abs(numbers[k]), simple):
            numbers[k], nats = math.copysign(simple, numbers[k]), nats + costs[simple] + _SIGN_NATS
    coherence = -math.log(1 if has_exact or not nats else _COHERENT_UNITS)
    return Predictor(predictor.skeleton, tuple(numbers)), nats + coherence


def pinned(predictor: Predictor, restriction: Restriction) -> Predictor:
    _, k, value, partner = restriction
    parameter, numbers = None if partner is None else predictor.parameters[partner], []
    for number, use in zip(predictor.numbers, predictor.uses[k].tolist(), strict=True):
        fixed = use * value if parameter is None else parameter.at(use * value * parameter)
        numbers.append(fixed if use else number)
    return Predictor(predictor.skeleton, tuple(numbers))


def with_names(predictor: Predictor) -> Predictor:
    """The search's parameters get names that no template can hold, so that they can be shared."""
    numbers = (
        Parameter.named(number.name or f"?{k}", number, number.bounds)
        if isinstance(number, Parameter)
        else number
        for k, number in enumerate(predictor.numbers)
    )
    return Predictor(predictor.skeleton, tuple(numbers))
