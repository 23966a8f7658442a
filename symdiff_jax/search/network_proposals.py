"""Proposals from a trained model: whole formulas, and revisions of fitted ones."""

import dataclasses
import functools
import random
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.infilling import allowed_tokens, draw_hole
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND, Proposer
from symdiff_jax.search.remote import RemoteModel
from symdiff_jax.settings import Settings
from symdiff_jax.synthetic.constant_classes import NUM_STARTS, leaf_places
from symdiff_jax.synthetic.problems import Draft

_MOST_TABLES = 12

type _Written = list[tuple[Skeleton, np.ndarray | None]]  # With starts, if the model has any.


@dataclasses.dataclass
class _Table:
    """Points for the network to read, and the round that it is writing for them."""

    context: Callable[[], bytes]
    turns: int = 0
    due: float = 0
    ahead: Future[_Written] | None = None


class NetworkProposer(Proposer):
    """It orders a round one turn ahead, so that the network works while the search does.

    Every seed is drawn when a round is ordered, so the timing cannot change the result.
    """

    def __init__(
        self,
        model: RemoteModel,
        rng: random.Random,
        guesses: Guesses,
        banned: Sequence[str],
        settings: Settings,
    ) -> None:
        super().__init__(rng, guesses)
        self.model, self.reads_drafts, self.settings = model, model.reads_drafts, settings
        # Whole powers need the `**` token. Real ones are refused after fitting.
        self.banned = [
            token for token in (*banned, *VARIABLES[guesses.num_variables :]) if token != "**"
        ]
        self._tables: dict[int, _Table] = {}
        self._seen: set[Skeleton] = set()
        self._courier = ThreadPoolExecutor(1)

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        table = self._table(x, y)
        ordered, table.ahead = table.ahead, None
        if table.turns >= table.due:
            table.due = table.turns * self.settings.network_spacing + 2
            table.ahead = self._order(table.context, [self._open] * count)
        table.turns += 1
        return self._pieces(ordered.result()) if ordered else super().propose(x, y, count)

    def revise(self, x: np.ndarray, y: np.ndarray, draft: Draft) -> Callable[[], list[Piece]]:
        vocabulary = self.model.vocabulary
        if not vocabulary.covers(draft.skeleton):
            return list
        holes = (draw_hole(draft.skeleton, vocabulary.length, self.rng) for _ in range(ROUND // 4))
        patterns = (hole.pattern(draft.skeleton) for hole in holes)
        allowed = [allowed_tokens(vocabulary, pattern, self.banned) for pattern in patterns]
        allowed += [self._open] * (ROUND - len(allowed))
        order = self._order(lambda: self.model.call("encode", x, y, draft), allowed)
        return lambda: self._pieces(order.result())

    @functools.cached_property
    def _open(self) -> np.ndarray:
        return allowed_tokens(self.model.vocabulary, banned=self.banned)

    def _table(self, x: np.ndarray, y: np.ndarray) -> _Table:
        if (key := hash(y.tobytes())) not in self._tables:
            if len(self._tables) >= _MOST_TABLES:
                del self._tables[next(iter(self._tables))]
            self._tables[key] = _Table(
                functools.cache(lambda: self.model.call("encode", x, y, None))
            )
        return self._tables[key]

    def _order(self, encode: Callable[[], bytes], allowed: list[np.ndarray]) -> Future[_Written]:
        """A skeleton that keeps to each of `allowed`."""
        seeds, seed = self.guesses.rng.integers(2**32, size=(1, ROUND)), self.rng.getrandbits(31)

        def write() -> _Written:
            context, batch = encode(), np.resize(allowed, (ROUND, *allowed[0].shape))
            drawn = self.model.call(
                "sample", context, seeds, batch, self.settings.network_temperature
            )
            skeletons = drawn[: len(allowed)]
            if not self.model.knows_constants:
                return [(skeleton, None) for skeleton in skeletons]
            return list(zip(skeletons, self._starts(context, skeletons, seed), strict=True))

        return self._courier.submit(write)

    def _pieces(self, written: _Written) -> list[Piece]:
        pieces, count = [], self.guesses.num_variables
        for skeleton, starts in written:
            if starts is None:
                blanks = np.full(count_constants(skeleton, count), np.nan)
                starts = self.guesses.fill(skeleton, blanks)
            # The likeliest constants lead once. After that a random draw names the candidate.
            pieces.append(Piece(skeleton, starts[::-1] if skeleton in self._seen else starts))
            self._seen.add(skeleton)
        return pieces

    def _starts(self, context: bytes, skeletons: list[Skeleton], seed: int) -> list[np.ndarray]:
        count, batch = self.guesses.num_variables, (skeletons * ROUND)[:ROUND]
        draws = self.model.call("starts", context, batch, count, NUM_STARTS, seed)
        starts = []
        for k, skeleton in enumerate(skeletons):
            columns = [
                leaf % draws.shape[2] * (1 + count) + offset
                for leaf, place in enumerate(leaf_places(skeleton))
                for offset in range(1 + count if skeleton[place] == "M" else 1)
            ]
            starts.append(draws[:, k].reshape(NUM_STARTS, -1)[:, columns])
        return starts
