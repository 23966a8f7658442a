"""Adds, changes or removes one part of a good formula, with new parts drawn from the prior."""

from symdiff_jax.formulas.parameters import UNKNOWN
from symdiff_jax.formulas.sites import splice, with_factors
from symdiff_jax.formulas.terms import Factor, Sum, Term, as_term
from symdiff_jax.search.editing import Editor, edited
from symdiff_jax.search.state import Rounds, State


def mutate(state: State) -> Rounds:
    additions = add_term, add_constant, add_function, times_factor, all_times_factor, nest
    changes = change_power, change_function, change_factor, redraw_term, forget_numbers
    return edited(state, *additions, *changes, remove, step_exponent)


def add_term(editor: Editor, terms: Sum, i: int) -> Sum:
    return *terms, editor.new_term()._replace(factors=terms[i].factors if editor.rarely() else ())


def add_constant(editor: Editor, terms: Sum, i: int) -> Sum | None:
    return None if any(term.is_constant for term in terms) else (*terms, editor.number)


def add_function(editor: Editor, terms: Sum, i: int) -> Sum:
    options = editor.number, editor.new_term(), terms[i]._replace(coefficient=UNKNOWN)
    return *terms, editor.rng.choice(options)._replace(factors=(editor.new_factor(),))


def times_factor(editor: Editor, terms: Sum, i: int) -> Sum:
    return with_factors(terms, i, len(terms[i].factors), editor.new_factor())


def all_times_factor(editor: Editor, terms: Sum, i: int) -> Sum | None:
    return times_factor(editor, (as_term(terms),), 0) if len(terms) > 1 else None


def nest(editor: Editor, terms: Sum, i: int) -> Sum:
    """A term or the whole sum becomes the inside of a new factor."""
    whole = len(terms) > 1 and editor.coin()
    inner = terms if whole else (terms[i]._replace(coefficient=UNKNOWN),)
    outer = editor.new_term() if editor.rarely() else editor.number
    nested = outer._replace(factors=(editor.new_factor(inner),))
    return (nested,) if whole else splice(terms, i, nested)


def change_power(editor: Editor, terms: Sum, i: int) -> Sum | None:
    power = editor.prior.draw_power(editor.rng, "")
    return editor.changing_factor(terms, i, lambda old: old._replace(power=power))


def change_function(editor: Editor, terms: Sum, i: int) -> Sum | None:
    def change(old: Factor) -> Factor:
        varying = (t._replace(coefficient=UNKNOWN) for t in old.argument if not t.is_constant)
        return editor.new_factor(tuple(varying))

    return editor.changing_factor(terms, i, change)


def change_factor(editor: Editor, terms: Sum, i: int) -> Sum | None:
    return editor.changing_factor(terms, i, lambda _: editor.new_factor())


def redraw_term(editor: Editor, terms: Sum, i: int) -> Sum:
    return splice(terms, i, editor.new_term()._replace(factors=terms[i].factors))


def forget_numbers(editor: Editor, terms: Sum, i: int) -> Sum:
    return editor.blurred_sum(terms)


def remove(editor: Editor, terms: Sum, i: int) -> Sum | None:
    if terms[i].factors and editor.coin():
        return with_factors(terms, i, editor.rng.randrange(len(terms[i].factors)))
    return splice(terms, i) or None


def step_exponent(editor: Editor, terms: Sum, i: int) -> Sum | None:
    """The fitter cannot move the exponent of a variable that changes sign."""
    if not len(signed := editor.state.problem.signed.nonzero()[0]):
        return None
    exponents = list(terms[i].exponents)
    exponents[editor.rng.choice(signed)] += editor.rng.choice((1, 1, -1, -1, 2, -2))
    return splice(terms, i, Term(UNKNOWN, tuple(exponents), terms[i].factors))
