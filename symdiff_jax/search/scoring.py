"""Turns candidates into entries: fitted, snapped, in canonical form and priced in nats."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.expressions.canonical import pivoted, sparsest
from symdiff_jax.expressions.complexity import (
    FREE_EXPONENT,
    SIMPLE_EXPONENTS,
    Complexity,
    complexity,
    variable_cost,
)
from symdiff_jax.expressions.evaluator import evaluate
from symdiff_jax.expressions.terms import Sum, from_postfix
from symdiff_jax.fitting.likelihood import RESOLUTION, Data, data_nats
from symdiff_jax.fitting.multistart import fit_from
from symdiff_jax.fitting.snapping import Menu, Snapped, snap
from symdiff_jax.search.frame import Frame, Layout
from symdiff_jax.search.limits import Limits
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.task import Noise, Task
from symdiff_jax.search.tight import Tight

# A wrong formula's errors are not independent. Counting them as this many rows gives its outline.
_OUTLINE_ROWS = 24
_CONTENDER_NATS = 12
_SCATTERED = 0.03  # With more than this unexplained, a flexible formula may chase noise.


class Candidate(NamedTuple):
    """A piece for each hole, and starts for the template's own constants.

    Attributes:
        tight: Whether simple exponents are held, which keeps heavy noise from pulling them about.
    """

    pieces: tuple[Piece, ...]
    own: np.ndarray
    noise: Noise
    tight: bool = False

    @property
    def length(self) -> int:
        return sum([len(piece.skeleton) for piece in self.pieces])


class Entry(NamedTuple):
    """A fitted formula.

    Attributes:
        parts: What fills each hole.
        own: The template's own constants.
        error: See `Noise.error`.
        nats: The description length of the formula and of the data given it.
        length: The number of tokens.
    """

    parts: tuple[Sum, ...]
    own: np.ndarray
    noise: Noise
    loss: float
    error: float
    complexity: Complexity
    nats: float
    length: int

    @property
    def unexplained(self) -> float:
        """1 - R2, under its own noise model."""
        return self.loss / self.noise.total

    @property
    def is_scattered(self) -> bool:
        return self.unexplained > _SCATTERED

    @property
    def is_exact(self) -> bool:
        return self.unexplained <= (3 * RESOLUTION) ** 2

    def filling(self, hole: int, part: Sum) -> "Entry":
        """With another formula in one hole, to predict or refit. Its scores no longer hold."""
        return self._replace(parts=(*self.parts[:hole], part, *self.parts[hole + 1 :]))

    def candidate(self, noise: Noise | None = None, tight: bool = False) -> Candidate:
        """For a refit from its own numbers, by default under its own noise model."""
        pieces = tuple(map(Piece.of, self.parts))
        return Candidate(pieces, self.own[None], noise or self.noise, tight)


@dataclasses.dataclass(frozen=True)
class Scorer:
    task: Task
    frame: Frame
    limits: Limits
    menu: Menu

    @classmethod
    def of(cls, task: Task, frame: Frame, limits: Limits) -> "Scorer":
        values, costs = np.array(
            [pair for pair in SIMPLE_EXPONENTS.items() if limits.allow_exponent(pair[0])]
        ).T
        savings = FREE_EXPONENT - costs + (values == 0) * variable_cost(task.num_variables)
        # With no `**` on offer an exponent has to snap, whatever that costs.
        return cls(
            task, frame, limits, Menu(values.copy(), savings + 1e6 * ("**" in limits.banned))
        )

    def score(self, candidate: Candidate, bar: float, best_nats: float) -> list[Entry]:
        """Nothing if the error stays above `bar`. Else an outline, and perhaps a closer fit."""
        pieces, own, noise, tight = candidate
        layout = self.frame.layout(tuple([piece.skeleton for piece in pieces]))
        rows = len(noise.data.y)
        limit = noise.loss(bar)
        starts = layout.starts(own, pieces)
        owners = layout.holding_simple_exponents(starts) if tight else layout.owners
        fit = fit_from(layout.skeleton, starts, noise.data, owners, layout.bounds, 2 * limit, 1e-4)
        if not fit.loss < limit:
            return []
        levels, state = [_OUTLINE_ROWS], Snapped(fit.constants, owners, fit.loss)
        entries: list[Entry] = []
        at_best = self._nats(noise, fit.loss, Complexity(len(layout.skeleton), 1))
        if rows <= _OUTLINE_ROWS:
            levels = [rows]
        elif at_best < best_nats + _CONTENDER_NATS:
            levels.insert(0, rows)
        for evidence in levels:
            before, state = state, self.snapped(layout, state, noise, evidence)
            if not entries or state.loss != before.loss:
                entries += self.entries(pieces, layout, state, noise)
        return entries

    def snapped(self, layout: Layout, fit: Snapped, noise: Noise, evidence: int) -> Snapped:
        """The fit with simple exponents and without needless terms, as so many rows would judge."""
        choices = layout.rules, layout.bounds, self.menu
        return snap(layout.skeleton, fit, *choices, noise.data, noise.total, evidence)

    def entries(
        self,
        pieces: Sequence[Piece],
        layout: Layout,
        state: Snapped,
        noise: Noise,
        canonical: Callable[[Sum, Sequence[bool]], Sum] = pivoted,
    ) -> list[Entry]:
        """The entry for a fit, unless it is undefined or breaks the user's limits."""
        own, *numbers = (state.constants[places] for places in layout.places)
        count, positive = self.task.num_variables, self.task.positive
        if not math.isfinite(state.loss + state.constants.sum()):
            return []
        try:
            parts = tuple(
                canonical(from_postfix(piece.skeleton, values.tolist(), count), positive)
                for piece, values in zip(pieces, numbers, strict=True)
            )
            if self.limits.bind and not all(
                self.limits.allow(sparsest(part, positive)) for part in parts
            ):
                return []
        except ArithmeticError:
            return []
        sizes = [complexity(part) for part in parts]
        size = Complexity(
            sum(s.nats for s in sizes), len(own) + sum(s.free_constants for s in sizes)
        )
        error, nats = noise.error(state.loss), self._nats(noise, state.loss, size)
        length = sum(len(piece.skeleton) for piece in pieces)
        return [Entry(parts, own, noise, state.loss, error, size, nats, length)]

    def predict(self, entry: Entry, x: np.ndarray) -> np.ndarray:
        pieces = [Piece.of(part) for part in entry.parts]
        layout = self.frame.layout(tuple(piece.skeleton for piece in pieces))
        return evaluate(layout.skeleton, layout.starts(entry.own[None], pieces)[0], x)

    def linearised(self, entry: Entry, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """See `Tight.linearised`."""
        return Tight.of(self.frame, entry.parts, entry.own).linearised(data)

    def _nats(self, noise: Noise, loss: float, size: Complexity) -> float:
        rows = float(len(noise.data.y))
        # Even where no row is left over, a constant must be on offer.
        free = size.free_constants
        if size.nats <= 2:
            free = min(free, len(noise.data.y) - 1)
        return noise.nats + data_nats(loss / noise.total, rows, free) + size.nats
