"""Uses a part of a good formula again, in it or in another."""

from symdiff_jax.formulas.parameters import UNKNOWN
from symdiff_jax.formulas.sites import splice, with_factors
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.search.editing import Editor, edited
from symdiff_jax.search.state import Rounds, State


def recombine(state: State) -> Rounds:
    return edited(state, borrow, duplicate)


def borrow(editor: Editor, terms: Sum, i: int) -> Sum:
    rng, other = editor.rng, editor.rng.choice(editor.known)
    if not other.factors or editor.rarely():
        return *terms, other._replace(coefficient=UNKNOWN)
    return with_factors(terms, i, rng.randint(0, len(terms[i].factors)), rng.choice(other.factors))


def duplicate(editor: Editor, terms: Sum, i: int) -> Sum | None:
    """A second term like one that is there, as with two decays."""
    if not terms[i].factors:
        return None
    twin = editor.blurred(terms[i])
    return (*terms, twin) if editor.rarely() else splice(terms, i, twin, twin)
