"""Batches of problems, and the sources that deal them out by index."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from symdiff_jax.formulas.postfix import Skeleton


class Draft(NamedTuple):
    """A fitted formula that is not yet the law. Its residuals are relative where |y| > `knee`."""

    skeleton: Skeleton
    constants: np.ndarray
    knee: float = np.inf


@dataclasses.dataclass(frozen=True)
class Problems:
    """Points, and the formulas behind them where those are known.

    Attributes:
        x: Each problem's inputs, as float64 (variables, rows) in C order.
        y: Each problem's target.
        skeletons: A skeleton for each problem, empty where it is unknown.
        constants: Each skeleton's constants, perhaps followed by padding.
        drafts: For a model to revise: one or None for each problem, or none at all.
    """

    x: Sequence[np.ndarray]
    y: Sequence[np.ndarray]
    skeletons: Sequence[Skeleton]
    constants: Sequence[np.ndarray]
    drafts: Sequence[Draft | None] = ()

    @classmethod
    def single(cls, x: np.ndarray, y: np.ndarray) -> Problems:
        """One problem whose formula is unknown."""
        x, y = (np.require(array, np.float64, ["C", "W"]) for array in (x, y))
        return cls([x], [y], [()], [np.empty(0)])

    def __len__(self) -> int:
        return len(self.y)

    def points(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.x[index], self.y[index]

    def take(self, indices: np.ndarray) -> Problems:
        fields: list[Sequence[Any]] = [self.x, self.y, self.skeletons, self.constants]
        fields += [self.drafts] * bool(self.drafts)
        return Problems(*([field[i] for i in indices] for field in fields))


class Source(Protocol):
    """Problems by index. The same index always gives the same problem."""

    def take(self, indices: np.ndarray) -> Problems: ...


def problem_seeds(seed: int, indices: np.ndarray) -> np.ndarray:
    """A well-mixed 64-bit seed for each index, so that any problem can be made by itself."""
    key = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return np.asarray(indices).astype(np.uint64) * np.uint64(0xD1342543DE82EF95) + key
