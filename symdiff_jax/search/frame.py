"""A template, as the frame that the search fills. With none given, it is a single hole."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.expressions.complexity import SIMPLE_EXPONENTS
from symdiff_jax.expressions.postfix import HOLE, VARIABLES, Skeleton
from symdiff_jax.expressions.roles import COEFFICIENT, roles
from symdiff_jax.expressions.template import Template
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.snapping import KEEP, TO_MENU, TO_ZERO
from symdiff_jax.search.pieces import Piece


class Layout(NamedTuple):
    """A template with skeletons in its holes, as one formula to fit.

    Attributes:
        values: The fixed constants. Others are zero.
        sources: For each constant, its column among the template's own constants followed by each
            piece's, or -1 to take it from `values`.
        places: The inverse of `sources`, for the template's own constants and then for each piece.
    """

    skeleton: Skeleton
    values: np.ndarray
    sources: np.ndarray
    places: list[np.ndarray]
    owners: np.ndarray
    rules: np.ndarray
    bounds: np.ndarray

    def holding_simple_exponents(self, starts: np.ndarray) -> np.ndarray:
        """Owners under which a fit leaves those alone on which all its starts agree."""
        simple = np.array([value in SIMPLE_EXPONENTS for value in starts[0].tolist()], bool)
        agreed = (starts == starts[0]).all(axis=0)
        return np.where(simple & agreed & (self.rules == TO_MENU), FIXED, self.owners)

    def starts(self, own: np.ndarray, pieces: Sequence[Piece]) -> np.ndarray:
        blocks = [own, *(piece.starts for piece in pieces)]
        count = max(map(len, blocks))
        columns = np.hstack(
            [b if len(b) == count else np.resize(b, (count, b.shape[1])) for b in blocks]
        )
        starts, taken = np.tile(self.values, (count, 1)), self.sources >= 0
        starts[:, taken] = columns[:, self.sources[taken]]
        return starts


class Frame:
    """A template over columns that were divided by `x_sizes`, for a target divided by `y_size`.

    Only whole exponents can stand on `signed` columns, so the fitter leaves those alone.
    """

    def __init__(
        self, template: Template, x_sizes: np.ndarray, y_size: float, signed: np.ndarray
    ) -> None:
        self.template, self.x_sizes, self.y_size, self.signed = template, x_sizes, y_size, signed
        self.layout = functools.lru_cache(maxsize=8192)(self._layout)

    def _layout(self, skeletons: tuple[Skeleton, ...]) -> Layout:
        template, count = self.template, len(self.x_sizes)
        tokens: list[str] = []
        rows: list[tuple[float, int, int, int]] = []  # Value, source, owner and rule.
        holes = iter(zip(skeletons, template.holes, strict=True))
        entries = iter(template.entries)
        first_use: dict[int, int] = {}
        places: list[np.ndarray] = []
        column = len(template.names)

        def times(value: float) -> None:
            if value != 1:
                tokens.extend(("C", "*"))
                rows.append((value, -1, FIXED, KEEP))

        for token in template.skeleton:
            if token == HOLE:
                skeleton, variables = next(holes)
                tokens += skeleton
                places.append(len(rows) + np.arange(len(roles(skeleton, count))))
                for role in roles(skeleton, count).tolist():
                    absent = role >= 0 and role not in variables
                    held = absent or (role >= 0 and self.signed[role])
                    rule = TO_ZERO if role == COEFFICIENT else TO_MENU
                    rows.append((0.0, -1 if absent else column, FIXED if held else len(rows), rule))
                    column += 1
                continue
            tokens.append(token)
            if token in VARIABLES:
                times(float(self.x_sizes[VARIABLES.index(token)]))
            elif token == "C" and isinstance(entry := next(entries), str):
                name = template.names.index(entry)
                rows.append((0.0, name, first_use.setdefault(name, len(rows)), KEEP))
            elif token == "C":
                rows.append((float(entry), -1, FIXED, KEEP))
        if not template.is_open:
            times(1 / self.y_size)

        table = np.array(rows).reshape(-1, 4).T
        sources, owners, rules = table[1:].astype(np.int64, order="C")
        limits = np.array([*template.bounds, (-np.inf, np.inf)])
        bounds = limits[np.where(sources < len(template.names), sources, -1)].T.copy()
        own = np.array([first_use[name] for name in range(len(template.names))], np.int64)
        return Layout(
            tuple(tokens), table[0].copy(), sources, [own, *places], owners, rules, bounds
        )
