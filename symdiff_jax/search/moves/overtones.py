"""Beside each wave of the leader, a second with the same envelope and another frequency.

Harmonics and normal modes look so. A few large rows may be all that shows one, and a noise model
that grows with the target may have hidden it, so it is sought by least squares under even noise.
"""

import contextlib
import copy
import math
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.sites import Site, sites, with_factors
from symdiff_jax.formulas.terms import WAVES, Sum, Term, call, scale, values_of
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pursuit import Insertion
from symdiff_jax.search.state import Rounds, State

_STEPS_A_CYCLE, _MOST_STEPS = 6, 600


def overtones(state: State) -> Rounds:
    while True:
        even = state.leader.even_likelihood
        best, children = copy.replace(state.leader, likelihood=even), list[Candidate]()
        for hole, part in enumerate(() if best.is_exact else best.parts):
            for site, envelope, phase in _waves(part):
                with contextlib.suppress(ArithmeticError):
                    children += _strongest(Insertion(best, hole, site, envelope), phase)
        yield children


def _waves(formula: Sum) -> Iterator[tuple[Site, Term, Sum]]:
    """For each sine or cosine: its sum, the rest of its term, and its phase with no offset.

    Within another wave, overtones could approximate any periodic function, and would hide the law.
    """
    for site in (site for site in sites(formula) if site.within not in WAVES):
        for i, term in enumerate(site.terms):
            for j, (function, argument, power) in enumerate(term.factors):
                phase = tuple(inner for inner in argument if not inner.is_constant)
                if function in ("sin", "cos") and power == 1 and phase:
                    yield site, with_factors(site.terms, i, j)[i], phase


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
