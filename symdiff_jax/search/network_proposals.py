"""Proposals from a trained model: whole formulas, and infills of fitted ones."""

import dataclasses
import functools
import random
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.infilling import allowed_tokens, draw_hole
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton
from symdiff_jax.formulas.roles import constants_before
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND
from symdiff_jax.search.remote import RemoteModel
from symdiff_jax.synthetic.constant_classes import NUM_STARTS, leaf_places
from symdiff_jax.synthetic.problems import Draft

_FRESH_TURNS, _FRESH_EVERY = 2, 3
_MOST_TABLES = 12


type _Written = list[tuple[Skeleton, np.ndarray | None]]  # With starts, if the model has any.


@dataclasses.dataclass
class _Table:
    """Points that the network has read, the skeletons that it has written, and its next round."""

    context: bytes
    samples: list[Skeleton] = dataclasses.field(default_factory=list)
    turns: int = 0
    ahead: Future[_Written] | None = None


class NetworkProposer:
    """It orders a round one turn ahead, so that the network works while the search does.

    Every seed is drawn when a round is ordered, so the timing cannot change the result.
    """

    def __init__(
        self, model: RemoteModel, rng: random.Random, guesses: Guesses, banned: Sequence[str]
    ) -> None:
        self.model, self.rng, self.guesses = model, rng, guesses
        self.reads_drafts = model.reads_drafts
        # Whole powers need the `**` token. Real ones are refused after fitting.
        self.banned = [
            token for token in (*banned, *VARIABLES[guesses.num_variables :]) if token != "**"
        ]
        self._tables: dict[int, _Table] = {}
        self._seen: set[Skeleton] = set()
        self._courier = ThreadPoolExecutor(1)

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        table = self._table(x, y)
        written = (table.ahead or self._next_round(table)).result()
        table.samples += [skeleton for skeleton, _ in written]
        table.ahead = self._next_round(table) if table.turns > 1 else None  # Many laws need one.
        return self._pieces(written[:count])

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

    def rewrite(self, x: np.ndarray, y: np.ndarray, parents: Sequence[Piece]) -> list[Piece | None]:
        vocabulary, count = self.model.vocabulary, len(x)
        holes = {
            k: draw_hole(parent.skeleton, vocabulary.length, self.rng)
            for k, parent in enumerate(parents)
            if vocabulary.covers(parent.skeleton)
        }
        patterns = [hole.pattern(parents[k].skeleton) for k, hole in holes.items()]
        allowed = [allowed_tokens(vocabulary, pattern, self.banned) for pattern in patterns]
        children: list[Piece | None] = [None] * len(parents)
        context = self._table(x, y).context
        filled = self._pieces(self._order(lambda: context, allowed).result()) if allowed else []
        for (k, hole), child in zip(holes.items(), filled, strict=True):
            # Most starts keep the constants of the tokens that were held.
            (skeleton, (old, *_), _), kept = parents[k], child.starts[: NUM_STARTS * 3 // 4]
            before, after = (constants_before(skeleton, at, count) for at in (hole.start, hole.end))
            if len(child.skeleton) == len(hole.pattern(skeleton)):
                kept[:, :before] = old[:before]
                kept[:, kept.shape[1] - len(old) + after :] = old[after:]
                children[k] = child
        return children

    def complete(self, x: np.ndarray, y: np.ndarray, formulas: Sequence[Sum]) -> list[Piece]:
        """The network gives half of the starts. The others stay random, in case it is misled."""
        pieces = list(map(self.guesses.piece, formulas))
        # The constants of a model that reads drafts cost more than the fits that they would save.
        if self.reads_drafts or not self.model.knows_constants:
            return pieces
        covers = self.model.vocabulary.covers
        if places := [
            k for k, (s, starts, _) in enumerate(pieces) if len(starts) > 1 and covers(s)
        ]:
            skeletons, seed = [pieces[k].skeleton for k in places], self.rng.getrandbits(31)
            drawn = self._starts(self._table(x, y).context, skeletons, seed)
            for k, starts in zip(places, drawn, strict=True):
                unknown = np.isnan(Piece.of(formulas[k]).starts[0])
                pieces[k].starts[1::2, unknown] = starts[::2, unknown]
        return pieces

    @functools.cached_property
    def _open(self) -> np.ndarray:
        return allowed_tokens(self.model.vocabulary, banned=self.banned)

    def _table(self, x: np.ndarray, y: np.ndarray) -> _Table:
        if (key := hash(y.tobytes())) not in self._tables:
            if len(self._tables) >= _MOST_TABLES:
                del self._tables[next(iter(self._tables))]
            self._tables[key] = _Table(self.model.call("encode", x, y, None))
        return self._tables[key]

    def _next_round(self, table: _Table) -> Future[_Written]:
        """Samples repeat, and cost far more than their constants, so most rounds reuse them."""
        table.turns += 1
        if table.turns > _FRESH_TURNS and table.turns % _FRESH_EVERY:
            return self._order(lambda: table.context, [], self.rng.choices(table.samples, k=ROUND))
        # Later samples run warmer, since the likely formulas have been tried.
        warmth = 1.0 + 0.3 * min(len(self._seen) / 200, 1)
        return self._order(lambda: table.context, [self._open] * ROUND, warmth=warmth)

    def _order(
        self,
        encode: Callable[[], bytes],
        allowed: list[np.ndarray],
        known: Sequence[Skeleton] = (),
        warmth: float = 1.0,
    ) -> Future[_Written]:
        """Constants for the `known` skeletons, or else for one that keeps to each of `allowed`."""
        seeds, seed = self.guesses.rng.integers(2**32, size=(1, ROUND)), self.rng.getrandbits(31)

        def write() -> _Written:
            context, skeletons = encode(), list(known)
            if allowed:
                batch = np.resize(allowed, (ROUND, *allowed[0].shape))
                skeletons = self.model.call("sample", context, seeds, batch, warmth)[: len(allowed)]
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
