"""The right-hand sides of a system, as one list of numbers in which equations can share some."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.formulas.predictor import Predictor


@dataclasses.dataclass(frozen=True)
class Equations:
    """`whole` is the sum of the right-hand sides, which serves to hold their numbers."""

    skeletons: tuple[Skeleton, ...]
    whole: Predictor
    num_variables: int

    @classmethod
    def of(cls, sides: Sequence[Predictor], num_variables: int) -> Self:
        """Parameters of one name become one, with its first value. The others get private names."""
        numbers, firsts = list[float](), dict[str, Parameter]()
        for k, side in enumerate(sides):
            for place, number in enumerate(side.numbers):
                if isinstance(number, Parameter):
                    name = number.name or f"?{k} {place}"
                    number = firsts.setdefault(name, Parameter.named(name, number, number.bounds))
                numbers.append(number)
        skeletons = tuple(side.skeleton for side in sides)
        tokens = *[*skeleton for skeleton in skeletons], *"+" * (len(sides) - 1)
        return cls(skeletons, Predictor(tokens, tuple(numbers)), num_variables)

    @property
    def spans(self) -> list[slice]:
        """The numbers of each equation."""
        counts = (count_constants(skeleton, self.num_variables) for skeleton in self.skeletons)
        return [
            slice(*ends) for ends in itertools.pairwise(itertools.accumulate(counts, initial=0))
        ]

    @property
    def sides(self) -> list[Predictor]:
        pairs = zip(self.skeletons, self.spans, strict=True)
        return [Predictor(skeleton, self.whole.numbers[span]) for skeleton, span in pairs]

    def at(self, values: np.ndarray) -> Self:
        return dataclasses.replace(self, whole=self.whole.at(values))
