"""The search's loop: which round comes next, fitting it on all cores, and when to stop."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

from symdiff_jax.expressions.postfix import is_valid
from symdiff_jax.expressions.terms import Sum
from symdiff_jax.search.archive import Archive
from symdiff_jax.search.breeding import Breeder
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.scoring import Candidate, Entry, Scorer

_PROPOSE, _REWRITE, _EDIT, _GROW = Breeder.propose, Breeder.rewrite, Breeder.edit, Breeder.grow
_OPENING = _PROPOSE, _PROPOSE, _EDIT, _PROPOSE, _REWRITE, _EDIT, _GROW, _EDIT, _PROPOSE
_CYCLE = _REWRITE, _EDIT, _EDIT, _GROW, _EDIT, _PROPOSE
_LONGEST = 28  # Tokens in the holes.
_COMPACT = 45  # An exact formula this simple needs no search for a simpler one.
_EXACT_PATIENCE = 20  # Otherwise it waits this many idle candidates for each further nat.
_WORTHY = 70  # Past this size, a formula is likelier an approximation than the law.
_LATE = 400  # From this many candidates on, a round is made while the last is fitted.
_STALE, _AFRESH = 1000, 600  # Candidates before a fresh start, and in and between such starts.
_PLAIN = 20  # A fresh start keeps the formulas below this size.
_PRECISE = 1e-4  # Many a wrong formula leaves more than this unexplained, and few leave far less.
_WEAK = 0.2  # A formula that leaves more than this unexplained is a trend, not a law.


class Engine:
    """Every random choice is made on one thread, so those that fit cannot change the result."""

    def __init__(self, breeder: Breeder, budget: Budget) -> None:
        self.breeder, self.budget = breeder, budget
        self.scorer, self.task = breeder.scorer, breeder.scorer.task
        self._improved_at = budget.spent
        self._kinds = enumerate(itertools.chain(_OPENING, itertools.cycle(_CYCLE)))
        self._round, self._polished_in = 0, -1
        self._fitted, self._next_start = 0, _STALE
        self._tried: set[object] = set()
        self._polished: Entry | None = None

    def run(self, seeds: Sequence[Candidate]) -> Iterator[None]:
        """Searches until the budget ends or nothing is left to explain. Yields after each round."""
        fresh: list[Candidate] | None = list(filter(self._is_new, seeds))
        empty_rounds = 0
        while fresh is not None and empty_rounds <= 20:
            empty_rounds = 0 if fresh else empty_rounds + 1
            with self._fitting(fresh):
                upcoming = self._next_round() if self.breeder.is_late else None
            yield
            if self._is_stuck:
                yield from self._start_afresh()
                upcoming = None if self.is_solved else upcoming
            if self.budget.is_over:
                return
            fresh = upcoming or self._next_round()

    @property
    def archive(self) -> Archive:
        return self.breeder.archive

    @property
    def is_solved(self) -> bool:
        """Whether the best formula is exact, and too small to be a mere approximation."""
        best = self.archive.best
        return bool(best and best.is_exact and best.complexity.total <= _WORTHY)

    def spawn(self, scorer: Scorer) -> "Engine":
        """A new search, perhaps of another task, with the same proposer and budget."""
        seed = self.breeder.rng.getrandbits(32)
        return Engine(Breeder(scorer, self.breeder.make_proposer, seed), self.budget)

    def adopt(self, formula: Sum) -> None:
        """Fits a formula that was found elsewhere."""
        if best := self.archive.best:
            with self._fitting([best.filling(0, formula).candidate(tight=True)]):
                pass

    @property
    def _is_stuck(self) -> bool:
        """Whether it has long been refining an approximation."""
        best = self.archive.best
        if not best or self._fitted < self._next_start or self.is_solved or self.budget.is_over:
            return False
        return best.complexity.total > _COMPACT and not self.breeder.leader.leaves_noise

    def _start_afresh(self) -> Iterator[None]:
        """Large approximations crowd out the steps to the law, so a brief search goes without."""
        scout = self.spawn(self.scorer)
        scout._tried = self._tried
        scout.archive.add([e for e in self.archive.entries if e.complexity.total < _PLAIN])
        for _ in scout.run([]):
            self._record(scout.archive.leaders())
            yield
            if self.is_solved or scout._fitted >= _AFRESH:
                break
        self._next_start = self._fitted + _AFRESH

    def _next_round(self) -> list[Candidate] | None:
        """None if the search is done."""
        if not (best := self.archive.best):
            return None
        # Large approximations replace each other too fast to polish every one.
        worthy = best.complexity.total <= _WORTHY or best.is_exact or self._round % 8 == 0
        # A chain of small gains must not keep the other rounds waiting.
        rested = (
            self._round != self._polished_in or best.is_exact or self.breeder.leader.leaves_noise
        )
        if best is not self._polished and worthy and rested:
            self._polished, candidates = best, list(self.breeder.polish())
            self._polished_in = self._round
        elif self._is_trend(best):
            candidates = self.breeder.turn_to_least_squares()
        elif self._is_done(best):
            return None
        else:
            self._round, kind = next(self._kinds)
            candidates = list(kind(self.breeder, self.breeder.rng.randrange(len(best.parts))))
        return [child for child in candidates if child.length <= _LONGEST and self._is_new(child)]

    def _is_trend(self, best: Entry) -> bool:
        """Whether the data are too scattered for the kind of noise to matter more than the R2."""
        late = self.breeder.is_late and len(self.breeder.noises) > 1
        return late and best.unexplained > _WEAK and self.breeder.leader.leaves_noise

    def _is_new(self, candidate: Candidate) -> bool:
        (pieces, _, noise, tight), count = candidate, self.task.num_variables
        key = noise.data.knee, noise.outliers, tight, *(piece.identity(count) for piece in pieces)
        if key in self._tried:
            return False
        self._tried.add(key)
        self.breeder.is_late = len(self._tried) >= _LATE
        return all(is_valid(piece.skeleton, count) for piece in pieces)

    @contextlib.contextmanager
    def _fitting(self, candidates: Sequence[Candidate]) -> Iterator[None]:
        """Other threads fit while the block runs. The results join the archive when it ends."""
        best_nats = self.archive.least_nats
        bars = [self.archive.bar(candidate.length) for candidate in candidates]
        results: list[list[Entry]] = [[] for _ in candidates]

        def fit(k: int) -> None:
            results[k] = self.scorer.score(candidates[k], bars[k], best_nats)

        with self.budget.spending(fit, len(candidates)):
            yield
        self._fitted += len(candidates)
        self._record([entry for entries in results for entry in entries])

    def _record(self, entries: list[Entry]) -> None:
        before = self.archive.least_nats
        self.archive.add(entries)
        if self.archive.least_nats < before - 2:
            self._improved_at = self.budget.spent

    def _is_done(self, best: Entry) -> bool:
        idle, size = self.budget.spent - self._improved_at, best.complexity.total
        if best.is_exact:
            return idle >= _EXACT_PATIENCE * (size - _COMPACT)
        # The larger a formula that leaves only noise, the likelier that a simpler one does too.
        # But each nat of precision that it reaches with rows to spare vouches for a nat of it.
        spare = 1 - best.complexity.free_constants / len(best.noise.data.y)
        doubt = min(1 - spare * math.log(_PRECISE / best.unexplained) / size, 1)
        return idle >= 2 * doubt * (size + 10) ** 2 and self.breeder.leader.leaves_noise
