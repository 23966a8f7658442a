"""A fitted formula laid out for refitting, with its simple exponents held."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.expressions.evaluator import evaluate_with_jacobian
from symdiff_jax.expressions.terms import Sum
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.likelihood import Data, warp_all
from symdiff_jax.fitting.multistart import fit_from
from symdiff_jax.fitting.snapping import Snapped
from symdiff_jax.search.frame import Frame, Layout
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.task import Noise


class Tight(NamedTuple):
    pieces: list[Piece]
    layout: Layout
    constants: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, frame: Frame, parts: Sequence[Sum], own: np.ndarray) -> "Tight":
        pieces = [Piece.of(part) for part in parts]
        layout = frame.layout(tuple(piece.skeleton for piece in pieces))
        (constants,) = layout.starts(own[None], pieces)
        return cls(pieces, layout, constants, layout.holding_simple_exponents(constants[None]))

    def linearised(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, the weight of a change in each, and a basis of what a refit can change."""
        values, jacobian = evaluate_with_jacobian(self.layout.skeleton, self.constants, data.x)
        weights = data.weights * warp_all(values, data.knee)[1]
        movable = np.nan_to_num(jacobian[self.owners != FIXED] * weights, posinf=0, neginf=0)
        return values, weights, np.linalg.qr(movable.T)[0].T

    def fit(self, noise: Noise) -> Snapped:
        skeleton, bounds = self.layout.skeleton, self.layout.bounds
        fit = fit_from(
            skeleton, self.constants[None], noise.data, self.owners, bounds, tolerance=1e-9
        )
        return Snapped(fit.constants, self.owners, fit.loss)
