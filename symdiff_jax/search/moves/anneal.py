"""Trees with exact numbers in the user's units, by simulated annealing on another thread.

On a few noisy rows, many forms with free constants fit as well as `(1 - exp(-a*(1 + b)))/(1 + b)`,
and fits seldom lead from them to it. That it needs no constant at all is what sets it apart.
"""

import itertools

from symdiff_jax.search.annealer import Annealer, annealed
from symdiff_jax.search.state import Rounds, State


def anneal(state: State) -> Rounds:
    return annealed(state, itertools.repeat(Annealer(state, "anneal")))
