"""Good formulas with a part masked and written anew."""

from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.proposals import ROUND
from symdiff_jax.search.state import Rounds, State


def infill(state: State) -> Rounds:
    while not state.proposer.reads_drafts:  # If it does, `revise` fills holes with more in view.
        hole, parents = state.hole(), state.parents(ROUND)
        held = [Piece.of(parent.parts[hole]) for parent in parents]
        filled = zip(parents, state.proposer.rewrite(*state.leader.target(hole), held), strict=True)
        yield [state.offspring(parent, hole, piece) for parent, piece in filled if piece]
