"""Proposals from a trained model: whole formulas, and infills of fitted ones."""

import functools
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from symdiff_jax.compiled import CACHE_DIR
from symdiff_jax.data.bivariate import X_RANGE
from symdiff_jax.data.constant_classes import MAX_LEAVES, draw_constants, leaf_places, padded_places
from symdiff_jax.data.problems import Problems
from symdiff_jax.expressions.infilling import draw_hole
from symdiff_jax.expressions.postfix import VARIABLES, Skeleton
from symdiff_jax.expressions.roles import constants_before
from symdiff_jax.expressions.terms import Sum
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.sampling import Sampler, allowed_tokens
from symdiff_jax.generative.storage import load_model
from symdiff_jax.networks.network import Context
from symdiff_jax.search.pieces import NUM_STARTS, Guesses, Piece
from symdiff_jax.search.proposals import ROUND


def ready_model(path: Path) -> Model:
    """Loads and compiles a model, once for each process unless its file changes."""
    return _ready_model(path.resolve(), max(p.stat().st_mtime for p in (path, *path.glob("*"))))


@functools.lru_cache(maxsize=4)
def _ready_model(path: Path, modified: float) -> Model:
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(CACHE_DIR / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    model, rng = load_model(path), np.random.default_rng(0)
    NetworkProposer(model, random.Random(0), Guesses(rng, 1), ()).propose(
        rng.random((1, 8)), rng.random(8), 1
    )
    return model


class NetworkProposer:
    def __init__(
        self, model: Model, rng: random.Random, guesses: Guesses, banned: Sequence[str]
    ) -> None:
        self.model, self.rng, self.guesses = model, rng, guesses
        # Whole powers need the `**` token. Real ones are refused after fitting.
        self.banned = [
            token for token in (*banned, *VARIABLES[guesses.num_variables :]) if token != "**"
        ]
        self._target: np.ndarray | None = None
        self._seen: set[Skeleton] = set()

    def propose(self, x: np.ndarray, y: np.ndarray, count: int) -> list[Piece]:
        context = self._encode(x, y)
        allowed = allowed_tokens(self.model.vocabulary, banned=self.banned)
        # Later samples run warmer, since the likely formulas have been tried.
        warmth = 1.0 + 0.3 * min(len(self._seen) / 200, 1)
        return self._pieces(context, [allowed] * count, warmth)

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
        for (k, hole), child in zip(
            holes.items(), self._pieces(self._encode(x, y), allowed, 1.0), strict=True
        ):
            # Most starts keep the constants of the tokens that were held.
            (skeleton, (old, *_)), kept = parents[k], child.starts[: NUM_STARTS * 3 // 4]
            before, after = (constants_before(skeleton, at, count) for at in (hole.start, hole.end))
            if len(child.skeleton) == len(hole.pattern(skeleton)):
                kept[:, :before] = old[:before]
                kept[:, kept.shape[1] - len(old) + after :] = old[after:]
                children[k] = child
        return children

    def complete(self, x: np.ndarray, y: np.ndarray, formulas: Sequence[Sum]) -> list[Piece]:
        """The network gives half of the starts. The others stay random, in case it is misled."""
        pieces = list(map(self.guesses.piece, formulas))
        covers = self.model.vocabulary.covers
        if places := [k for k, (s, starts) in enumerate(pieces) if len(starts) > 1 and covers(s)]:
            skeletons = ([pieces[k].skeleton for k in places] * ROUND)[:ROUND]
            for k, starts in zip(places, self._starts(self._encode(x, y), skeletons), strict=False):
                unknown = np.isnan(Piece.of(formulas[k]).starts[0])
                pieces[k].starts[1::2, unknown] = starts[::2, unknown]
        return pieces

    def _encode(self, x: np.ndarray, y: np.ndarray) -> Context:
        if y is not self._target:
            self._target = y
            if self.model.config.distribution == "bivariate":  # It knows two columns, on [-3, 3].
                x = x[:2] * (X_RANGE / np.abs(x[:2]).max(axis=1, keepdims=True).clip(1e-300))
            self._context = Sampler(self.model).encode(Problems.single(x, y))
        return self._context

    def _pieces(self, context: Context, allowed: list[np.ndarray], warmth: float) -> list[Piece]:
        pieces: list[Piece] = []
        for first in range(0, len(allowed), ROUND):
            batch = np.resize(allowed[first : first + ROUND], (ROUND, *allowed[0].shape))
            seeds = self.guesses.rng.integers(2**32, size=(1, ROUND))
            (skeletons,) = Sampler(self.model, temperature=warmth).sample(context, seeds, batch)
            for skeleton, starts in zip(skeletons, self._starts(context, skeletons), strict=True):
                # The likeliest constants lead once. After that a random draw names the candidate.
                pieces.append(Piece(skeleton, starts[::-1] if skeleton in self._seen else starts))
                self._seen.add(skeleton)
        return pieces[: len(allowed)]

    def _starts(self, context: Context, skeletons: list[Skeleton]) -> list[np.ndarray]:
        count = self.guesses.num_variables
        if not self.model.predicts_constants:
            sizes = [constants_before(skeleton, len(skeleton), count) for skeleton in skeletons]
            return [
                self.guesses.fill(s, np.full(n, np.nan))
                for s, n in zip(skeletons, sizes, strict=True)
            ]
        tokens = np.array(
            [self.model.vocabulary.encode(skeleton) for skeleton in skeletons], np.int32
        )
        coefficients, exponents = jax.device_get(
            self.model.constants(context, tokens, padded_places(skeletons))
        )
        draws = draw_constants(self.guesses.rng, coefficients, exponents[:, :, :count], NUM_STARTS)
        starts = []
        for k, skeleton in enumerate(skeletons):
            columns = [
                leaf % MAX_LEAVES * (1 + count) + offset
                for leaf, place in enumerate(leaf_places(skeleton))
                for offset in range(1 + count if skeleton[place] == "M" else 1)
            ]
            starts.append(draws[:, k].reshape(NUM_STARTS, -1)[:, columns])
        return starts


if __name__ == "__main__":
    ready_model(Path(sys.argv[1]))
