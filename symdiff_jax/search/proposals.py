"""New formulas from the prior. `network_proposals` adds a network's."""

import random
from collections.abc import Callable

import numpy as np

from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.formulas.terms import to_postfix
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.synthetic.general import Forms
from symdiff_jax.synthetic.problems import Draft

ROUND = 32  # Candidates in a round.


class Proposer:
    """Ignores the target, so it shows what the network adds."""

    reads_drafts = False

    def __init__(self, rng: random.Random, guesses: Guesses) -> None:
        self.rng, self.guesses = rng, guesses

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        """Up to `count` formulas for these points, which are in natural units."""
        pieces = []
        for _ in range(count):
            if drawn := Forms().draw(self.rng, x[:, :128], list(range(len(x)))):
                skeleton, constants = to_postfix(drawn[0])
                starts = self.guesses.fill(skeleton, np.full(len(constants), np.nan))
                starts[:4] = np.where(roles(skeleton, len(x)) == COEFFICIENT, starts[:4], constants)
                starts[0] = constants
                pieces.append(Piece(skeleton, starts))
        return pieces

    def revise(
        self, x: np.ndarray, y: np.ndarray, draft: Draft, in_part: bool
    ) -> Callable[[], list[Piece]]:
        """Orders rewrites of a fitted formula, by a model that reads its residuals, for later."""
        return list
