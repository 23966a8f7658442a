"""Adds a wave at each strong peak of the residuals' periodogram."""

import cmath

from symdiff_jax.formulas.terms import call, constant, monomial
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pursuit import baselines
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.statistics.periodogram import strongest_waves


def waves(state: State) -> Rounds:
    count, banned = state.problem.num_variables, state.problem.limits.banned
    if "sin" in banned and "cos" in banned:
        return
    function, lead = ("cos", 1) if "sin" in banned else ("sin", 1j)
    for insertions in baselines(state):
        children = list[Candidate]()
        for at in insertions:
            for k, t in enumerate(at.x):
                found = strongest_waves(t, at.residuals * at.effect, 2)
                for frequency, total, surprise in zip(*map(list, found), strict=True):
                    if surprise > 0:
                        phase = constant(cmath.phase(total * lead), count)
                        angle = phase, monomial(float(frequency), count, (k, 1.0))
                        amplitude = float(2 * abs(total) / (at.effect @ at.effect))
                        children += at.children(call(amplitude, function, *angle))
        yield children
