"""Where new formulas come from: a network, or the prior."""

import random
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from symdiff_jax.formulas.infilling import Hole, draw_hole
from symdiff_jax.formulas.postfix import subtree_start
from symdiff_jax.formulas.roles import COEFFICIENT, constants_before, roles
from symdiff_jax.formulas.terms import Sum, to_postfix
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.synthetic.general import SHORT_VOCABULARY, Forms
from symdiff_jax.synthetic.problems import Draft

ROUND = 32  # Candidates in a round. Every call to a network has this shape, so none compiles twice.


class Proposer(Protocol):
    reads_drafts: bool

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        """Up to `count` formulas for these points, which are in natural units."""

    def rewrite(self, x: np.ndarray, y: np.ndarray, parents: Sequence[Piece]) -> list[Piece | None]:
        """Each parent with a part of it written anew."""

    def revise(self, x: np.ndarray, y: np.ndarray, draft: Draft) -> Callable[[], list[Piece]]:
        """Orders rewrites of a fitted formula, by a model that reads its residuals, for later."""

    def complete(self, x: np.ndarray, y: np.ndarray, formulas: Sequence[Sum]) -> list[Piece]:
        """Each formula with starts for the numbers that it leaves as NaN."""


class PriorProposer:
    """Ignores the target, so it shows what the network adds."""

    reads_drafts = False

    def __init__(self, rng: random.Random, guesses: Guesses) -> None:
        self.rng, self.guesses = rng, guesses

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        pieces = []
        for _ in range(count):
            if drawn := Forms().draw(self.rng, x[:, :128], list(range(len(x)))):
                skeleton, constants = to_postfix(drawn[0])
                starts = self.guesses.fill(skeleton, np.full(len(constants), np.nan))
                starts[:4] = np.where(roles(skeleton, len(x)) == COEFFICIENT, starts[:4], constants)
                starts[0] = constants
                pieces.append(Piece(skeleton, starts))
        return pieces

    def rewrite(self, x: np.ndarray, y: np.ndarray, parents: Sequence[Piece]) -> list[Piece | None]:
        children: list[Piece | None] = []
        for parent in parents:
            hole = draw_hole(parent.skeleton, SHORT_VOCABULARY.length, self.rng)
            children.append(
                next((self._graft(parent, hole, donor) for donor in self.propose(x, y, 1)), None)
            )
        return children

    def complete(self, x: np.ndarray, y: np.ndarray, formulas: Sequence[Sum]) -> list[Piece]:
        return list(map(self.guesses.piece, formulas))

    def revise(self, x: np.ndarray, y: np.ndarray, draft: Draft) -> Callable[[], list[Piece]]:
        return list

    def _graft(self, parent: Piece, hole: Hole, donor: Piece) -> Piece:
        end = self.rng.randrange(len(donor.skeleton)) + 1
        start = subtree_start(donor.skeleton, end - 1)
        count = self.guesses.num_variables
        joint = () if hole.end > hole.start else (self.rng.choice("+*/"),)
        kept, resumed = (constants_before(parent.skeleton, at, count) for at in hole[:2])
        first, last = (constants_before(donor.skeleton, at, count) for at in (start, end))
        blocks = parent.starts[:, :kept], donor.starts[:, first:last], parent.starts[:, resumed:]
        starts = np.hstack([np.broadcast_to(b, (len(donor.starts), b.shape[1])) for b in blocks])
        before, after = parent.skeleton[: hole.start], parent.skeleton[hole.end :]
        return Piece((*before, *donor.skeleton[start:end], *joint, *after), starts)
