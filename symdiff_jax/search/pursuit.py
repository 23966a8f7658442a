"""Matching pursuit: what a new term would gain, to first order, at the cost of one dot product."""

import contextlib
import copy
from collections.abc import Iterator

import numpy as np

from symdiff_jax.formulas.sites import Site
from symdiff_jax.formulas.terms import Sum, Term, constant, multiply
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.state import State

_NUDGE = 1e-5


class Insertion:
    """A place for a new term in a fitted formula: in a sum, and perhaps times another term.

    Attributes:
        x: The formula's rows.
        effect: What a term of 1 would add to each weighted value.
        residuals: What a refit could not remove.
    """

    def __init__(
        self, parent: Entry, hole: int, site: Site | None = None, times: Term | None = None
    ) -> None:
        data, self.parent, self.hole = parent.likelihood.data, parent, hole
        self.site, self.x = site or Site(parent.parts[hole]), data.x
        self.times = times or constant(1.0, len(data.x))
        residuals, slopes, self.basis = parent.linearisation
        nudged = parent.values_with(hole, self._with(constant(_NUDGE, len(data.x))))
        self.effect = np.nan_to_num(slopes * (nudged - parent.predictor.values(data.x)) / _NUDGE)
        self.residuals = residuals - self.basis.T @ (self.basis @ residuals)

    def gains(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of values, the fall in the loss and the coefficient of that term."""
        products = np.inner(values, np.vstack([self.residuals, self.basis]) * self.effect)
        sizes = np.einsum("ti,ti,i->t", values, values, self.effect**2)
        novelty = np.maximum(sizes - (products[:, 1:] ** 2).sum(axis=1), 1e-9 * sizes + 1e-300)
        return np.nan_to_num(products[:, 0] ** 2 / novelty), products[:, 0] / novelty

    def pair_gains(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for each row of `left` times each of `right`, with gains as shares of the loss.

        `left` has 32 bits, which make it twice as fast.
        """
        right, size = right * self.effect, np.linalg.norm(self.residuals)
        units = np.abs(right).max(axis=1, keepdims=True)
        right = (right / units).astype(np.float32)
        vectors = np.vstack([self.residuals / size, self.basis]).astype(np.float32)
        products = (vectors[:, None] * right).reshape(-1, len(self.effect)) @ left.T
        products, sizes = products.reshape(len(vectors), len(right), -1), right**2 @ (left**2).T
        steps = products[0] / np.maximum(sizes - (products[1:] ** 2).sum(axis=0), 1e-5 * sizes)
        return np.nan_to_num(steps * products[0], posinf=0).T, (steps * size / units).T

    def allow_for(self, values: np.ndarray) -> None:
        """Goes on as if terms with these values had been added."""
        self.basis = np.linalg.qr(np.vstack([self.basis, values * self.effect]).T)[0].T
        self.residuals = self.residuals - self.basis.T @ (self.basis @ self.residuals)

    def children(self, *terms: Term, holds: bool = True) -> Iterator[Candidate]:
        """The formula with these terms, unless they are beyond the range of a float."""
        if all(1e-100 < abs(term.coefficient) < 1e100 for term in terms):
            with contextlib.suppress(ArithmeticError):
                yield self.parent.child(self.hole, self._with(*terms), holds)

    def _with(self, *terms: Term) -> Sum:
        added = [*multiply((self.times,), (term,)) for term in terms]
        return self.site.rebuild((*self.site.terms, *added))


def baselines(state: State) -> Iterator[list[Insertion]]:
    """For each turn, the leader and the smallest entries of the front that have not had one.

    A small formula's noise model only reflects what it misses, so it is taken with even noise.
    """
    visited = set[tuple[float, int]]()
    while True:
        hole, best = state.hole(), state.leader
        even = best.even_likelihood
        waiting = [
            e for e in state.archive.front() if (e.nats, hole) not in visited and e.predictor.places
        ]
        chosen = [best] * ((best.nats, hole) not in visited)
        chosen += [
            copy.replace(e, likelihood=even)
            for e in waiting[: state.settings.baselines]
            if (e.nats, even) != (best.nats, best.likelihood)
        ]
        visited.update((entry.nats, hole) for entry in chosen)
        yield [Insertion(entry, hole) for entry in chosen]


def can_use_dictionary(state: State) -> bool:
    return (
        state.problem.template.is_open
        and len(state.problem.data.y) >= state.settings.dictionary_least
    )
