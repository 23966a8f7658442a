"""A table as the search sees it: a sample of rows in natural units, and what may explain them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from symdiff_jax.fitting.groups import Groups
from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Sum, to_postfix
from symdiff_jax.problems.layout import Layout
from symdiff_jax.problems.limits import Limits
from symdiff_jax.problems.shape import Shape
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.likelihood import Likelihood, noises_for
from symdiff_jax.statistics.noise import Data, Noise

_HEADROOM = 1e-120  # So that the largest value can be squared in natural units.


class GroupedRows(NamedTuple):
    """The rows of some groups, and the other arguments of `Groups`."""

    data: Data
    codes: np.ndarray
    marks: Mapping[str, bool]


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Rows are in a random order, so the first ones are a fair sample.

    Attributes:
        x_sizes: What each column was divided by: negative if it has no positive value.
        y_size: Likewise for the target.
        positive: Which columns then are above zero in every row of the table.
        signed: Which are below zero in some row.
        noises: The noise models to try, from the most even to the most nearly proportional.
        least_variance: See `Likelihood.of`.
        laws: The named laws that compete with the search's formulas.
        shape: What the user knows of the law.
        dimensions: Those of the variables and the target, if they have units.
        grouped: With groups, `data` only proposes formulas. These rows judge them.
    """

    data: Data
    x_sizes: np.ndarray
    y_size: float
    positive: list[bool]
    signed: np.ndarray
    noises: tuple[Noise, ...]
    least_variance: float
    template: Template
    limits: Limits
    settings: Settings
    laws: tuple[Template, ...] = ()
    shape: Shape | None = None
    dimensions: Dimensions | None = None
    grouped: GroupedRows | None = None

    @classmethod
    def of(
        cls,
        table: Data,
        template: Template,
        limits: Limits,
        settings: Settings,
        noise: str = "auto",
        given_errors: bool = False,
    ) -> Self:
        """With `given_errors`, the table's weights are their reciprocals."""
        x, y, weights, *_ = table.take(slice(settings.finishing_rows))
        x_sizes, y_size = np.abs(typical_sizes(x)), float(typical_sizes(y))
        x_sizes = np.maximum(x_sizes, _HEADROOM * np.abs(table.x).max(axis=1))
        x_sizes = np.where(table.x.max(axis=1) > 0, x_sizes, -x_sizes)
        y_size = math.copysign(max(abs(y_size), _HEADROOM * np.abs(table.y).max()), y_size)
        least = np.where(x_sizes > 0, table.x.min(axis=1), -table.x.max(axis=1))
        weight = float(typical_sizes(weights))
        data = Data.of(table.x / x_sizes[:, None], table.y / y_size, table.weights / weight)
        is_counted = noise in ("poisson", "binomial")
        kind = "absolute" if given_errors and not is_counted else noise
        noises = noises_for(y / y_size, kind, 1 / y_size)
        variance = min(1 / weight / (1 if is_counted else abs(y_size)), 1e100) ** 2 * given_errors
        signs = (least > 0).tolist(), least < 0
        return cls(data, x_sizes, y_size, *signs, noises, variance, template, limits, settings)

    @property
    def num_variables(self) -> int:
        return len(self.data.x)

    def take(self, rows: np.ndarray | slice) -> Self:
        return dataclasses.replace(self, data=self.data.take(rows))

    def likelihood(self, noise: Noise, outliers: tuple[int, ...] = ()) -> Likelihood:
        """Equal arguments give the same object."""
        return self._likelihood(noise, outliers)

    @functools.cached_property
    def groups(self) -> Callable[[Noise], Groups]:
        """The `grouped` rows under a noise model."""
        assert self.grouped
        (data, codes, marks), variance = self.grouped, self.least_variance
        return functools.cache(
            lambda noise: Groups(
                Likelihood.of(data._replace(noise=noise), (), variance), codes, marks
            )
        )

    def with_template(self, template: Template) -> Self:
        """It shares this problem's likelihoods."""
        other = dataclasses.replace(self, template=template)
        vars(other).update(_likelihood=self._likelihood)
        vars(other).update({"groups": self.groups} if self.grouped else {})
        return other

    def predictor(self, parts: Sequence[Sum], own: Sequence[float] = ()) -> Predictor:
        """The template with these formulas in its holes and these values of its parameters."""
        written = [to_postfix(part) for part in parts]
        if self.template.is_open:
            return Predictor(written[0][0], tuple(written[0][1]))
        layout = self.layout(tuple([skeleton for skeleton, _ in written]))
        return layout.predictor(own, [numbers for _, numbers in written])

    @functools.cached_property
    def layout(self) -> Callable[[tuple[Skeleton, ...]], Layout]:
        template, sizes = self.template, (self.x_sizes, self.y_size, self.signed)
        return functools.lru_cache(8192)(lambda skeletons: Layout.of(template, skeletons, *sizes))

    @functools.cached_property
    def _likelihood(self) -> Callable[[Noise, tuple[int, ...]], Likelihood]:
        data, variance = self.data, self.least_variance
        return functools.cache(
            lambda noise, outliers: Likelihood.of(data._replace(noise=noise), outliers, variance)
        )
