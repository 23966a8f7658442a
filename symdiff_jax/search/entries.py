"""Candidates, which are formulas to fit, and entries, which are fitted and scored."""

import contextlib
import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.formulas.terms import Sum, constant, from_postfix, values_of
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.pieces import Piece
from symdiff_jax.statistics.evidence import RESOLUTION
from symdiff_jax.statistics.gross_errors import find_misses
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import Data
from symdiff_jax.statistics.residuals import leverages_of, look_like_noise, without_worst_row


class Candidate(NamedTuple):
    """A piece for each hole, and rows of starts for the template's own parameters.

    Attributes:
        holds_exponents: Whether exact exponents stay so. If not, even absent variables may enter.
        move: The name of the move that made it.
    """

    pieces: tuple[Piece, ...]
    own: np.ndarray
    likelihood: Likelihood
    holds_exponents: bool = False
    parent: Entry | None = None
    move: str = ""

    @property
    def length(self) -> int:
        return sum([len(piece.skeleton) for piece in self.pieces])


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """A fitted formula.

    Attributes:
        spelled: What fills each hole, in its sparsest spelling.
        own: The template's own parameters.
        predictor: The whole formula.
        size: See `Settings`.
        prior: -log p(form).
        nats: Its score.
        length: The tokens of its candidate.
        lineage: The moves that led to it.
        is_pinned: Whether its score takes the coefficients that are simple in the user's units
            as exact.
    """

    problem: Problem
    spelled: tuple[Sum, ...]
    own: tuple[float, ...]
    predictor: Predictor
    likelihood: Likelihood
    loss: float
    size: float
    prior: float
    nats: float
    length: int = 0
    lineage: tuple[str, ...] = ()
    is_pinned: bool = False

    @functools.cached_property
    def parts(self) -> tuple[Sum, ...]:
        """What fills each hole, in the spelling that networks know and edits work on."""
        with contextlib.suppress(ArithmeticError):
            return tuple(pivoted(part, self.problem.positive) for part in self.spelled)
        return self.spelled

    @functools.cached_property
    def sums(self) -> tuple[Sum, ...]:
        """What fills each hole, or else a named law in the normal form, in natural units."""
        with contextlib.suppress(ArithmeticError):
            if self.problem.template.law:
                skeleton, numbers = self.predictor.skeleton, self.predictor.numbers
                return (from_postfix(skeleton, numbers, self.problem.num_variables),)
        return self.spelled

    @property
    def unexplained(self) -> float:
        return self.loss / self.likelihood.total

    @property
    def even_likelihood(self) -> Likelihood:
        """Under the most even noise model, without the same gross errors."""
        return self.problem.likelihood(self.problem.noises[0], self.likelihood.outliers)

    @property
    def is_scattered(self) -> bool:
        return self.unexplained > self.problem.settings.scattered

    @property
    def is_exact(self) -> bool:
        return self.unexplained <= (3 * RESOLUTION) ** 2

    @functools.cached_property
    def leaves_noise(self) -> bool:
        data = self.likelihood.data
        if data.projection.size:  # Its rows are not independent, but their noise is known.
            return self.loss < 2 * self.likelihood.rows
        return look_like_noise(data.x, data.residuals(self.predictor.values(data.x)))

    def gross_errors(self, whole: Data) -> tuple[int, ...]:
        """The rows that it shows as such, among these. Counts have none."""
        if self.likelihood.noise.counts:
            return ()
        residuals, _, basis = self.linearised(whole._replace(noise=self.likelihood.noise))
        if not self.likelihood.outliers:  # One wild row may have pulled the fit its way.
            residuals = without_worst_row(residuals, basis)
        # A row that was left out is also judged by how well the others predict it.
        left_out = list(self.likelihood.outliers)
        residuals[left_out] *= np.sqrt(1 - leverages_of(basis)[left_out])
        return find_misses(whole.x, whole.y, residuals).gross

    def linearised(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The residuals, the Gauss-Newton weights, and a basis of what a refit can change."""
        values, jacobian = self.predictor.linearised(data.x)
        slopes = np.nan_to_num(data.weigh(values)[2])
        movable = np.nan_to_num(jacobian * slopes, posinf=0, neginf=0)
        return data.residuals(values), slopes, np.linalg.qr(movable.T)[0].T

    @functools.cached_property
    def linearisation(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`linearised`, on its own rows."""
        return self.linearised(self.likelihood.data)

    def values_with(self, hole: int, part: Sum) -> np.ndarray:
        """On its own rows, with another formula in one hole."""
        parts = (*self.parts[:hole], part, *self.parts[hole + 1 :])
        return self.problem.predictor(parts, self.own).values(self.likelihood.data.x)

    def child(self, hole: int, piece: Piece | Sum, holds_exponents: bool = True) -> Candidate:
        """With something else in one hole."""
        piece = piece if isinstance(piece, Piece) else Piece.of(piece)
        pieces = [piece if k == hole else Piece.of(part) for k, part in enumerate(self.parts)]
        return Candidate(
            tuple(pieces), np.array([self.own]), self.likelihood, holds_exponents, self
        )

    def under(self, likelihood: Likelihood, holds_exponents: bool = False) -> Candidate:
        return self.child(0, self.parts[0], holds_exponents)._replace(likelihood=likelihood)

    def target(self, hole: int) -> tuple[np.ndarray, np.ndarray]:
        """What a hole would have to equal for the template to fit: the points that a network reads.

        They are in natural units, by one Newton step for each row from what fills the hole now.
        """
        x, y, *_ = self.likelihood.data
        if self.problem.template.is_open:
            return x, y
        now, values = values_of(self.parts[hole], x), self.predictor.values(x)
        nudge = 1e-6 * abs(float(typical_sizes(now)))
        nudged = self.values_with(hole, (*self.parts[hole], constant(nudge, len(x))))
        wanted = now + (y - values) * nudge / (nudged - values)
        if (usable := np.isfinite(wanted)).sum() < 3:
            return x, y
        return x[:, usable], wanted[usable] / typical_sizes(wanted[usable])
