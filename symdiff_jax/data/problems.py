"""Batches of problems, and the sources that deal them out by index."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from symdiff_jax.expressions.postfix import Skeleton


@dataclasses.dataclass(frozen=True)
class Problems:
    """Points, and the formulas behind them where those are known.

    Attributes:
        x: Inputs as (problems, variables, rows), padded to the widest and the longest problem.
        y: Targets as (problems, rows).
        shapes: The true (variables, rows) of each problem.
        skeletons: A skeleton for each problem, empty where it is unknown.
        constants: A row of constants for each problem, NaN where they are unknown.
    """

    x: np.ndarray
    y: np.ndarray
    shapes: np.ndarray
    skeletons: Sequence[Skeleton]
    constants: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.y)

    def points(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One problem's x and y, without padding."""
        variables, rows = self.shapes[index]
        return np.ascontiguousarray(self.x[index, :variables, :rows]), self.y[index, :rows]

    def take(self, indices: np.ndarray) -> "Problems":
        skeletons, constants = ([rows[i] for i in indices] for rows in (self.skeletons, self.constants))
        return Problems(self.x[indices], self.y[indices], self.shapes[indices], skeletons, constants)

    @classmethod
    def stack(
        cls,
        points: Sequence[tuple[np.ndarray, np.ndarray]],
        skeletons: Sequence[Skeleton] = (),
        constants: Sequence[np.ndarray] = (),
    ) -> "Problems":
        """A batch from (x, y) pairs of any shapes, with each x as (variables, rows)."""
        shapes = np.array([x.shape for x, _ in points], np.int64)
        xs = np.zeros((len(points), *shapes.max(axis=0)))
        ys = np.zeros((len(points), xs.shape[2]))
        for index, (x, y) in enumerate(points):
            xs[index, : len(x), : len(y)], ys[index, : len(y)] = x, y
        unknown = np.full(1, np.nan)
        return cls(xs, ys, shapes, skeletons or [()] * len(ys), constants or [unknown] * len(ys))


class Source(Protocol):
    """Problems by index. The same index always gives the same problem."""

    def take(self, indices: np.ndarray) -> Problems: ...


def problem_seeds(seed: int, indices: np.ndarray) -> np.ndarray:
    """A well-mixed 64-bit seed for each index, so that any problem can be made by itself."""
    key = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return np.asarray(indices).astype(np.uint64) * np.uint64(0xD1342543DE82EF95) + key
