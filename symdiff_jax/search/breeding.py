"""Makes a search's candidates out of what it has found: proposals, infills, edits and growth."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.expressions.terms import Sum
from symdiff_jax.search.archive import Archive
from symdiff_jax.search.edits import Editor
from symdiff_jax.search.growth import Grower
from symdiff_jax.search.leader import Leader
from symdiff_jax.search.outliers import find_outliers
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.proposals import ROUND, PriorProposer, Proposer
from symdiff_jax.search.scoring import Candidate, Entry, Scorer
from symdiff_jax.search.variants import variants, with_whole_exponents

MakeProposer = Callable[[random.Random, Guesses], Proposer]
_GROWN_PARENTS = 6


class Breeder:
    """Each kind of round changes one hole. An open search has only one.

    Args:
        make_proposer: Called only if a round needs it.

    Attributes:
        noises: The noise models that are still in the running.
        is_late: Whether the search has had its chance to find the law with exponents free.
    """

    def __init__(self, scorer: Scorer, make_proposer: MakeProposer, seed: int) -> None:
        self.scorer, self.make_proposer, task = scorer, make_proposer, scorer.task
        self.rng = random.Random(seed)
        self.guesses = Guesses(np.random.default_rng(seed), task.num_variables)
        self.editor = Editor(self.rng, task.signed.tolist(), scorer.limits.banned)
        self.grower = Grower(scorer, self.rng)
        self.archive, self.noises, self.is_late = Archive(), task.noises(), False
        self._leader: Leader | None = None

    @property
    def leader(self) -> Leader:
        assert self.archive.best
        if not self._leader or self._leader.entry is not self.archive.best:
            self._leader = Leader(self.scorer, self.archive.best)
        return self._leader

    def propose(self, hole: int) -> Iterator[Candidate]:
        """Whole new formulas."""
        for piece in self._proposer.propose(*self.leader.target(hole), ROUND):
            yield self._child(self.leader.entry, hole, piece)

    def rewrite(self, hole: int) -> Iterator[Candidate]:
        """Good formulas with a part written anew."""
        parents = self.archive.draw(self.guesses.rng, ROUND)
        held = [Piece.of(parent.parts[hole]) for parent in parents]
        filled = self._proposer.rewrite(*self.leader.target(hole), held)
        for parent, piece in zip(parents, filled, strict=True):
            if piece:
                yield self._child(parent, hole, piece)

    def edit(self, hole: int) -> Iterator[Candidate]:
        """Good formulas after a symbolic edit."""
        parents, donors = self.archive.draw(self.guesses.rng, ROUND), self.archive.entries
        edited = [
            self.editor.edit(parent.parts[hole], self.rng.choice(donors).parts[hole])
            for parent in parents
        ]
        pieces = self._proposer.complete(*self.leader.target(hole), edited)
        for parent, piece in zip(parents, pieces, strict=True):
            yield self._child(parent, hole, piece)

    def grow(self, hole: int) -> Iterator[Candidate]:
        """Good formulas with the term that their residuals ask for."""
        for parent in (self.leader.entry, *self.archive.draw(self.guesses.rng, _GROWN_PARENTS)):
            formulas: list[Sum] = []
            with contextlib.suppress(ArithmeticError):
                formulas = self.grower.grow(parent, hole, 3)
            yield from (parent.filling(hole, f).candidate(tight=False) for f in formulas[:1])
            yield from (parent.filling(hole, f).candidate(tight=True) for f in formulas)

    def polish(self) -> Iterator[Candidate]:
        """The leader under each noise model, and everything one step simpler."""
        leader, best = self.leader, self.leader.entry
        yield from (best.candidate(noise) for noise in self.noises)
        yield from self._without_outliers(best)
        for hole, part in enumerate(best.parts):
            yield best.filling(hole, with_whole_exponents(part)).candidate(tight=True)
            for variant in (best.filling(hole, formula) for formula in variants(part)):
                yield variant.candidate(tight=best.is_scattered or leader.leaves_noise)
                if leader.rests_on_one_row:
                    yield from self._without_outliers(variant)

    def turn_to_least_squares(self) -> list[Candidate]:
        """Starts over from the leaders, since a fit to logarithms would predict too low a mean."""
        self.noises = self.noises[:1]
        best, *others = (e.candidate(self.noises[0], tight=True) for e in self.archive.leaders())
        self.archive = self.archive.additive_only()
        self.archive.add(self.scorer.score(best, np.inf, np.inf))  # So that it is never empty.
        return others

    @property
    def _proposer(self) -> Proposer:
        """A plain power law that leaves only noise is confirmed sooner than a network loads."""
        best = self.leader.entry
        is_plain = best.complexity.free_constants == 1 and not best.is_scattered
        if is_plain and self.leader.leaves_noise:
            return PriorProposer(self.rng, self.guesses)
        return self._chosen_proposer

    @functools.cached_property
    def _chosen_proposer(self) -> Proposer:
        return self.make_proposer(self.rng, self.guesses)

    def _child(self, parent: Entry, hole: int, piece: Piece) -> Candidate:
        """Mostly under the leader's noise model."""
        pieces = [piece if k == hole else Piece.of(part) for k, part in enumerate(parent.parts)]
        best = self.leader.entry
        noise = best.noise if self.rng.random() < 0.85 else self.rng.choice(self.noises)
        tight = self.is_late and best.is_scattered and self.rng.random() < 0.7
        return Candidate(tuple(pieces), parent.own[None], noise, tight)

    def _without_outliers(self, entry: Entry) -> Iterator[Candidate]:
        if outliers := find_outliers(self.scorer, entry):
            yield from map(entry.candidate, self.scorer.task.noises(outliers)[: len(self.noises)])
