"""Proposals from a trained model: whole formulas, and revisions of fitted ones."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.infilling import allowed_tokens, draw_hole
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import Proposer
from symdiff_jax.search.remote import RemoteModel
from symdiff_jax.synthetic.problems import Draft

BATCH = 16  # Skeletons in every call to a network, so that none compiles twice.


class NetworkProposer(Proposer):
    """It orders a round one turn ahead, so that the network works while the search does.

    Every seed is drawn when a round is ordered, so the timing cannot change the result.
    """

    def __init__(
        self, model: RemoteModel, rng: random.Random, guesses: Guesses, banned: Sequence[str]
    ) -> None:
        super().__init__(rng, guesses)
        self.model, self.reads_drafts = model, model.reads_drafts
        # Whole powers need the `**` token. Real ones are refused after fitting.
        self.banned = [
            token for token in (*banned, *VARIABLES[guesses.num_variables :]) if token != "**"
        ]
        self._orders: dict[int, Callable[[], list[Piece]] | None] = {}
        self._courier = ThreadPoolExecutor(1)

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        """A second answer to the same points adds little, so the prior writes the other rounds."""
        if (key := hash(y.tobytes())) not in self._orders:
            self._orders[key] = self._order(x, y)
        elif collect := self._orders[key]:
            self._orders[key] = None
            return collect()
        return super().propose(x, y, count)

    def revise(
        self, x: np.ndarray, y: np.ndarray, draft: Draft, in_part: bool
    ) -> Callable[[], list[Piece]]:
        vocabulary, skeleton = self.model.vocabulary, draft.skeleton
        if not vocabulary.covers(skeleton):
            return list
        kept = draw_hole(skeleton, vocabulary.length, self.rng).pattern(skeleton) if in_part else ()
        return self._order(x, y, draft, kept)

    def _order(
        self, x: np.ndarray, y: np.ndarray, draft: Draft | None = None, pattern: Skeleton = ()
    ) -> Callable[[], list[Piece]]:
        """What it returns waits for the likeliest formulas, in that order."""
        allowed = allowed_tokens(self.model.vocabulary, pattern, self.banned)
        arguments = x, y, draft, allowed, BATCH, self.rng.getrandbits(31)
        order = self._courier.submit(self.model.call, "write", *arguments)
        return lambda: [self._piece(*written) for written in order.result()]

    def _piece(self, skeleton: Skeleton, starts: np.ndarray | None) -> Piece:
        if starts is None:
            blanks = np.full(count_constants(skeleton, self.guesses.num_variables), np.nan)
            starts = self.guesses.fill(skeleton, blanks)
        return Piece(skeleton, starts)
