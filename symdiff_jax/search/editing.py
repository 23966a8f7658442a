"""What the moves that edit formulas share. A number that an edit cannot know is left UNKNOWN."""

from collections.abc import Callable, Sequence

from symdiff_jax.formulas.parameters import UNKNOWN
from symdiff_jax.formulas.sites import sites, with_factors
from symdiff_jax.formulas.terms import EXTREMES, Factor, Sum, Term, call, constant, monomial, walk
from symdiff_jax.search.proposals import ROUND
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.support.randomness import Odds

# An edit changes a sum around its term i, or gives None where it does not apply.
type Edit = Callable[[Editor, Sum, int], Sum | None]
_ATTEMPTS = 12


def edited(state: State, *edits: Edit) -> Rounds:
    """Rounds of good formulas after one or two of these edits, at random sites."""
    odds, rng = Odds({edit: state.settings.edits[edit.__name__] for edit in edits}), state.rng
    while True:
        hole, children = state.hole(), []
        for parent in state.parents(ROUND):
            formula, donor = parent.parts[hole], rng.choice(state.archive.entries).parts[hole]
            editor = Editor(state, [*walk(formula), *walk(donor)])
            wanted = 1 + (rng.random() < state.settings.second_edit)
            for _ in range(_ATTEMPTS):
                terms, rebuild, editor.within = rng.choice(list(sites(formula)))
                if changed := odds.draw(rng)(editor, terms, rng.randrange(len(terms))):
                    formula, wanted = rebuild(changed), wanted - 1
                if not wanted:
                    break
            if formula is not parent.parts[hole]:
                children.append(state.offspring(parent, hole, state.guesses.piece(formula)))
        yield children


class Editor:
    """Draws new parts from the prior, or from the `known` terms of a formula and a donor."""

    def __init__(self, state: State, known: Sequence[Term]) -> None:
        self.state, self.known, self.rng, self.prior = state, known, state.rng, state.prior
        self.count = state.problem.num_variables
        self.one, self.number = constant(1.0, self.count), constant(UNKNOWN, self.count)
        self.within: str | None = None

    def rarely(self) -> bool:
        return self.rng.random() < self.state.settings.reuse

    def coin(self) -> bool:
        return self.rng.random() < 0.5

    def new_term(self) -> Term:
        """An unknown power product, or one that is already in use, or its reciprocal."""
        known = self.rng.choice(self.known).exponents
        if (odd := fractional(known)) and self.coin():  # Such a power often stands for a function.
            power = self.rng.choice((1.0, 1.0, 1.0, -1.0, 2.0))
            return monomial(UNKNOWN, self.count, (self.rng.choice(odd), power))
        if any(known) and self.rarely():
            sign = self.rng.choice((1, 1, -1))
            return Term(UNKNOWN, tuple([sign * exponent for exponent in known]))
        return Term(UNKNOWN, (UNKNOWN,) * self.count)

    def new_factor(self, inner: Sum = ()) -> Factor:
        """A function or a bracket around `inner`, or around something new."""
        function, inner = (
            self.prior.draw_function(self.rng, self.within),
            inner or (self.new_term(),),
        )
        if not function and self.rarely():  # As in 1 - exp(u).
            nested = self.prior.draw_function(self.rng, "")
            inner = (call(UNKNOWN, nested, *inner),) if nested not in ("", *EXTREMES) else inner
        if function == "exp":
            bell = call(UNKNOWN, "", self.one, *inner, power=2.0)
            return Factor("exp", (bell,) if self.rarely() and self.coin() else inner)
        if function in EXTREMES:
            inner = (*inner, self.number if self.coin() else self.new_term())
        elif function in ("", "abs", "step") and (len(inner) == 1 or self.rarely()):
            inner = (self.one, *inner)
        elif function and self.rarely():
            inner = (*inner, self.number)
        return Factor(function, inner, self.prior.draw_power(self.rng, function, self.within))

    def changing_factor(self, terms: Sum, i: int, change: Callable[[Factor], Factor]) -> Sum | None:
        if not terms[i].factors:
            return None
        j = self.rng.randrange(len(terms[i].factors))
        return with_factors(terms, i, j, change(terms[i].factors[j]))

    def blurred(self, term: Term) -> Term:
        """The term with unknown coefficients, and with whole exponents in place of others."""
        exponents = (e // 1 + self.coin() if e % 1 > 0 else e for e in term.exponents)
        factors = (f._replace(argument=self.blurred_sum(f.argument)) for f in term.factors)
        return Term(UNKNOWN, tuple(exponents), tuple(factors))

    def blurred_sum(self, terms: Sum) -> Sum:
        """No term loses all its variables."""
        pairs = zip(map(self.blurred, terms), terms, strict=True)
        return tuple(
            new if any(new.exponents) else new._replace(exponents=old.exponents)
            for new, old in pairs
        )


def fractional(exponents: Sequence[float]) -> list[int]:
    return [k for k, exponent in enumerate(exponents) if exponent % 1 > 0]
