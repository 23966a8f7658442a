"""Replaces a power or a function by a richer one that it may have been standing in for."""

import math
from collections.abc import Sequence

from symdiff_jax.formulas.parameters import UNKNOWN, Parameter
from symdiff_jax.formulas.sites import splice
from symdiff_jax.formulas.terms import Factor, Sum, Term, call, scale
from symdiff_jax.search.editing import Editor, edited, fractional
from symdiff_jax.search.state import Rounds, State

_LINEAR_AT_ZERO = ("", "exp", "ln", "sin", "tan", "tanh", "arcsin", "arctan", "sinh", "erf")


def unfold(state: State) -> Rounds:
    return edited(state, match_slope, bend, saturate)


def match_slope(editor: Editor, terms: Sum, i: int) -> Sum | None:
    """A power of a product becomes another function of it, equal in value and slope at 1."""
    rng, (coefficient, exponents, factors) = editor.rng, terms[i]
    if not any(exponents) or math.isnan(coefficient + sum(exponents)):
        return None
    lead, chosen = _suspects(editor, exponents)
    whole = rng.choice((lambda _: 0, round, math.floor, math.ceil))
    kept = [
        whole(e) * bool(fractional(exponents)) if k in chosen else e
        for k, e in enumerate(exponents)
    ]
    freed = [float(e - rest) for e, rest in zip(exponents, kept, strict=True)]
    slope = freed[lead] / rng.choice((1, 1, 1, -1, -1, 2))
    if not 0.01 < abs(slope) < 100:
        return None
    u = tuple(ratio if (ratio := e / slope + 0.0) % 1 == 0 else Parameter(ratio) for e in freed)
    function, power = editor.prior.draw_function(rng), editor.prior.draw_power(rng, "")
    if function == "exp":
        factor, value = Factor("exp", (Term(slope, u),)), math.exp(slope)
    elif function == "ln":
        factor, value = Factor("ln", (Term(math.exp(1 / slope), u),)), 1 / slope
    elif not function and (slope / power < 1 or (slope != power and power % 1 == 0)):
        inner = Term(slope / (power - slope), u)
        factor, value = Factor("", (editor.one, inner), power), (1 + inner.coefficient) ** power
    else:
        return None
    rest = tuple(e + 0.0 for e in kept)
    return splice(terms, i, Term(coefficient / value, rest, (*factors, factor)))


def bend(editor: Editor, terms: Sum, i: int) -> Sum | None:
    """A product u within a term becomes a function that starts as u does, such as ln(1 + u)."""
    rng, (_, exponents, factors) = editor.rng, terms[i]
    function = editor.prior.draw_function(rng)
    is_suspect = any(exponents) and (fractional(exponents) or editor.rarely())
    if not is_suspect or math.isnan(sum(exponents)) or function not in _LINEAR_AT_ZERO:
        return None
    if not function and not editor.rarely():  # Brackets have edits of their own.
        return None
    (lead, chosen), step = _suspects(editor, exponents), rng.choice((1, 1, 1, -1, 2))
    signs = (math.copysign(step, step * e * exponents[lead]) for e in exponents)
    u = Term(UNKNOWN, tuple(sign * (k in chosen) + 0.0 for k, sign in enumerate(signs)))
    match function:
        case "":
            bent = Factor("", (editor.one, call(-1.0, "", editor.one, u, power=0.5)))
        case "exp":
            bent = Factor("", (editor.one, call(-1.0, "exp", u)))
        case _:
            bent = Factor(function, (editor.one, u) if function == "ln" else (u,))
    power = -1.0 if editor.rarely() else 1.0
    rest = tuple(
        round(e) - power * part + 0.0 for e, part in zip(exponents, u.exponents, strict=True)
    )
    return splice(terms, i, Term(UNKNOWN, rest, (*factors, bent._replace(power=power))))


def saturate(editor: Editor, terms: Sum, i: int) -> Sum | None:
    """A function F becomes a power of `1 + c*F`, as a decay becomes a saturation."""

    def change(old: Factor) -> Factor:
        power = editor.prior.draw_power(editor.rng, "")
        if old.function == "exp":  # Where it is large, the bracket is the old factor.
            old = old._replace(argument=scale(old.argument, 1 / power))
        if editor.coin():
            old = old._replace(argument=editor.blurred_sum(old.argument))
        return Factor("", (editor.one, editor.number._replace(factors=(old,))), power)

    return editor.changing_factor(terms, i, change)


def _suspects(editor: Editor, exponents: Sequence[float]) -> tuple[int, list[int]]:
    """A variable whose power may stand in for a function, and those that may share in it."""
    odd = fractional(exponents)
    lead = editor.rng.choice(odd or [k for k, exponent in enumerate(exponents) if exponent])
    return lead, odd if odd and editor.coin() else [lead]
