"""What moves read and write: the archive, what has been tried, the budget and the random stream."""

import functools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from symdiff_jax.fitting.batch import Batch
from symdiff_jax.formulas.postfix import MODEL_VARIABLES, is_valid
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.archive import Archive
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.named import fit_laws
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND, Proposer
from symdiff_jax.search.scoring import Scorer
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.prior import shared_prior

type Rounds = Iterator[Iterable[Candidate]]
# A move yields a round of candidates at each of its turns, and ends when it has no more to offer.
type Move = Callable[[State], Rounds]
type MakeProposer = Callable[[random.Random, Guesses], Proposer | None]


class State:
    """Every random choice is made on one thread, so those that fit cannot change the result.

    Attributes:
        prior: The one that edits draw from.
        tried: The identities of the candidates so far.
        fitted: Their number, without those of sub-searches.
        improved_at: What the budget had spent when the leader last gained.
        horizon: What it will have spent when this search, if it is within another, hands back.
    """

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        moves: Mapping[str, Move],
        budget: Budget,
        make_proposer: MakeProposer,
        seed: int,
    ) -> None:
        self.problem, self.settings, self.moves = problem, settings, moves
        self.budget, self.make_proposer, self.seed = budget, make_proposer, seed
        self.rng, self.prior = (
            random.Random(seed),
            shared_prior(problem.limits.banned, settings.temperature),
        )
        self.guesses = Guesses(np.random.default_rng(seed), problem.num_variables, self.prior)
        self.scorer, self.archive = Scorer(problem), Archive(settings)
        self.tried, self.fitted, self.improved_at = set[object](), 0, budget.spent
        self.horizon = math.inf
        self._loaded: Proposer | None = None
        self._pending: Callable[[], None] | None = None

    def spawn(self, problem: Problem) -> State:
        """For a sub-search, which shares the budget."""
        seed = self.rng.getrandbits(32)
        return State(problem, self.settings, self.moves, self.budget, self.make_proposer, seed)

    @property
    def leader(self) -> Entry:
        assert self.archive.best
        return self.archive.best

    @property
    def champions(self) -> list[Entry]:
        """The leader and, if it is near, the best formula under even noise.

        Noise that grows with the target may only excuse the leader's misfit on the largest rows.
        """
        bar, even = self.leader.nats + self.settings.even_nats, self.problem.noises[0]
        near = [e for e in self.archive.entries if e.likelihood.noise == even and e.nats < bar]
        return [self.leader, min(near, key=lambda entry: entry.nats, default=self.leader)]

    @property
    def is_solved(self) -> bool:
        """Whether the leader is exact, and too small to be a mere approximation."""
        best = self.archive.best
        return bool(best and best.is_exact and best.size <= self.settings.lawful_size)

    @property
    def is_late(self) -> bool:
        return self.budget.spent >= self.settings.overlap_after and self.fitted >= ROUND

    @property
    def proposer(self) -> Proposer:
        """One curve or a plain power law that leaves only noise gains little from a network."""
        best, is_curve = self.leader, self.problem.num_variables == 1
        is_power_law = len(best.predictor.places) == 1 and not best.is_scattered
        is_plain = (is_curve or is_power_law) and best.leaves_noise
        is_wide = self.problem.num_variables > MODEL_VARIABLES
        network = None if is_plain or is_wide else self._network()
        return network or Proposer(self.rng, self.guesses)

    @property
    def wants_laws(self) -> bool:
        """In several columns they are many, and only noise leaves the search in need of them."""
        is_noisy = self.leader.unexplained > 1e-8 and (
            self.problem.grouped or self.leader.leaves_noise
        )
        return bool(self.problem.num_variables == 1 or "named" in vars(self) or is_noisy)

    @functools.cached_property
    def named(self) -> list[Entry]:
        """The fitted named laws, without the gross errors that the leader has shown by now."""
        outliers = self.leader.likelihood.outliers
        likelihoods = [self.problem.likelihood(noise, outliers) for noise in self.problem.noises]
        return fit_laws(self.problem, likelihoods, self.budget)

    def parents(self, count: int) -> list[Entry]:
        return self.archive.draw(self.guesses.rng, count)

    def pause(self, until: float) -> Rounds:
        """Empty turns, while a job runs on another thread. Candidates measure it, not the clock."""
        while self.budget.spent < until:
            yield []

    def hole(self) -> int:
        """One for a round to work on. An open search has only one."""
        return self.rng.randrange(len(self.problem.template.holes))

    def offspring(self, parent: Entry, hole: int, piece: Piece) -> Candidate:
        """A random change, mostly under the leader's likelihood and with every exponent free."""
        best, settings, rng = self.leader, self.settings, self.rng
        likelihood = best.likelihood
        if rng.random() < settings.other_noise:
            likelihood = self.problem.likelihood(
                rng.choice(self.problem.noises), likelihood.outliers
            )
        holds = self.is_late and best.is_scattered and rng.random() < settings.held_share
        return parent.child(hole, piece, holds)._replace(likelihood=likelihood)

    def is_new(self, candidate: Candidate) -> bool:
        """Whether it is valid and has not been tried. From now on it has."""
        (pieces, _, likelihood, holds, *_), count = candidate, self.problem.num_variables
        key = likelihood, holds, *(piece.identity(count) for piece in pieces)
        if key in self.tried:
            return False
        self.tried.add(key)
        return all(is_valid(piece.skeleton, count) for piece in pieces)

    def submit(self, candidates: list[Candidate]) -> None:
        """Other threads start fitting these. They join the archive at the next `settle`."""
        self.settle()
        budget, archive = self.budget, self.archive
        del candidates[math.ceil(min(budget.candidates - budget.spent, len(candidates))) :]
        if not candidates:
            return
        jobs = [self.scorer.job(c, archive.bar(c.length), archive.least_nats) for c in candidates]
        batch = Batch(jobs, self.scorer.menu, self.settings.outline_rows)
        # The first round runs whole, so that there is always an answer.
        finish = budget.crew.start(batch, budget.deadline if archive.best else math.inf)
        budget.spent += len(jobs)
        self.fitted += len(jobs)

        def absorb() -> None:
            budget.spent -= finish()
            self.record(self.scorer.entries(candidates, batch))

        self._pending = absorb

    def settle(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending()

    def record(self, entries: Iterable[Entry]) -> None:
        before = self.archive.least_nats
        self.archive.add(entries)
        if self.archive.least_nats < before - self.settings.progress_nats:
            self.improved_at = self.budget.spent

    def _network(self) -> Proposer | None:
        self._loaded = self._loaded or self.make_proposer(self.rng, self.guesses)
        return self._loaded
