"""Whole new formulas, from the network or the prior."""

from symdiff_jax.search.proposals import ROUND
from symdiff_jax.search.state import Rounds, State


def sample(state: State) -> Rounds:
    while True:
        hole, best = state.hole(), state.leader
        pieces = state.proposer.propose(*best.target(hole), ROUND)
        yield [state.offspring(best, hole, piece)._replace(parent=None) for piece in pieces]
