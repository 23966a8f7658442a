"""The prior over formulas: a probabilistic grammar of the normal form.

A formula chooses how many of the columns it uses, and which. A sum chooses its number of terms,
and whether one is a constant. A term chooses its factors, its variables and their exponents. A
factor chooses its function and its power, and holds another sum. Each choice depends on where in
the formula it is made. A factor may also be a peak in one variable, since measured curves hold
many more of those than named equations do.

The probabilities are smoothed counts of those choices in real equations: see `launch/fit_prior.py`.
The one grammar prices formulas, feeds the search's edits and draws training problems.
"""

import functools
import json
import math
import random
from collections.abc import Collection, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from symdiff_jax.formulas.canonical import LARGEST_EXACT_EXPONENT
from symdiff_jax.formulas.exact import SIMPLE_NUMBERS
from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.parameters import UNKNOWN, Parameter, is_free
from symdiff_jax.formulas.peaks import peak, shape_of
from symdiff_jax.formulas.terms import (
    EXTREMES,
    SCALABLE,
    WAVES,
    Factor,
    Sum,
    Term,
    constant,
    monomial,
    used_variables,
)
from symdiff_jax.support.randomness import Odds

COUNTS_PATH = Path(__file__).with_name("prior_counts.json")
FREE = "free"  # The outcome of an exponent that is a parameter.
# A choice's name, what fixes its outcomes, and then what else it depends on, by importance.
type Context = tuple[Any, ...]

_PSEUDOCOUNTS = 8.0  # How far a context's counts are drawn towards those of a shorter one.
_MOST_TERMS, _MOST_FACTORS, _DEEPEST = 40, 8, 6
_NEVER = 30.0  # The nats of an outcome that the grammar does not list.
_FUNCTIONS = ("", *(op.token for op in OPERATORS if op.arity == 1), *EXTREMES)
_PLACES = {None: "top", "exp": "exp", "ln": "ln"} | dict.fromkeys(WAVES, "wave")
_PLACES |= dict.fromkeys(SCALABLE, "bracket")


class Prior:
    """The grammar, perhaps flattened or without some functions.

    Args:
        banned: Functions that it never draws.
        temperature: Above 1, rare choices become commoner.
        counts: By default, the shipped ones.
    """

    def __init__(
        self,
        banned: Collection[str] = (),
        temperature: float = 1.0,
        counts: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        self.banned, self.temperature = banned, temperature
        self.counts = _shipped_counts() if counts is None else counts
        self.costs = functools.cache(self._costs)
        self._odds = functools.cache(lambda context: Odds(self.probabilities(context)))

    def nats(self, formula: Sum) -> float:
        """-log p(form), for a formula in its sparsest spelling."""
        count, used = len(formula[0].exponents), used_variables(formula)
        made, log_ways = choices(formula, len(used))
        nats = sum([self.costs(context).get(outcome, _NEVER) for context, outcome in made])
        nats += math.log(math.comb(count, len(used)) / _width_odds(count)[len(used)]) - log_ways
        # A draw that leaves out one of its columns is drawn again.
        return nats + math.log(self.counts["complete"][str(len(used))]) if used else nats

    def sample(self, rng: random.Random, count: int, columns: list[int] | None = None) -> Sum:
        """A formula in `count` variables with unknown parameters. It uses all of `columns`."""
        if columns is None:
            (width,) = rng.choices(range(count + 1), _width_odds(count))
            columns = rng.sample(range(count), width)
        formula: Sum = (constant(UNKNOWN, count),)
        while len(used_variables(formula)) < len(columns):
            formula = self.draw_sum(rng, count, columns)
        return formula

    def draw_sum(
        self,
        rng: random.Random,
        count: int,
        columns: list[int],
        within: str | None = None,
        depth: int = 0,
    ) -> Sum:
        place, width = _PLACES.get(within, "other"), len(columns)
        size = self.draw(rng, _terms_context(within, place, width))
        has_constant = size > 1 and self.draw(rng, _constant_context(place, size))
        terms = [constant(UNKNOWN, count)] * has_constant
        while len(terms) < size:
            number = self.draw(rng, _factors_context(place, size, width)) * (depth < _DEEPEST)
            factors = [self.draw_factor(rng, count, columns, within, depth) for _ in range(number)]
            exponents = [0.0] * count
            chosen = self.draw(rng, _variables_context(width, number, place, size))
            for k in rng.sample(columns, chosen):
                exponents[k] = self._power(rng, _exponent_context(place, size, chosen))
            terms.append(Term(UNKNOWN, tuple(exponents), tuple(factors)))
        if within in SCALABLE:
            terms[0] = terms[0]._replace(coefficient=1.0)
        return tuple(terms)

    def draw_factor(
        self,
        rng: random.Random,
        count: int,
        columns: list[int],
        within: str | None = None,
        depth: int = 0,
    ) -> Factor:
        if shape := self.draw(rng, _PEAKS):
            return peak(shape, monomial(1.0, count, (rng.choice(columns), 1.0)), UNKNOWN, UNKNOWN)
        function = self.draw_function(rng, within)
        argument = self.draw_sum(rng, count, columns, function, depth + 1)
        return Factor(function, argument, self.draw_power(rng, function, within))

    def draw_function(self, rng: random.Random, within: str | None = None) -> str:
        return self.draw(rng, ("function", "", _PLACES.get(within, "other")))

    def draw_power(self, rng: random.Random, function: str, within: str | None = None) -> float:
        context = _power_context(function, _PLACES.get(within, "other"))
        return 1.0 if function == "exp" else self._power(rng, context)

    def draw(self, rng: random.Random, context: Context) -> Any:
        return self._odds(context).draw(rng)

    def probabilities(self, context: Context) -> dict[Any, float]:
        """Each longer context starts from the shorter one's probabilities, and adds its counts."""
        weights = _normalised(_base_weights(*context[:2]))
        for end in range(2, len(context) + 1):
            seen = self.counts.get(label(context[:end]), {})
            weights = _normalised(
                {o: _PSEUDOCOUNTS * p + seen.get(str(o), 0.0) for o, p in weights.items()}
            )
        allowed = (o for o in weights if o not in self.banned)
        power = 1.0 if context == _PEAKS else 1 / self.temperature  # Peaks have been favoured once.
        return _normalised({o: weights[o] ** power for o in allowed})

    def _costs(self, context: Context) -> dict[Any, float]:
        return {o: -math.log(p) for o, p in self.probabilities(context).items()}

    def _power(self, rng: random.Random, context: Context) -> float:
        outcome = self.draw(rng, context)
        return (
            Parameter(rng.choice((1, 1, -1)) * rng.lognormvariate(0, 0.7))
            if outcome == FREE
            else outcome
        )


shared_prior = functools.cache(Prior)  # Each keeps the tables that it has worked out.
EXPONENTS: Context = ("exponent", "")  # Any variable's exponent, wherever it stands.
_PEAKS: Context = ("peak", "")
COEFFICIENTS: Context = ("coefficient", "")  # The size of an exact coefficient.


def choices(formula: Sum, width: int) -> tuple[list[tuple[Context, Any]], float]:
    """The choices that draw a formula in `width` columns, as `Prior.draw_sum` makes them.

    Also returns the logarithm of its number of orders, over the number of choices of variables.
    """
    made: list[tuple[Context, Any]] = []
    log_ways = 0.0

    def visit(terms: Sum, within: str | None) -> None:
        nonlocal log_ways
        place, size = _PLACES.get(within, "other"), len(terms)
        varying = [term for term in terms if not term.is_constant]
        made.append((_terms_context(within, place, width), size))
        if size > 1:
            made.append((_constant_context(place, size), len(varying) < size))
        log_ways += math.lgamma(len(varying) + 1)
        for _, exponents, factors in varying:
            powers = [*filter(None, exponents)]
            made.append((_factors_context(place, size, width), len(factors)))
            made.append((_variables_context(width, len(factors), place, size), len(powers)))
            context = _exponent_context(place, size, len(powers))
            made.extend([(context, FREE if is_free(power) else power) for power in powers])
            log_ways += math.lgamma(len(factors) + 1) - math.log(math.comb(width, len(powers)))
            for factor in factors:
                (function, argument, power), shape = factor, shape_of(factor)
                made.append((_PEAKS, shape))
                if shape:
                    log_ways -= math.log(width)
                    continue
                made.append((("function", "", place), function))
                if function != "exp":
                    made.append(
                        (_power_context(function, place), FREE if is_free(power) else power)
                    )
                visit(argument, function)

    if width:
        visit(formula, None)
    return made, log_ways


def label(context: Context) -> str:
    return "/".join(map(str, context))


def _terms_context(within: str | None, place: str, width: int) -> Context:
    return "terms", 1 + (within in EXTREMES), place, min(width, 3)


def _constant_context(place: str, size: int) -> Context:
    return "constant", "", place, size == 2


def _factors_context(place: str, size: int, width: int) -> Context:
    return "factors", "", place == "top", size == 1, place, min(width, 3)


def _variables_context(width: int, factors: int, place: str, size: int) -> Context:
    """A term with no factor needs a variable, and if it stands alone it needs them all."""
    least = 0 if factors else (width if place == "top" and size == 1 else 1)
    return "variables", (least, width), place == "top", size == 1


def _exponent_context(place: str, size: int, variables: int) -> Context:
    return *EXPONENTS, place, size == 1, variables == 1


def _power_context(function: str, place: str) -> Context:
    return "power", bool(function), place


@functools.cache
def _width_odds(count: int) -> list[float]:
    """Of using 0, 1 and so on of the columns. Any pattern must first outweigh there being none."""
    fewer = [0.15 / max(count - 1, 1)] * (count - 1)
    return [0.6, *fewer, 0.4 - sum(fewer)]


def _base_weights(name: str, kind: Any) -> dict[Any, float]:
    """The outcomes of a choice, with the weights that they would have if nothing were counted."""
    match name:
        case "terms":
            return {n: n**-2.0 for n in range(kind, _MOST_TERMS)}
        case "constant":
            return {False: 1, True: 1}
        case "peak":
            return {"": 94, "gaussian": 4, "lorentzian": 2}
        case "factors":
            return {n: 0.3**n for n in range(_MOST_FACTORS)}
        case "variables":
            return {n: 1 / max(n, 1) for n in range(kind[0], kind[1] + 1)}
        case "function":
            return {function: 1 for function in _FUNCTIONS if function not in ("log", "sqrt")}
        case "coefficient":
            return {size: 2.0 ** -len(text) for size, text in SIMPLE_NUMBERS.items()}
    most = 12 * LARGEST_EXACT_EXPONENT
    ratios = (Fraction(n, 12) for n in range(-most, most + 1) if n)
    return {float(r): (r.numerator * r.denominator**1.5) ** -2 for r in ratios} | {FREE: 1}


def _normalised[T](weights: Mapping[T, float]) -> dict[T, float]:
    total = sum(weights.values())
    return {outcome: weight / total for outcome, weight in weights.items()}


@functools.cache
def _shipped_counts() -> dict[str, dict[str, float]]:
    return json.loads(COUNTS_PATH.read_text())
