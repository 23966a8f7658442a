"""Adds the term of a dictionary that the residuals ask for, to any sum within a good formula."""

import itertools
import math

import numpy as np

from symdiff_jax.formulas.sites import sites
from symdiff_jax.formulas.terms import Term, call, monomial, values_of
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pursuit import Insertion
from symdiff_jax.search.state import Rounds, State

_POWERS = (1.0, 2.0, 3.0, -1.0, -2.0, 0.5)
_PAIRS = ((1.0, 1.0), (1.0, -1.0), (-1.0, 1.0))
_RATES, _CYCLES = (-10, -3, 3), np.arange(0.5, 8, 0.5)  # Across a variable's range.


def pursue(state: State) -> Rounds:
    rng, (terms, values) = state.rng, _dictionary(state.problem)
    handicaps = [1 - state.settings.function_handicap * bool(term.factors) for term in terms]
    while True:
        hole, children = state.hole(), list[Candidate]()
        for parent in (state.leader, *state.parents(state.settings.pursued_parents)):
            site = rng.choice([*sites(parent.parts[hole]), next(sites(parent.parts[hole]))])
            times = rng.choice(site.terms) if rng.random() < 0.4 else None
            try:
                insertion = Insertion(parent, hole, site, times)
            except ArithmeticError:
                continue
            outliers = parent.likelihood.outliers
            gains, steps = insertion.gains(
                np.delete(values, outliers, axis=1) if outliers else values
            )
            best = np.argsort(-gains * handicaps)[: state.settings.pursued_terms]
            scaled = [terms[k]._replace(coefficient=float(steps[k])) for k in best]
            children += insertion.children(scaled[0], holds=False)
            children += [*insertion.children(term) for term in scaled]
        yield children


def _dictionary(problem: Problem) -> tuple[list[Term], np.ndarray]:
    """Powers, products and ratios of the variables, and their logarithms, decays and waves."""
    x, count = problem.data.x, problem.num_variables
    terms = [monomial(1.0, count)]
    for k, span in enumerate((np.ptp(x, axis=1) + 1e-100).tolist()):
        terms += [monomial(1.0, count, (k, power)) for power in _POWERS]
        terms += [call(1.0, "ln", monomial(1.0, count, (k, 1.0)))]
        terms += [call(1.0, "exp", monomial(rate / span, count, (k, 1.0))) for rate in _RATES]
        angles = [monomial(math.tau * n / span, count, (k, 1.0)) for n in _CYCLES.tolist()]
        terms += [call(1.0, wave, angle) for wave in ("sin", "cos") for angle in angles]
    for pair, powers in itertools.product(itertools.combinations(range(count), 2), _PAIRS):
        terms.append(monomial(1.0, count, *zip(pair, powers, strict=True)))
    values = np.array([values_of((term,), x) for term in terms])
    usable = (np.abs(values) < 1e30).all(axis=1) & [problem.limits.allow((term,)) for term in terms]
    return list(itertools.compress(terms, usable)), values[usable]
