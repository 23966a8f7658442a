"""Beside each wave of the leader, a second with the same envelope and another frequency.

Harmonics and normal modes look so. A few large rows may be all that shows one, and a noise model
that grows with the target may have hidden it, so it is sought by least squares under even noise.
"""

import contextlib
import copy
import math
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.sites import sites, with_factors
from symdiff_jax.formulas.terms import Sum, call, scale, values_of
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pursuit import Insertion
from symdiff_jax.search.state import Rounds, State

_STEPS_A_CYCLE, _MOST_STEPS = 6, 600


def overtones(state: State) -> Rounds:
    problem = state.problem
    while True:
        best, children = state.leader, list[Candidate]()
        even = problem.likelihood(problem.noises[0], best.likelihood.outliers)
        best = copy.replace(best, likelihood=even)
        for hole, part in enumerate(best.parts * (not best.is_exact)):
            for site in sites(part):
                for i, term in enumerate(site.terms):
                    for j, (function, argument, power) in enumerate(term.factors):
                        phase = tuple(inner for inner in argument if not inner.is_constant)
                        if function in ("sin", "cos") and power == 1:
                            envelope = with_factors(site.terms, i, j)[i]
                            with contextlib.suppress(ArithmeticError):
                                children += _strongest(Insertion(best, hole, site, envelope), phase)
        yield children


def _strongest(at: Insertion, phase: Sum) -> Iterator[Candidate]:
    """With a sine and with a cosine, each at the multiple of the phase that gains most."""
    angles, highest = values_of(phase, at.x), at.parent.problem.settings.highest_overtone
    cycles = highest * np.nan_to_num(np.ptp(angles), posinf=0) / math.tau
    count = int(np.clip(_STEPS_A_CYCLE * cycles, _STEPS_A_CYCLE * highest, _MOST_STEPS))
    ratios = np.linspace(0, highest, count + 1)[1:]
    grid = np.outer(ratios, angles).astype(np.float32)
    for function, values in (("sin", np.sin(grid)), ("cos", np.cos(grid))):
        gains, amplitudes = at.gains(values)
        k = gains.argmax()
        yield from at.children(
            call(float(amplitudes[k]), function, *scale(phase, float(ratios[k])))
        )
