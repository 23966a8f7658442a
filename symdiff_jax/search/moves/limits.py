"""The forms that the leader tends to as a constant runs to 0 or infinity, or a series goes on."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.parameters import UNKNOWN
from symdiff_jax.formulas.sites import sites, splice, with_factors
from symdiff_jax.formulas.terms import (
    EXTREMES,
    Factor,
    Sum,
    Term,
    add,
    call,
    constant,
    monomial,
    scale,
    used_variables,
    values_of,
)
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.settings import Settings

_SMOOTH = [
    op.token for op in OPERATORS if op.arity == 1 and op.token not in ("sqrt", "abs", "step")
]
_LONGEST_SERIES = 3  # A longer one has a shorter one on the front.
_STEP = 1e-4  # For finite differences.


def limits(state: State) -> Rounds:
    problem, summed = state.problem, set[float]()
    while True:
        best, children = state.leader, []
        holds = best.is_scattered or best.leaves_noise
        for hole, part in enumerate(best.parts):
            with contextlib.suppress(ArithmeticError):
                for formula in near_limits(part, problem.data.x[:, :64], state.settings):
                    children.append(best.child(hole, pivoted(formula, problem.positive), holds))
            children += [best.child(hole, state.guesses.piece(f), False) for f in as_extremes(part)]
        for entry in (e for e in (best, *state.archive.front()) if e.nats not in summed):
            summed.add(entry.nats)
            for hole, part in enumerate(entry.parts):
                formulas = filter(problem.limits.allow, summed_series(part))
                children += [
                    entry.child(hole, state.guesses.piece(formula)) for formula in formulas
                ]
        yield children


def near_limits(formula: Sum, x: np.ndarray, settings: Settings) -> Iterator[Sum]:
    for terms, rebuild, _ in sites(formula):
        for i, term in enumerate(terms):
            if logarithmic := _with_logarithm(term, settings.faint_exponent):
                yield rebuild(add(splice(terms, i, *logarithmic)))
            for exponential in _with_exponentials(term, settings.steep_exponent):
                yield rebuild(splice(terms, i, exponential))
            for j, factor in enumerate(term.factors):
                for limit in _factor_limits(factor, x, settings):
                    yield rebuild(with_factors(terms, i, j, limit))


def summed_series(formula: Sum) -> Iterator[Sum]:
    """Several powers of one product, as each function of it."""
    for terms, rebuild, _ in sites(formula):
        powers = [term for term in terms if any(term.exponents) and not term.factors]
        if (
            not 1 < len(powers) <= _LONGEST_SERIES
            or np.linalg.matrix_rank([term.exponents for term in powers]) > 1
        ):
            continue
        lowest = min(powers, key=lambda term: sum(map(abs, term.exponents)))
        degree = min(abs(e) for e in lowest.exponents if e)
        u = Term(UNKNOWN, tuple(round(e / degree) + 0.0 for e in lowest.exponents))
        rest = tuple(term for term in terms if term not in powers)
        yield from (rebuild((*rest, call(UNKNOWN, function, u))) for function in _SMOOTH)


def as_extremes(formula: Sum) -> Iterator[Sum]:
    """An absolute value in two variables may spell out their minimum or maximum."""
    for terms, _, within in sites(formula):
        used = sorted(used_variables(terms))
        if within == "abs" and len(used) == 2:
            exponents = formula[0].exponents
            rest = tuple(0.0 if k in used else e for k, e in enumerate(exponents))
            pair = tuple(monomial(1.0, len(rest), (k, 1.0)) for k in used)
            yield from ((Term(UNKNOWN, rest, (Factor(name, pair),)),) for name in EXTREMES)


def _factor_limits(factor: Factor, x: np.ndarray, settings: Settings) -> Iterator[Factor]:
    """An exponential for a steep power, a maximum for a faint one, or a Taylor series."""
    function, argument, power = factor
    varying = tuple(term for term in argument if not term.is_constant)
    if not varying or function in EXTREMES or (not function and power == 1):
        return
    centre, count = sum(float(term.coefficient) for term in argument if term.is_constant), len(x)
    if not function and centre == 1 and abs(power) > settings.steep_exponent:
        yield Factor("exp", scale(varying, power))
    rising = tuple(term for term in argument if term.coefficient > 0)
    if not function and abs(power) < 1 / settings.steep_exponent and len(rising) > 1:
        yield Factor("max", rising, power)
    if np.abs(values_of(varying, x)).max() < 0.5:
        u = Term(1.0, (1.0,))
        near = centre + np.array([[-_STEP, 0.0, _STEP]])
        low, value, high = values_of((call(1.0, function, u, power=power),), near).tolist()
        slope, curve = (high - low) / (2 * _STEP), (high - 2 * value + low) / (2 * _STEP**2)
        if math.isfinite(slope + curve):
            square = (call(curve, "", *varying, power=2.0),)
            yield Factor(
                "",
                add(
                    (constant(value, count),),
                    scale(varying, slope) if abs(slope) > _STEP else square,
                ),
            )


def _with_logarithm(term: Term, faintest: float) -> Sum:
    """The term with `1 + e*ln(x)` for `x**e`, if a faint e parts it from a plain product."""
    coefficient, exponents, factors = term
    plain = tuple(round(2 * e) / 2 + 0.0 for e in exponents)
    faint = [e - near for e, near in zip(exponents, plain, strict=True)]
    if not 0 < abs(lead := max(faint, key=abs)) < faintest:
        return ()
    logarithm = Factor("ln", (Term(1.0, tuple(round(e / lead) + 0.0 for e in faint)),))
    return Term(coefficient, plain, factors), Term(coefficient * lead, plain, (*factors, logarithm))


def _with_exponentials(term: Term, steep: float) -> Iterator[Term]:
    """The term with `exp(c*x)` or `exp(c/x)` for its steepest power, equal in slope at 1."""
    coefficient, exponents, factors = term
    steepest = max(exponents, key=abs)
    if steep < abs(steepest) < 100:
        own = [float(e == steepest) for e in exponents]
        rest = tuple(e * (e != steepest) + 0.0 for e in exponents)
        for sign in (1.0, -1.0):
            inner = Term(sign * steepest, tuple(sign * share + 0.0 for share in own))
            size = coefficient * math.exp(-inner.coefficient)
            yield Term(size, rest, (*factors, Factor("exp", (inner,))))
