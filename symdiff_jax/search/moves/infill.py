"""Good formulas with a part replaced by a part of a draw from the prior."""

import numpy as np

from symdiff_jax.formulas.infilling import draw_hole
from symdiff_jax.formulas.postfix import subtree_start
from symdiff_jax.formulas.roles import constants_before
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.proposals import ROUND, Proposer
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.synthetic.general import SHORT_VOCABULARY


def infill(state: State) -> Rounds:
    while True:
        hole = state.hole()
        donors = Proposer(state.rng, state.guesses).propose(*state.leader.target(hole), ROUND)
        yield [
            state.offspring(parent, hole, _graft(state, Piece.of(parent.parts[hole]), donor))
            for parent, donor in zip(state.parents(ROUND), donors, strict=False)
        ]


def _graft(state: State, parent: Piece, donor: Piece) -> Piece:
    rng, count = state.rng, state.problem.num_variables
    gap = draw_hole(parent.skeleton, SHORT_VOCABULARY.length, rng)
    end = rng.randrange(len(donor.skeleton)) + 1
    start = subtree_start(donor.skeleton, end - 1)
    joint = () if gap.end > gap.start else (rng.choice("+*/"),)
    kept, resumed = (constants_before(parent.skeleton, at, count) for at in gap[:2])
    first, last = (constants_before(donor.skeleton, at, count) for at in (start, end))
    blocks = parent.starts[:, :kept], donor.starts[:, first:last], parent.starts[:, resumed:]
    starts = np.hstack([np.broadcast_to(b, (len(donor.starts), b.shape[1])) for b in blocks])
    before, after = parent.skeleton[: gap.start], parent.skeleton[gap.end :]
    return Piece((*before, *donor.skeleton[start:end], *joint, *after), starts)
