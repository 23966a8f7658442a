"""Tries kinks and steps where the residuals show one, and the minimum or maximum of a pair."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.parameters import UNKNOWN
from symdiff_jax.formulas.sites import splice
from symdiff_jax.formulas.terms import EXTREMES, Factor, Term, call, constant, monomial
from symdiff_jax.search.editing import fractional
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.pursuit import Insertion, baselines
from symdiff_jax.search.state import Rounds, State

_QUANTILES = np.linspace(0.06, 0.94, 12)
_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "abs": np.abs,
    "step": np.sign,
    "min": lambda u: u.clip(max=0),
    "max": lambda u: u.clip(0),
}


def breaks(state: State) -> Rounds:
    for insertions in baselines(state):
        hole, entries = state.hole(), state.archive.entries
        power_laws = [
            e for e in entries if len(e.spelled[hole]) == 1 and not e.spelled[hole][0].factors
        ]
        parents = state.leader, *sorted(power_laws, key=lambda entry: entry.nats)[:1]
        yield [
            *(child for at in insertions for child in _at_knots(at)),
            *(child for parent in parents for child in _of_pairs(state, parent, hole)),
        ]


def _at_knots(at: Insertion) -> Iterator[Candidate]:
    count, offers = len(at.x), dict[str, list[tuple[float, float, int, float]]]()
    for k, t in enumerate(at.x):
        order = np.argsort(t)
        jumps = np.argsort(-np.abs(np.diff(at.residuals[order])))[
            : at.parent.problem.settings.break_places
        ]
        knots = np.append(np.quantile(t, _QUANTILES), (t[order[jumps]] + t[order[jumps + 1]]) / 2)
        for function, shape in _SHAPES.items():
            gains, steps = at.gains(shape(t - knots[:, None]))
            best = int(np.argmax(gains))
            offers.setdefault(function, []).append(
                (gains[best], steps[best], k, float(knots[best]))
            )
    for function, options in offers.items():
        _, step, k, knot = max(options)
        other = constant(knot if function in EXTREMES else -knot, count)
        yield from at.children(call(float(step), function, monomial(1.0, count, (k, 1.0)), other))


def _of_pairs(state: State, parent: Entry, hole: int) -> Iterator[Candidate]:
    """Two fractional powers in one product may share the work of a minimum or a maximum."""
    terms, count = parent.parts[hole], state.problem.num_variables
    for i, (_, exponents, factors) in enumerate(terms):
        odd = sorted(fractional(exponents), key=lambda k: abs(exponents[k] % 1 - 0.5))
        for j, k in itertools.islice(itertools.combinations(odd, 2), state.settings.break_places):
            total = exponents[j] + exponents[k]
            powers = sorted({math.copysign(1, total), float(round(total))} - {0})
            rest = tuple(0.0 if v in (j, k) else round(e) + 0.0 for v, e in enumerate(exponents))
            pair = monomial(1.0, count, (j, 1.0)), monomial(1.0, count, (k, 1.0))
            for function, power in itertools.product(EXTREMES, powers):
                term = Term(UNKNOWN, rest, (*factors, Factor(function, pair, power)))
                yield parent.child(hole, state.guesses.piece(splice(terms, i, term)))
