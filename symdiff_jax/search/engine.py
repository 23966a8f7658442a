"""The search: rounds of proposals, infills and edits, each fitted on all cores."""

import contextlib
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symdiff_jax.expressions.postfix import is_valid
from symdiff_jax.expressions.terms import Sum
from symdiff_jax.search.archive import Archive
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.edits import Editor
from symdiff_jax.search.growth import Grower
from symdiff_jax.search.leader import Leader
from symdiff_jax.search.outliers import find_outliers
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND, PriorProposer, Proposer
from symdiff_jax.search.scoring import Candidate, Entry, Scorer
from symdiff_jax.search.task import Noise
from symdiff_jax.search.variants import variants, with_whole_exponents

# The kinds of round: propose, rewrite a part, edit, and grow a term.
_OPENING, _CYCLE = "ppepregep", "reegep"
_GROWN_PARENTS = 6
_LONGEST = 28  # Tokens in the holes.
_COMPACT = 45  # An exact formula this simple needs no search for a simpler one.
_EXACT_PATIENCE = 20  # Otherwise it waits this many idle candidates for each further nat.
_WORTHY = 70  # Past this size, a formula is likelier an approximation than the law.
_LATE = 400  # From this many candidates on, a round is made while the last is fitted.
_PRECISE = 1e-4  # Many a wrong formula leaves more than this unexplained, and few leave far less.
_WEAK = 0.2  # A formula that leaves more than this unexplained is a trend, not a law.


class Engine:
    """Every random choice is made on one thread, so the threads that fit cannot change the result.

    Args:
        make_proposer: Called only if the seeds leave something to explain.
    """

    def __init__(
        self,
        scorer: Scorer,
        make_proposer: Callable[[random.Random, Guesses], Proposer],
        seed: int,
        budget: Budget,
    ) -> None:
        self.scorer, self.task, self.budget = scorer, scorer.task, budget
        self.rng, self._make_proposer = random.Random(seed), make_proposer
        self.guesses = Guesses(np.random.default_rng(seed), self.task.num_variables)
        self.editor = Editor(self.rng, self.task.signed.tolist(), scorer.limits.banned)
        self.grower = Grower(scorer, self.rng)
        self.archive, self.noises = Archive(), self.task.noises()
        self._improved_at = budget.spent
        self._kinds = enumerate(itertools.chain(_OPENING, itertools.cycle(_CYCLE)))
        self._round, self._polished_in = 0, -1
        self._tried: set[object] = set()
        self._polished: Entry | None = None
        self._last_leader: Leader | None = None

    def run(self, seeds: Sequence[Candidate]) -> Iterator[None]:
        """Searches until the budget ends or nothing is left to explain. Yields after each round."""
        fresh: list[Candidate] | None = list(filter(self._is_new, seeds))
        empty_rounds = 0
        while fresh is not None and empty_rounds <= 20:
            empty_rounds = 0 if fresh else empty_rounds + 1
            with self._fitting(fresh):
                upcoming = self._next_round() if self._is_late else None
            yield
            if self.budget.is_over:
                return
            fresh = upcoming or self._next_round()

    @property
    def is_solved(self) -> bool:
        """Whether the best formula is exact, and too small to be a mere approximation."""
        best = self.archive.best
        return bool(best and best.is_exact and best.complexity.total <= _WORTHY)

    def spawn(self, scorer: Scorer) -> "Engine":
        """A fresh search of another task, with the same proposer and budget."""
        return Engine(scorer, self._make_proposer, self.rng.getrandbits(32), self.budget)

    def adopt(self, formula: Sum) -> None:
        """Fits a formula that was found elsewhere."""
        if best := self.archive.best:
            with self._fitting([self._refit(best, 0, formula, tight=True)]):
                pass

    @property
    def _is_late(self) -> bool:
        return len(self._tried) >= _LATE

    @property
    def _leader(self) -> Leader:
        assert self.archive.best
        if not self._last_leader or self._last_leader.entry is not self.archive.best:
            self._last_leader = Leader(self.scorer, self.archive.best)
        return self._last_leader

    @property
    def _proposer(self) -> Proposer:
        """A plain power law that leaves only noise is confirmed sooner than a network loads."""
        best = self._leader.entry
        is_plain = best.complexity.free_constants == 1 and not best.is_scattered
        if is_plain and self._leader.leaves_noise:
            return PriorProposer(self.rng, self.guesses)
        return self._chosen_proposer

    @functools.cached_property
    def _chosen_proposer(self) -> Proposer:
        return self._make_proposer(self.rng, self.guesses)

    def _next_round(self) -> list[Candidate] | None:
        """None if the search is done."""
        if not (best := self.archive.best):
            return None
        # Large approximations replace each other too fast to polish every one.
        worthy = best.complexity.total <= _WORTHY or best.is_exact or self._round % 8 == 0
        # A chain of small gains must not keep the other rounds waiting.
        rested = self._round != self._polished_in or best.is_exact or self._leader.leaves_noise
        if best is not self._polished and worthy and rested:
            self._polished, candidates = best, list(self._variants(best))
            self._polished_in = self._round
        elif self._is_trend(best):
            candidates = self._turn_to_least_squares()
        elif self._is_done(best):
            return None
        else:
            self._round, kind = next(self._kinds)
            candidates = list(self._offspring(kind, best))
        return [child for child in candidates if child.length <= _LONGEST and self._is_new(child)]

    def _offspring(self, kind: str, best: Entry) -> Iterator[Candidate]:
        hole, rng = self.rng.randrange(len(best.parts)), self.guesses.rng
        if kind == "e":
            parents, donors = self.archive.draw(rng, ROUND), self.archive.entries
            edited = [
                self.editor.edit(p.parts[hole], self.rng.choice(donors).parts[hole])
                for p in parents
            ]
            pieces = self._proposer.complete(*self._leader.target(hole), edited)
            yield from map(self._child, parents, itertools.repeat(hole), pieces)
        elif kind == "g":
            for parent in (best, *self.archive.draw(rng, _GROWN_PARENTS)):
                yield from self._grown(parent, hole)
        elif kind == "p":
            pieces = self._proposer.propose(*self._leader.target(hole), ROUND)
            yield from (self._child(best, hole, piece) for piece in pieces)
        else:
            parents = self.archive.draw(rng, ROUND)
            held = [Piece.of(parent.parts[hole]) for parent in parents]
            filled = self._proposer.rewrite(*self._leader.target(hole), held)
            pairs = zip(parents, filled, strict=True)
            yield from (self._child(parent, hole, piece) for parent, piece in pairs if piece)

    def _grown(self, parent: Entry, hole: int) -> Iterator[Candidate]:
        formulas: list[Sum] = []
        with contextlib.suppress(ArithmeticError):
            formulas = self.grower.grow(parent, hole, 3)
        yield from (self._refit(parent, hole, formula, tight=False) for formula in formulas[:1])
        yield from (self._refit(parent, hole, formula, tight=True) for formula in formulas)

    def _child(
        self, parent: Entry, hole: int, piece: Piece, noise: Noise | None = None
    ) -> Candidate:
        pieces = [piece if k == hole else Piece.of(part) for k, part in enumerate(parent.parts)]
        if noise:
            return Candidate(tuple(pieces), parent.own[None], noise)
        best = self.archive.best or parent
        noise = best.noise if self.rng.random() < 0.85 else self.rng.choice(self.noises)
        tight = self._is_late and best.is_scattered and self.rng.random() < 0.7
        return Candidate(tuple(pieces), parent.own[None], noise, tight)

    def _refit(self, parent: Entry, hole: int, formula: Sum, tight: bool) -> Candidate:
        """A child that starts from its own numbers, under its parent's noise model."""
        return self._child(parent, hole, Piece.of(formula), parent.noise)._replace(tight=tight)

    def _variants(self, best: Entry) -> Iterator[Candidate]:
        """The best formula under each noise model, and everything one step simpler."""
        yield from (self._child(best, 0, Piece.of(best.parts[0]), noise) for noise in self.noises)
        yield from self._without_outliers(best)
        tight = best.is_scattered or self._leader.leaves_noise
        for hole, part in enumerate(best.parts):
            yield self._refit(best, hole, with_whole_exponents(part), tight=True)
            for variant in variants(part):
                yield self._refit(best, hole, variant, tight)
                if self._leader.rests_on_one_row:
                    yield from self._without_outliers(best.filling(hole, variant))

    def _without_outliers(self, entry: Entry) -> Iterator[Candidate]:
        if outliers := find_outliers(self.scorer, entry):
            for noise in self.task.noises(outliers)[: len(self.noises)]:
                yield self._child(entry, 0, Piece.of(entry.parts[0]), noise)

    def _is_trend(self, best: Entry) -> bool:
        """Whether the data are too scattered for the kind of noise to matter more than the R2."""
        late = self._is_late and len(self.noises) > 1
        return late and best.unexplained > _WEAK and self._leader.leaves_noise

    def _turn_to_least_squares(self) -> list[Candidate]:
        """Starts over from the leaders, since a fit to logarithms would predict too low a mean."""
        leaders, self.noises = self.archive.leaders(), self.noises[:1]
        self.archive = self.archive.additive_only()
        best, *others = (
            self._child(entry, 0, Piece.of(entry.parts[0]), self.noises[0])._replace(tight=True)
            for entry in leaders
        )
        self.archive.add(self.scorer.score(best, np.inf, np.inf))  # So that it is never empty.
        return others

    def _is_new(self, candidate: Candidate) -> bool:
        (pieces, _, noise, tight), count = candidate, self.task.num_variables
        key = noise.data.knee, noise.outliers, tight, *(piece.identity(count) for piece in pieces)
        if key in self._tried:
            return False
        self._tried.add(key)
        return all(is_valid(piece.skeleton, count) for piece in pieces)

    @contextlib.contextmanager
    def _fitting(self, candidates: Sequence[Candidate]) -> Iterator[None]:
        """Other threads fit while the block runs. The results join the archive when it ends."""
        best_nats = self.archive.best.nats if self.archive.best else np.inf
        bars = [self.archive.bar(candidate.length) for candidate in candidates]
        results: list[list[Entry]] = [[] for _ in candidates]

        def fit(k: int) -> None:
            results[k] = self.scorer.score(candidates[k], bars[k], best_nats)

        with self.budget.spending(fit, len(candidates)):
            yield
        self.archive.add([entry for entries in results for entry in entries])
        if self.archive.best and self.archive.best.nats < best_nats - 2:
            self._improved_at = self.budget.spent

    def _is_done(self, best: Entry) -> bool:
        idle, size = self.budget.spent - self._improved_at, best.complexity.total
        if best.is_exact:
            return idle >= _EXACT_PATIENCE * (size - _COMPACT)
        # The larger a formula that leaves only noise, the likelier that a simpler one does too.
        # But each nat of precision that it reaches with rows to spare vouches for a nat of it.
        spare = 1 - best.complexity.free_constants / len(best.noise.data.y)
        doubt = min(1 - spare * math.log(_PRECISE / best.unexplained) / size, 1)
        return idle >= 2 * doubt * (size + 10) ** 2 and self._leader.leaves_noise
