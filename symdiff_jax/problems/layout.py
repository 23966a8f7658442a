"""A template with skeletons in its holes, as one formula. With no template, it is a single hole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.fitting.snapping import KEEP, TO_MENU, TO_ZERO
from symdiff_jax.formulas.parameters import UNKNOWN, Parameter
from symdiff_jax.formulas.postfix import HOLE, VARIABLES, Skeleton
from symdiff_jax.formulas.predictor import FIXED, Predictor, bounds_of, owners_of
from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.formulas.template import Template


class Layout(NamedTuple):
    """What the fitter needs to know of such a formula.

    Attributes:
        numbers: The template's, with unknown ones in the holes.
        own: Where each of the template's parameters first stands.
        holes: The numbers of each hole.
        absent: The exponents of variables that their hole may not use.
        rules: What each number may snap to.
    """

    skeleton: Skeleton
    numbers: tuple[float, ...]
    own: list[int]
    holes: list[slice]
    absent: np.ndarray
    owners: np.ndarray
    rules: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(
        cls,
        template: Template,
        skeletons: Sequence[Skeleton],
        x_sizes: np.ndarray,
        y_size: float,
        signed: np.ndarray,
    ) -> Layout:
        """For columns divided by `x_sizes`. The `signed` ones can only have whole exponents."""
        tokens, numbers, holes = list[str](), list[float](), list[slice]()
        fillings, given = zip(skeletons, template.holes, strict=True), iter(template.numbers)
        rules, absent = dict[int, int](), list[int]()

        def times(value: float) -> None:
            if value != 1:
                tokens.extend(("C", "*"))
                numbers.append(value)

        for token in template.skeleton:
            if token != HOLE:
                tokens.append(token)
                numbers.extend([next(given)] if token == "C" else [])
                times(float(x_sizes[VARIABLES.index(token)]) if token in VARIABLES else 1)
                continue
            (skeleton, variables), first = next(fillings), len(numbers)
            tokens += skeleton
            for role in roles(skeleton, len(x_sizes)).tolist():
                rules[len(numbers)] = TO_ZERO if role == COEFFICIENT else TO_MENU
                absent += [len(numbers)] * (role >= 0 and role not in variables)
                is_held = role >= 0 and (role not in variables or signed[role])
                numbers.append(0.0 if is_held else UNKNOWN)
            holes.append(slice(first, len(numbers)))
        times(1 if template.is_open else 1 / y_size)
        own = [k for k, number in enumerate(numbers) if getattr(number, "name", "")]
        owners = owners_of(numbers)
        return cls(
            tuple(tokens),
            tuple(numbers),
            [k for k in own if owners[k] == k],
            holes,
            np.array(absent, int),
            owners,
            np.array([rules.get(k, KEEP) for k in range(len(numbers))], np.int64),
            bounds_of(numbers),
        )

    def starts(self, own: np.ndarray, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """Rows of numbers, from rows of the template's parameters and of each hole's numbers."""
        count = max(len(own), *map(len, blocks), 1)
        starts = np.empty((count, len(self.numbers)))
        starts[:] = self.numbers
        spans: list[Any] = [self.own, *self.holes]
        for places, block in zip(spans, (own, *blocks), strict=True):
            starts[:, places] = (
                block if len(block) in (1, count) else np.resize(block, (count, block.shape[1]))
            )
        starts[:, self.absent] = 0
        if self.own:
            starts = np.where(self.owners == FIXED, starts, starts[:, self.owners])
        return starts

    def predictor(self, own: Sequence[float], blocks: Sequence[Sequence[float]]) -> Predictor:
        numbers, values = list(self.numbers), dict(zip(self.own, own, strict=True))
        for k, number in enumerate(numbers if values else ()):
            if isinstance(number, Parameter) and number.name:
                numbers[k] = number.at(values[self.owners[k]])
        for places, block in zip(self.holes, blocks, strict=True):
            numbers[places] = block
        return Predictor(self.skeleton, tuple(numbers))
