"""Cheap symbolic edits of a fitted formula. Numbers that an edit cannot know are left as NaN."""

import math
import random
from collections.abc import Callable, Sequence

from symdiff_jax.expressions.operators import OPERATORS
from symdiff_jax.expressions.sites import sites, splice, with_factors
from symdiff_jax.expressions.terms import Factor, Sum, Term, as_term, constant, scale, walk
from symdiff_jax.randomness import Odds

_POWERS = Odds(
    {-1.0: 10, 1.0: 3, 2.0: 3, -2.0: 2, 0.5: 2, -0.5: 2, -1.3: 1, 1.3: 1, 3.0: 0.4, -3.0: 0.3}
)
# Brackets are the commonest factors. Any operator of one operand that is not listed is rare.
_FUNCTION_ODDS = {"": 50, "exp": 18, "cos": 9, "sin": 9, "ln": 6, "log": 0, "sqrt": 0}
_FUNCTIONS = {op.token: 1.2 for op in OPERATORS if op.arity == 1} | _FUNCTION_ODDS
_BENDS = {"exp": 6, "ln": 5, "sqrt": 2, "tanh": 2, "sin": 2, "tan": 1, "arctan": 1}


class Editor:
    """Draws random edits.

    Args:
        rng: The source of randomness.
        signed: Which variables take whole exponents only, which the fitter cannot move.
        banned: Tokens that no edit should bring in.
    """

    def __init__(self, rng: random.Random, signed: Sequence[bool], banned: Sequence[str]) -> None:
        self.rng, self.count = rng, len(signed)
        self.signed = [k for k, is_signed in enumerate(signed) if is_signed]
        functions, bends = (
            {name: odds for name, odds in table.items() if name not in banned}
            for table in (_FUNCTIONS, _BENDS)
        )
        self.functions, self.bends = Odds(functions), Odds(bends)
        self.edits = Odds(
            {
                self._add_term: 14,
                self._add_constant: 3,
                self._add_function: 7,
                self._multiply: 20,
                self._multiply_all: 3,
                self._nest: 7,
                self._unfold: 10,
                self._bend: 36 * bool(bends),
                self._offset_factor: 14,
                self._duplicate: 7,
                self._change_power: 6,
                self._change_function: 5,
                self._change_factor: 6,
                self._redraw: 7,
                self._restart: 4,
                self._borrow: 7,
                self._remove: 5,
                self._step_exponent: 10 * bool(self.signed),
            }
        )
        self._known: list[Term] = []

    def edit(self, formula: Sum, donor: Sum) -> Sum:
        """One or two edits. Parts of `formula` and of `donor` may be used again."""
        self._known = [*walk(formula), *walk(donor)]
        for _ in range(1 + (self.rng.random() < 0.2)):
            edited = None
            while edited is None:
                terms, rebuild = self.rng.choice(list(sites(formula)))
                edited = self.edits.draw(self.rng)(terms, self.rng.randrange(len(terms)))
            formula = rebuild(edited)
        return formula

    def _add_term(self, terms: Sum, i: int) -> Sum:
        shared = terms[i].factors if self.rng.random() < 0.3 else ()
        return (*terms, self._new_term()._replace(factors=shared))

    def _add_constant(self, terms: Sum, i: int) -> Sum | None:
        return None if any(term.is_constant for term in terms) else (*terms, self._new_constant())

    def _add_function(self, terms: Sum, i: int) -> Sum:
        options = self._new_constant(), self._new_term(), terms[i]._replace(coefficient=math.nan)
        return (*terms, self.rng.choice(options)._replace(factors=(self._new_factor(),)))

    def _multiply(self, terms: Sum, i: int) -> Sum:
        return with_factors(terms, i, len(terms[i].factors), self._new_factor())

    def _multiply_all(self, terms: Sum, i: int) -> Sum | None:
        return self._multiply((as_term(terms),), 0) if len(terms) > 1 else None

    def _nest(self, terms: Sum, i: int) -> Sum:
        """A term or the whole sum becomes the inside of a new factor."""
        whole = len(terms) > 1 and self.rng.random() < 0.5
        inner = terms if whole else (terms[i]._replace(coefficient=math.nan),)
        outer = self._new_constant() if self.rng.random() < 0.7 else self._new_term()
        nested = outer._replace(factors=(self._new_factor(inner),))
        return (nested,) if whole else splice(terms, i, nested)

    def _offset_factor(self, terms: Sum, i: int) -> Sum | None:
        """A function F becomes a power of `1 + c*F`, as a decay becomes a saturation."""

        def change(old: Factor) -> Factor:
            power = self.rng.choice((1.0, 1.0, -1.0, _POWERS.draw(self.rng)))
            if old.function == "exp":  # Where it is large, the bracket is the old factor.
                old = old._replace(argument=scale(old.argument, 1 / power))
            if self.rng.random() < 0.5:
                old = old._replace(argument=tuple(map(self._blurred_inside, old.argument)))
            inner = self._new_constant()._replace(factors=(old,))
            return Factor("", (constant(1.0, self.count), inner), power)

        return self._change(terms, i, change)

    def _duplicate(self, terms: Sum, i: int) -> Sum | None:
        """A second term like one that is there, as with two decays."""
        if not terms[i].factors:
            return None
        twin = self._blurred(terms[i])
        return (*terms, twin) if self.rng.random() < 0.3 else splice(terms, i, twin, twin)

    def _blurred(self, term: Term) -> Term:
        """The term with unknown coefficients, and with whole exponents in place of others."""
        exponents = tuple(
            e if not e % 1 > 0 else self.rng.choice((e // 1, e // 1 + 1)) for e in term.exponents
        )
        factors = (
            factor._replace(argument=tuple(map(self._blurred_inside, factor.argument)))
            for factor in term.factors
        )
        return Term(math.nan, exponents, tuple(factors))

    def _blurred_inside(self, term: Term) -> Term:
        blurred = self._blurred(term)
        return blurred if any(blurred.exponents) else blurred._replace(exponents=term.exponents)

    def _unfold(self, terms: Sum, i: int) -> Sum | None:
        """A power of a product becomes another function of it, equal in value and slope at 1."""
        rng, (coefficient, exponents, factors) = self.rng, terms[i]
        odd = _fractional(exponents)
        if not any(exponents) or math.isnan(coefficient + sum(exponents)):
            return None
        lead, chosen = self._suspects(exponents)
        whole = rng.choice((lambda _: 0, round, math.floor, math.ceil)) if odd else lambda _: 0
        freed = [(e - whole(e)) * (k in chosen) for k, e in enumerate(exponents)]
        slope = freed[lead] / rng.choice((1, 1, 1, -1, -1, 2))
        if not 0.01 < abs(slope) < 100:
            return None
        u, power = tuple(e / slope + 0.0 for e in freed), _POWERS.draw(rng)
        if (kind := rng.random()) < 0.35:
            factor, value = Factor("exp", (Term(slope, u),)), math.exp(slope)
        elif kind < 0.5:
            factor, value = Factor("ln", (Term(math.exp(1 / slope), u),)), 1 / slope
        elif slope / power < 1 or (slope != power and power % 1 == 0):
            inner = Term(slope / (power - slope), u)
            factor = Factor("", (constant(1.0, self.count), inner), power)
            value = (1 + inner.coefficient) ** power
        else:
            return None
        rest = tuple(round(e - f, 12) + 0.0 for e, f in zip(exponents, freed, strict=True))
        return splice(terms, i, Term(coefficient / value, rest, (*factors, factor)))

    def _bend(self, terms: Sum, i: int) -> Sum | None:
        """A product u within a term becomes a function that starts as u does, such as ln(1 + u)."""
        rng, (_, exponents, factors) = self.rng, terms[i]
        odd = _fractional(exponents)
        if not any(exponents) or math.isnan(sum(exponents)) or not (odd or rng.random() < 0.3):
            return None
        lead, chosen = self._suspects(exponents)
        step = rng.choice((1, 1, 1, -1, 2))
        u = tuple(
            step * (k in chosen) * math.copysign(1, e * exponents[lead]) + 0.0
            for k, e in enumerate(exponents)
        )
        function, power = self.bends.draw(rng), rng.choice((1.0, 1.0, 1.0, -1.0))
        bent = _bent(function, Term(math.nan, u))._replace(power=power)
        rest = tuple(round(e) - power * part + 0.0 for e, part in zip(exponents, u, strict=True))
        return splice(terms, i, Term(math.nan, rest, (*factors, bent)))

    def _suspects(self, exponents: Sequence[float]) -> tuple[int, list[int]]:
        """A variable whose power may stand in for a function, and those that may share in it."""
        odd = _fractional(exponents)
        lead = self.rng.choice(odd or [k for k, exponent in enumerate(exponents) if exponent])
        return lead, odd if odd and self.rng.random() < 0.5 else [lead]

    def _change_power(self, terms: Sum, i: int) -> Sum | None:
        return self._change(terms, i, lambda old: old._replace(power=_POWERS.draw(self.rng)))

    def _change_function(self, terms: Sum, i: int) -> Sum | None:
        def change(old: Factor) -> Factor:
            varying = [
                term._replace(coefficient=math.nan) for term in old.argument if not term.is_constant
            ]
            return self._new_factor(tuple(varying))

        return self._change(terms, i, change)

    def _change_factor(self, terms: Sum, i: int) -> Sum | None:
        return self._change(terms, i, lambda _: self._new_factor())

    def _redraw(self, terms: Sum, i: int) -> Sum:
        return splice(terms, i, self._new_term()._replace(factors=terms[i].factors))

    def _restart(self, terms: Sum, i: int) -> Sum:
        return tuple(map(self._blurred_inside, terms))

    def _borrow(self, terms: Sum, i: int) -> Sum:
        other = self.rng.choice(self._known)
        if not other.factors or self.rng.random() < 0.3:
            return (*terms, other._replace(coefficient=math.nan))
        factor = self.rng.choice(other.factors)
        return with_factors(terms, i, self.rng.randint(0, len(terms[i].factors)), factor)

    def _remove(self, terms: Sum, i: int) -> Sum | None:
        if terms[i].factors and self.rng.random() < 0.5:
            return with_factors(terms, i, self.rng.randrange(len(terms[i].factors)))
        return splice(terms, i) or None

    def _step_exponent(self, terms: Sum, i: int) -> Sum:
        exponents, k = terms[i].exponents, self.rng.choice(self.signed)
        stepped = (
            *exponents[:k],
            exponents[k] + self.rng.choice((1, 1, -1, -1, 2, -2)),
            *exponents[k + 1 :],
        )
        return splice(terms, i, Term(math.nan, stepped, terms[i].factors))

    def _change(self, terms: Sum, i: int, change: Callable[[Factor], Factor]) -> Sum | None:
        if not terms[i].factors:
            return None
        j = self.rng.randrange(len(terms[i].factors))
        return with_factors(terms, i, j, change(terms[i].factors[j]))

    def _new_constant(self) -> Term:
        return constant(math.nan, self.count)

    def _new_term(self) -> Term:
        """An unknown power product, or one that is already in use, or its reciprocal."""
        known = self.rng.choice(self._known).exponents
        odd = _fractional(known)
        if odd and self.rng.random() < 0.5:  # Such a power often stands in for a function.
            chosen = self.rng.choice(odd)
            power = self.rng.choice((1.0, 1.0, 1.0, -1.0, 2.0))
            return Term(math.nan, tuple([power * (k == chosen) + 0.0 for k in range(self.count)]))
        if any(known) and self.rng.random() < 0.2:
            sign = self.rng.choice((1, 1, -1))
            return Term(math.nan, tuple([sign * exponent for exponent in known]))
        return Term(math.nan, (math.nan,) * self.count)

    def _new_factor(self, inner: Sum = ()) -> Factor:
        function = self.functions.draw(self.rng)
        inner = inner or (self._new_term(),)
        chance = self.rng.random()
        if chance > 0.85 and function in ("", "exp"):
            call = Factor(self.rng.choice(("exp", "exp", "exp", "cos", "ln")), inner)
            function, inner = "", (self._new_constant()._replace(factors=(call,)),)
        if not function:
            bracket = (
                inner if len(inner) > 1 and chance < 0.7 else (constant(1.0, self.count), *inner)
            )
            return Factor("", bracket, _POWERS.draw(self.rng))
        if function == "exp":
            if chance < 0.15:
                bell = Factor("", (constant(1.0, self.count), *inner), 2.0)
                inner = (self._new_constant()._replace(factors=(bell,)),)
            return Factor("exp", inner)
        if chance < 0.25:
            inner = (*inner, self._new_constant())
        return Factor(function, inner, self.rng.choice((1.0,) * 8 + (2.0, 2.0, -1.0)))


def _fractional(exponents: Sequence[float]) -> list[int]:
    return [k for k, exponent in enumerate(exponents) if exponent % 1 > 0]


def _bent(function: str, u: Term) -> Factor:
    """The form of a function that is proportional to u near zero."""
    one = constant(1.0, len(u.exponents))
    if function in ("exp", "sqrt"):
        inner = Factor("exp", (u,)) if function == "exp" else Factor("", (one, u), 0.5)
        return Factor("", (one, Term(-1.0, one.exponents, (inner,))))
    return Factor(function, (one, u) if function == "ln" else (u,))
