"""Fits a finalist in the user's units, under the whole model of the experiment, and scores it."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.fitting.constrained import fit_within
from symdiff_jax.fitting.groups import Groups
from symdiff_jax.fitting.input_errors import effective_rows
from symdiff_jax.fitting.refinement import Decomposition, refine
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.results.restrictions import restrict, with_names, with_simple_numbers
from symdiff_jax.statistics.discrepancy import Discrepancy, Misfit
from symdiff_jax.statistics.gross_errors import find_misses
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import ABSOLUTE, Data, Noise
from symdiff_jax.statistics.residuals import leverages_of

_MOST_LINEARISATIONS = 60
_SAFETY = 1e-3  # Of the target's range: see `Shape.margins`.


class Estimate(NamedTuple):
    """A fitted form.

    Attributes:
        members: Its formula in each group. A table with no groups is one.
        own: Which parameters differ between groups.
        groups: The rows that it was fitted to. With errors in the inputs, they are effective ones.
        given: If the errors are known, that of a row of weight 1 there.
        nats: -log p(data | form).
        gains: For the place of each number that was made exact, the nats that this gained.
        is_constrained: Whether the user's shape kept it from the best fit.
    """

    members: list[Predictor]
    own: np.ndarray
    groups: Groups
    given: float | None
    nats: float
    gains: dict[int, float] = {}
    misfit: Misfit = Misfit()
    is_constrained: bool = False

    @property
    def free(self) -> int:
        return len(self.own) + int(self.own.sum()) * (len(self.members) - 1)

    @property
    def data(self) -> Data:
        return self.groups.likelihood.data

    def values(self) -> np.ndarray:
        return self.groups.values(self.members, self.data.x)


class Estimator:
    """For finalists that share a noise model, on the `sample` of rows.

    Attributes:
        data: All the rows.
        outliers: The gross errors, counted among those.
    """

    def __init__(
        self, measured: Measurements, sample: np.ndarray, noise: Noise, outliers: Sequence[int]
    ) -> None:
        self.measured, self.sample, self.noise = measured, sample, noise
        data, y_size = measured.data, measured.problem.y_size
        # Scaled weights keep the sums of squares within a float's range.
        scale = (abs(y_size) if noise.family == ABSOLUTE else 1.0) * data.weights[sample].mean()
        self.data = data._replace(weights=data.weights / scale, noise=noise.scaled(y_size))
        self.given = min(1 / scale, 1e100) if measured.given_errors else None
        self.outliers = tuple(sample[list(outliers)].tolist())
        self.rows, self.codes = np.delete(sample, list(outliers)), measured.grouping[1]
        likelihood = Likelihood.of(self.data.take(sample), tuple(outliers), (self.given or 0) ** 2)
        self.groups = Groups(likelihood, self.codes[self.rows], measured.marks)

    def estimate(
        self, form: Predictor, is_searched: bool, is_scattered: bool, is_pinned: bool = False
    ) -> Estimate | None:
        """None if it cannot be fitted. A form that is not the user's may have a smooth misfit.

        With `is_pinned`, the coefficients that start out simple are also tried as exact together.
        """
        form = with_names(form)
        if self.measured.design.labels is None:
            has_units = bool(self.measured.problem.dimensions)
            found = _restricted(free := self._fitted(form), has_units)
            if is_pinned:
                simple, price = with_simple_numbers(form, len(self.data.x), has_units)
                exact = self._fitted(simple)
                gains = dict.fromkeys(
                    {*form.places} - {*simple.places}, free.nats - exact.nats - price
                )
                exact = _restricted(exact._replace(nats=exact.nats + price, gains=gains), True)
                found = exact if gains and exact.nats < found.nats else found
        else:
            fit = self.groups.best_fit(form)
            found = Estimate(fit.members, fit.own, self.groups, self.given, fit.nats)
            if self.measured.design.sigma_x is not None and fit.nats < math.inf:
                found = self._refitted(found, self.rows)
        if not (found.nats < math.inf or len(form.places) >= len(self.rows)):
            return None
        if not (shaped := self._shaped(found)) or not is_searched:
            return shaped
        residuals = shaped.data.residuals(shaped.values())
        is_plain = self.measured.design.sigma_x is None
        misfit = self._discrepancy.of(residuals, shaped.free) if is_plain else Misfit()
        nats = (
            shaped.nats - misfit.gain + (_leverage_nats(shaped, residuals) if is_scattered else 0)
        )
        return shaped._replace(nats=nats, misfit=misfit)

    def on_all_rows(self, found: Estimate) -> Estimate | None:
        """Refitted to all rows but its gross errors, which become the `outliers`."""
        (x, y, *_), is_grouped = self.data, len(found.members) > 1
        everything = Groups(self.groups.likelihood, self.codes)
        for attempt in range(2 * (len(y) > len(self.sample) or is_grouped)):
            residuals = self.data.residuals(everything.values(found.members, x))
            gross = () if self.noise.counts else find_misses(x, y, residuals).gross
            if attempt and gross == self.outliers:
                break
            self.outliers = sparing_groups(gross, self.codes)
            rows = np.delete(np.arange(len(y)), self.outliers)
            likelihood = Likelihood.of(self.data.take(rows), (), (self.given or 0) ** 2)
            groups, nats = Groups(likelihood, self.codes[rows]), found.nats
            found = self._refitted(found._replace(groups=groups), rows)._replace(nats=nats)
        return self._shaped(found)

    def _fitted(self, form: Predictor) -> Estimate:
        first = Estimate([form], np.zeros(len(form.places), bool), self.groups, self.given, 0.0)
        return self._refitted(first, self.rows)

    def _refitted(self, found: Estimate, rows: np.ndarray) -> Estimate:
        """Its `groups` must hold these rows."""
        # A searched form may have no best fit, but a constant that drifts off for a trifling gain.
        tolerance = 1e-5 if self.measured.template.holes else 1e-13
        if (sigma_x := self.measured.design.sigma_x) is None:
            return _polished(found, tolerance)
        data, sigma_x = self.data.take(rows), np.ascontiguousarray(sigma_x[rows].T)
        about, given = data.x, self.given and 1.0
        for _ in range(_MOST_LINEARISATIONS):
            predict, before = functools.partial(found.groups.values, found.members), found.nats
            effective = effective_rows(predict, data, sigma_x, about, self.given, found.free)
            groups = Groups(Likelihood.of(effective, (), given or 0.0), found.groups.codes)
            found, about = (
                _polished(found._replace(groups=groups, given=given), tolerance),
                effective.x,
            )
            if not abs(found.nats - before) > 1e-9 * len(rows):
                break
        return found

    def _shaped(self, found: Estimate) -> Estimate | None:
        """Within the user's shape. With groups it is only checked, not imposed."""
        if not (shape := self.measured.shape):
            return found
        span, likelihood = np.ptp(self.data.y), found.groups.likelihood
        if all(shape.violation(m.values(shape.points)) <= 1e-12 * span for m in found.members):
            return found

        def margins(predictor: Predictor) -> np.ndarray:
            return shape.margins(predictor.values(shape.points), _SAFETY * span)

        member, *others = found.members
        if others or not (within := fit_within(member, found.data, margins, 1e-8 * span)):
            return None
        after, before = (
            likelihood.nats(found.data.weigh(each.values(found.data.x))[0], found.free)
            for each in (within, member)
        )
        return found._replace(
            members=[within], nats=found.nats + after - before, is_constrained=True
        )

    @functools.cached_property
    def _discrepancy(self) -> Discrepancy:
        settings, likelihood = self.measured.problem.settings, self.groups.likelihood
        limits = settings.discrepancy_nats, settings.discrepancy_share
        return Discrepancy(likelihood, likelihood.data.x, *limits)


def sparing_groups(outliers: tuple[int, ...], codes: np.ndarray) -> tuple[int, ...]:
    """Those that are a minority of their group."""
    sizes, rows = np.bincount(codes), np.array(outliers, int)
    lost = np.bincount(codes[rows], minlength=len(sizes))
    return tuple(rows[(2 * lost < sizes)[codes[rows]]].tolist())


def _restricted(found: Estimate, has_exact: bool) -> Estimate:
    predictor, gains = restrict(found.members[0], found.groups.likelihood, has_exact)
    found = found._replace(members=[predictor], own=found.own[: len(predictor.places)])
    return found._replace(nats=found.nats - sum(gains.values()), gains=found.gains | gains)


def _polished(found: Estimate, tolerance: float) -> Estimate:
    form, likelihood = found.members[0], found.groups.likelihood
    if len(found.members) > 1:
        values = np.array([member.parameters for member in found.members], float)
        fit = found.groups.fit(form, values, found.own, tolerance)
        return found._replace(members=fit.members, nats=fit.nats)
    form = refine(form, likelihood.data)[0]
    loss, tuning = likelihood.fine_tuning(form)
    free = min(found.free, max(likelihood.rows - 1, 0)) if found.free < 2 else found.free
    return found._replace(members=[form], nats=likelihood.nats(loss, free) + tuning)


def _leverage_nats(found: Estimate, residuals: np.ndarray) -> float:
    """What leave-one-out errors add for constants that rest on a few rows, not on all alike."""
    if len(found.members) > 1:
        return 0.0
    values, jacobian = found.members[0].linearised(found.data.x)
    movable = np.nan_to_num(jacobian * found.data.weigh(values)[2], posinf=0, neginf=0)
    leverages = leverages_of(Decomposition.of(movable.T).left.T)
    inflated = residuals * (1 - leverages.mean()) / (1 - leverages)
    ratio = (inflated @ inflated + 1e-300) / (residuals @ residuals + 1e-300)
    return max(0.5 * len(residuals) * math.log(ratio), 0.0)
