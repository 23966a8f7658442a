"""Drafts to train on: a law with parts lost, swapped or added, and then fitted to its table.

A search goes wrong in the same ways. It also holds plain sums of products that only approximate.
"""

import contextlib
import dataclasses
import random

import numpy as np

from symdiff_jax.fitting.batch import fit_from
from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.predictor import FIXED
from symdiff_jax.formulas.roles import roles
from symdiff_jax.formulas.sites import Site, sites, splice, with_factors
from symdiff_jax.formulas.terms import (
    EXTREMES,
    Sum,
    Term,
    constant,
    from_postfix,
    monomial,
    multiply,
    to_postfix,
    walk,
)
from symdiff_jax.statistics.noise import Data
from symdiff_jax.support.randomness import Odds
from symdiff_jax.synthetic.problems import Draft, Problems

_DRAFTED_SHARE = 0.75
_FITTED_ROWS = 96
_SWAPS = ("", "", "exp", "exp", "ln", "sin", "cos", "tanh", "arctan", "abs")
_FAULTS = Odds({"lose term": 30, "lose factor": 22, "unwrap": 14, "swap": 20, "add term": 14})


def with_near_misses(problems: Problems, seeds: np.ndarray) -> Problems:
    drafts: list[Draft | None] = [None] * len(problems)
    for k, seed in enumerate(seeds.tolist()):
        rng, (x, y) = random.Random(seed), problems.points(k)
        if rng.random() < _DRAFTED_SHARE:
            with contextlib.suppress(ArithmeticError), np.errstate(all="ignore"):
                law = from_postfix(problems.skeletons[k], problems.constants[k].tolist(), len(x))
                drafts[k] = _fitted(_spoiled(law, rng), x, y, rng)
    return dataclasses.replace(problems, drafts=drafts)


def _spoiled(law: Sum, rng: random.Random) -> Sum:
    if rng.random() < 0.12:
        products = [Term(1.0, term.exponents) for term in walk(law)]
        return tuple(rng.sample(products, min(len(products), rng.randint(1, 3))))
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3)) + rng.randint(0, len([*walk(law)]) // 6)):
        places = [(site, i) for site in sites(law) for i in range(len(site.terms))]
        while not (terms := _fault(*(place := rng.choice(places)), rng)):
            pass
        law = place[0].rebuild(terms)
    return law


def _fault(site: Site, i: int, rng: random.Random) -> Sum | None:
    """The site's terms with one fault in term i, if the fault that is drawn can occur there."""
    terms, fault = site.terms, _FAULTS.draw(rng)
    factors, count = terms[i].factors, len(terms[i].exponents)
    if fault == "lose term":
        return splice(terms, i) if len(terms) > 1 + (site.within in EXTREMES) else None
    if fault == "add term":
        extra = monomial(0.1, count, (rng.randrange(count), rng.choice((1.0, 1.0, 2.0))))
        return (*terms, extra if rng.random() < 0.7 else constant(0.1, count))
    if not factors:
        return None
    factor = factors[j := rng.randrange(len(factors))]
    if fault == "swap":
        function = rng.choice(_SWAPS)
        power = 1.0 if function else rng.choice((-2.0, -1.0, -0.5, 0.5, 2.0))
        return with_factors(terms, i, j, factor._replace(function=function, power=power))
    terms = with_factors(terms, i, j)
    if fault == "lose factor":
        return terms
    return splice(terms, i, *multiply((terms[i],), (rng.choice(factor.argument),)))


def _fitted(formula: Sum, x: np.ndarray, y: np.ndarray, rng: random.Random) -> Draft | None:
    """As in a search, exponents are held or free, and the noise is absolute or relative."""
    skeleton, numbers = to_postfix(formula)
    positive, start = x.min(axis=1) > 0, np.array([numbers])
    role = roles(skeleton, len(x))
    moves = positive[np.maximum(role, 0)] & rng.choice((False, start[0] != 0, True))
    owners = np.where((role < 0) | moves, np.arange(len(role)), FIXED)
    knee = np.inf if rng.random() < 0.45 else abs(rng.choice(y)) * rng.choice((0.1, 1)) + 1e-30
    data = Data.of(x, y, 1 / np.hypot(y / knee, 1)).take(slice(_FITTED_ROWS))
    fit = fit_from(skeleton, start, data, owners, tolerance=1e-2)
    if not fit.loss < np.inf:
        return None
    formula = pivoted(from_postfix(skeleton, fit.constants.tolist(), len(x)), positive.tolist())
    skeleton, numbers = to_postfix(formula)
    return Draft(skeleton, np.array(numbers), knee)
