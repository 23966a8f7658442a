"""The search: rounds of proposals, infills and edits, each fitted on all cores."""

import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from symdiff_jax.expressions.postfix import is_valid
from symdiff_jax.search.archive import Archive
from symdiff_jax.search.edits import Editor, reductions
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND, Proposer
from symdiff_jax.search.residuals import gross_errors, look_like_noise, residuals_of
from symdiff_jax.search.scoring import Candidate, Entry, Scorer
from symdiff_jax.search.targets import hole_target
from symdiff_jax.search.task import Noise

# The kinds of round: propose, rewrite a part, and edit.
_OPENING, _CYCLE = "ppepreep", "reeep"
_LONGEST = 28  # Tokens in the holes.
_COMPACT = 45  # An exact formula this simple needs no search for a simpler one.
# Idle candidates to wait for each nat of the best formula, if it is exact and if it leaves noise.
_EXACT_PATIENCE, _NOISY_PATIENCE = 20, 120


class Engine:
    """Every random choice is made on one thread, so the threads that fit cannot change the result.

    Attributes:
        deadline: The `time.monotonic()` at which to stop.
        fitted: How many candidates have been fitted.
    """

    def __init__(self, scorer: Scorer, seed: int, deadline: float = np.inf) -> None:
        self.scorer, self.task, self.deadline = scorer, scorer.task, deadline
        self.rng = random.Random(seed)
        self.guesses = Guesses(np.random.default_rng(seed), self.task.num_variables)
        self.editor = Editor(self.rng, self.task.signed.tolist(), scorer.limits.banned)
        self.archive, self.noises = Archive(), self.task.noises()
        self.fitted = self._improved_at = 0
        self._tried: set[object] = set()
        self._polished: Entry | None = None
        self._structured: Entry | None = None

    def run(
        self,
        seeds: Sequence[Candidate],
        make_proposer: Callable[[random.Random, Guesses], Proposer],
        max_candidates: float,
        threads: int,
    ) -> Iterator[None]:
        """Searches until a budget ends or nothing is left to explain, and yields after each round.

        The proposer is made only if the seeds leave something to explain.
        """
        with ThreadPoolExecutor(threads) as pool:
            empty_rounds = 0
            for candidates in self._rounds(seeds, make_proposer):
                fresh = [
                    candidate
                    for candidate in candidates
                    if self._is_new(candidate, candidates is seeds)
                ]
                empty_rounds = 0 if fresh else empty_rounds + 1
                self._fit(
                    fresh[: int(min(max_candidates - self.fitted, len(fresh)))], pool, threads
                )
                yield
                if (
                    self.fitted >= max_candidates
                    or time.monotonic() > self.deadline
                    or empty_rounds > 20
                ):
                    return

    def _rounds(
        self,
        seeds: Sequence[Candidate],
        make_proposer: Callable[[random.Random, Guesses], Proposer],
    ) -> Iterator[Sequence[Candidate]]:
        yield seeds
        proposer, rng = None, self.guesses.rng
        for number, kind in enumerate(itertools.chain(_OPENING, itertools.cycle(_CYCLE))):
            while (best := self.archive.best) and best is not self._polished:
                if best.complexity.total > 70 and number % 8 and not best.is_exact:
                    break  # Large approximations replace each other too fast to be worth it.
                self._polished = best
                yield list(self._variants(best))
            if not best or self._is_done(best):
                return
            proposer = proposer or make_proposer(self.rng, self.guesses)
            hole = self.rng.randrange(len(best.parts))
            if kind == "e":
                yield [self._edited(parent) for parent in self.archive.draw(rng, ROUND)]
            elif kind == "p":
                pieces = proposer.propose(*hole_target(self.scorer, best, hole), ROUND)
                yield [self._child(best, hole, piece) for piece in pieces]
            else:
                parents = self.archive.draw(rng, ROUND)
                held = [Piece.of(parent.parts[hole]) for parent in parents]
                filled = proposer.rewrite(*hole_target(self.scorer, best, hole), held)
                yield [
                    self._child(p, hole, piece)
                    for p, piece in zip(parents, filled, strict=True)
                    if piece
                ]

    def _edited(self, parent: Entry) -> Candidate:
        hole = self.rng.randrange(len(parent.parts))
        donor = self.rng.choice(self.archive.entries).parts[hole]
        return self._child(
            parent, hole, self.guesses.piece(self.editor.edit(parent.parts[hole], donor))
        )

    def _child(
        self, parent: Entry, hole: int, piece: Piece, noise: Noise | None = None
    ) -> Candidate:
        pieces = [piece if k == hole else Piece.of(part) for k, part in enumerate(parent.parts)]
        if noise is None:
            usual = self.rng.random() < 0.85
            noise = (self.archive.best or parent).noise if usual else self.rng.choice(self.noises)
        return Candidate(tuple(pieces), parent.own[None], noise)

    def _variants(self, best: Entry) -> Iterator[Candidate]:
        """The best formula under each noise model, and everything one step simpler."""
        data = self.task.data._replace(knee=best.noise.data.knee)
        outliers = gross_errors(data.x, residuals_of(data, self.scorer.predict(best, data.x)))
        for noise in self.noises + (self.task.noises(outliers) if outliers else []):
            yield self._child(best, 0, Piece.of(best.parts[0]), noise)
        for hole, part in enumerate(best.parts):
            for reduced in reductions(part):
                yield self._child(best, hole, Piece.of(reduced), best.noise)

    def _is_new(self, candidate: Candidate, any_length: bool) -> bool:
        (pieces, _, noise), count = candidate, self.task.num_variables
        key = noise.data.knee, noise.outliers, *(piece.identity(count) for piece in pieces)
        if key in self._tried or not (any_length or candidate.length <= _LONGEST):
            return False
        self._tried.add(key)
        return all(is_valid(piece.skeleton, count) for piece in pieces)

    def _fit(self, candidates: Sequence[Candidate], pool: ThreadPoolExecutor, threads: int) -> None:
        archive, queue = self.archive, iter(range(len(candidates)))
        best_nats = archive.best.nats if archive.best else np.inf
        bars = [archive.bar(candidate.length) for candidate in candidates]
        results: list[list[Entry]] = [[] for _ in candidates]

        def work() -> None:
            with np.errstate(all="ignore"):
                for k in queue:
                    if time.monotonic() < self.deadline or not archive.best:
                        results[k] = self.scorer.score(candidates[k], bars[k], best_nats)

        helpers = [pool.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            helper.result()
        archive.add([entry for entries in results for entry in entries])
        self.fitted += len(candidates)
        if archive.best and archive.best.nats < best_nats - 2:
            self._improved_at = self.fitted

    def _is_done(self, best: Entry) -> bool:
        idle, size, data = self.fitted - self._improved_at, best.complexity.total, best.noise.data
        if best.is_exact:
            return idle >= _EXACT_PATIENCE * (size - _COMPACT)
        if idle < _NOISY_PATIENCE * (size + 10) or best is self._structured:
            return False
        self._structured = best
        return look_like_noise(data.x, residuals_of(data, self.scorer.predict(best, data.x)))
