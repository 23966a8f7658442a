"""Turns a finalist into a form in the user's units, and its estimate into a `Formula`."""

import copy
import itertools
import re
from collections.abc import Sequence

import numpy as np

from symdiff_jax.fitting.batch import fit_from
from symdiff_jax.fitting.refinement import refine
from symdiff_jax.formulas.parameters import Parameter, is_free
from symdiff_jax.formulas.predictor import Predictor, bounds_of
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.problems.units import units_of_constants
from symdiff_jax.results.error_curve import ErrorCurve
from symdiff_jax.results.estimation import Estimate, Estimator
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.uncertainty import estimate_uncertainty
from symdiff_jax.statistics.quality import r_squared


class Presenter(Estimator):
    def form(self, template: Template, parts: Sequence[Sum], own: Sequence[float]) -> Predictor:
        """See `Measurements.form`. No hole's coefficient repeats one of the template's."""
        predictor = self.measured.form(template, parts, own)
        for hole in self.measured.layout(template, parts).holes if own else ():
            predictor = self._without_repeat(predictor, hole)
        return predictor

    def formula(self, found: Estimate, law: str, is_searched: bool) -> Formula | None:
        """None if it is not finite on every row that is kept."""
        measured, labels, data = self.measured, self.measured.grouping[0], found.data
        predicted = copy.replace(self.groups, codes=self.codes).values(found.members, self.data.x)
        rows = measured.rows[~np.isin(measured.rows, self.outliers)]
        y, predicted = self.data.y[rows], predicted[rows]
        if not np.isfinite([predicted.sum(), np.sum([m.numbers for m in found.members])]).all():
            return None
        quality = r_squared(y, predicted), float(np.sum((y - predicted) ** 2))
        x = self.data.x if measured.design.sigma_x is not None else data.x
        box, taken = np.array([x.min(axis=1), x.max(axis=1)]), (*measured.columns, measured.target)
        doubts_exponents = bool(measured.template.holes) and not law
        drift = measured.problem.settings.drift * is_searched
        members = []
        for member, uncertainty in zip(
            found.members, estimate_uncertainty(found, doubts_exponents), strict=True
        ):
            formula = Formula(
                with_plain_names(member, taken), measured.columns, uncertainty, *quality, box
            )
            formula = formula.without_unused_columns()
            used = [measured.columns.index(name) for name in formula.columns]
            curve = (
                None
                if data.noise.counts
                else ErrorCurve.of(data.x[used], formula.predictor, data.weights)
            )
            uncertainty = formula.uncertainty._replace(curve=curve, drift=drift)
            members.append(copy.replace(formula, uncertainty=uncertainty, law=law))
        first, units = members[0], measured.units
        constants = [parameter.name for parameter in first.predictor.parameters]
        if units.keys() & {*first.columns, measured.target}:
            given = [units.get(name, "") for name in first.columns]
            found_units = units_of_constants(first.predictor, given, units.get(measured.target, ""))
            first = copy.replace(first, units=dict(zip(constants, found_units, strict=True)))
        own = tuple(itertools.compress(constants, found.own))
        return copy.replace(first, own=own, groups=dict(zip(labels, members, strict=False)))

    def _without_repeat(self, predictor: Predictor, hole: slice) -> Predictor:
        """In `a*?` the hole's own coefficient only repeats `a`, so it becomes 1."""
        numbers, likelihood = list(predictor.numbers), self.groups.likelihood
        if not (numbers[hole] and is_free(numbers[hole.start])):
            return predictor
        numbers[hole.start], data = 1.0, likelihood.data
        trial = Predictor(predictor.skeleton, tuple(numbers))
        start = fit_from(trial.skeleton, np.array([numbers]), data, trial.owners).constants
        trial, loss, _ = refine(
            trial.at(start[trial.places].clip(*bounds_of(trial.parameters))), data
        )
        allowed = refine(predictor, data)[1] * (1 + 1e-6) + 1e-24 * likelihood.total
        return trial if loss <= allowed else predictor


def with_plain_names(predictor: Predictor, columns: Sequence[str]) -> Predictor:
    """Each parameter keeps its name, unless a search gave it that or a column has the same."""
    given = [parameter.name for parameter in predictor.parameters]
    spare = (name for k in itertools.count(1) if (name := f"c{k}") not in (*columns, *given))
    names = {name: re.sub(r"^(p\d)_$", r"\1", name) for name in given}
    names = {
        old: next(spare) if old[0] == "?" else new + "_0" * (new in columns)
        for old, new in names.items()
    }
    numbers = (
        Parameter.named(names[n.name], n, n.bounds) if isinstance(n, Parameter) else n
        for n in predictor.numbers
    )
    return Predictor(predictor.skeleton, tuple(numbers))
