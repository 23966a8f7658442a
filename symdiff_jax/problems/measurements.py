"""A user's table and options, made ready to search."""

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from symdiff_jax.formulas.postfix import HOLE
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.template import (
    Template,
    columns_named,
    may_use_any_column,
    parse_template,
    without_marks,
)
from symdiff_jax.formulas.terms import Sum, to_postfix
from symdiff_jax.problems.arranging import arrange, copies
from symdiff_jax.problems.design import MOST_GROUPS, PLAIN, Design
from symdiff_jax.problems.layout import Layout
from symdiff_jax.problems.limits import Limits
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.problem import Problem
from symdiff_jax.problems.shape import Shape
from symdiff_jax.problems.units import Dimensions, unit_in
from symdiff_jax.problems.variables import Variables
from symdiff_jax.statistics.laws import OWN_NATS, chosen_laws, templates_of
from symdiff_jax.statistics.noise import Data
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.sizes import check_size

_LOGISTIC = "1/(1 + exp(?))"  # A search for a probability is one for the log odds against it.
_SEARCH_POINTS, _FINAL_POINTS = 144, 6400  # At which a shape is checked.


@dataclasses.dataclass(frozen=True)
class Measurements:
    """The table in the user's units, with its rows shuffled as the problem's are.

    Attributes:
        data: Its distinct rows, and the `columns` that may matter.
        design: For those rows and columns.
        given_errors: Whether the weights are reciprocals of known errors.
        rows: For each of the user's rows, its index in `data`.
        template: The user's, over `columns`.
        marks: For the constants that it marks, whether they differ between groups.
        variables: How the problem's variables come from `columns`.
        guess: The user's, over those variables.
        compared: The user's rival formulas, likewise.
        units: Those of the columns and of the target, by name, where they have one.
        remarks: Which columns were dropped, and why.
    """

    data: Data
    design: Design
    columns: tuple[str, ...]
    target: str
    given_errors: bool
    rows: np.ndarray
    template: Template
    marks: Mapping[str, bool]
    variables: Variables
    problem: Problem
    guess: Template | None
    compared: tuple[Template, ...]
    shape: Shape | None
    units: Mapping[str, str]
    remarks: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: np.ndarray,
        y: np.ndarray,
        features: Sequence[str],
        target: str,
        options: Options,
        weights: np.ndarray | None,
        given_errors: bool,
        design: Design = PLAIN,
    ) -> Self:
        """See `find_law` for the arguments."""
        check_size(rows=len(y), columns=len(features))
        if given_errors and options.noise == "relative":
            raise InputError("given errors are absolute, so they rule out relative noise")
        noise = design.noise(options, y, weights)
        given_errors |= (is_counted := noise in ("poisson", "binomial"))
        if design.trials is not None:
            y, weights = y / design.trials, np.sqrt(design.trials)
        text = options.template or (_LOGISTIC if noise == "binomial" else HOLE)
        (text, marks), signs = without_marks(text, design.group), options.signs(features)
        texts = options.guess or text, *options.rivals()
        named = [
            *dict.fromkeys(features.index(n) for t in texts for n in columns_named(t, features))
        ]

        merged, may_merge = np.arange(len(y)), HOLE in text and design.is_plain and not is_counted
        if may_merge and (firsts := copies(table, y)) is not None:
            distinct, merged, counts = np.unique(firsts, return_inverse=True, return_counts=True)
            squares = np.bincount(merged, None if weights is None else weights**2)
            table, y, weights = (
                table[distinct],
                y[distinct],
                np.sqrt(squares / counts**given_errors),
            )
        order, used, dropped = arrange(table, y, named, not may_use_any_column(text), options.seed)
        kept, places = sorted(used), np.empty_like(order)
        places[order] = np.arange(len(order))
        columns, x = tuple(features[k] for k in kept), table.T[kept].take(order, axis=1)
        data = Data.of(x, y[order], None if weights is None else weights[order])
        design = design.take(order)
        if design.sigma_x is not None:
            design = design._replace(sigma_x=design.sigma_x[:, kept])

        limits = Limits.of(options.operators, options.max_size)
        template = searched = parse_template(text, columns, options.starts(), options.ranges())
        limits.check(template.skeleton)
        if target in template.names:
            raise InputError(
                f"the template names {target}, which is the target: leave out its side"
            )
        variables = Variables.plain(len(kept))
        if template.is_open:
            variables = Variables.with_shifts(data.x, [kept.index(k) for k in used])
            searched = Template.open(len(variables.sources))
        sources = [k for k, _ in variables.sources]
        names = [columns[k] for k in sources[: len(columns)]]
        shifted = data._replace(x=variables.values(data.x))
        problem = Problem.of(shifted, searched, limits, options.settings, noise, given_errors)

        units = {name: unit for name in (*features, target) if (unit := unit_in(name))}
        units |= options.given_units([*features, target])
        catalogue = () if options.template else chosen_laws(options.laws)
        laws = templates_of(catalogue, names, sources, problem.positive, noise == "binomial")
        coarse, fine = _shapes(data, columns, signs, options.target_range(), problem)
        problem = copy.replace(
            problem,
            laws=tuple(law for law in laws if not limits.first_banned(law.skeleton)),
            shape=coarse
            and coarse.rescaled(
                lambda x: variables.values(x) / problem.x_sizes[:, None], problem.y_size
            ),
            dimensions=Dimensions.of(
                [units.get(columns[k], "") for k in sources], units.get(target, "")
            )
            if template.is_open
            else None,
        )
        remarks = tuple(
            f"left out columns that {reason}: {listed([features[k] for k in which])}"
            for reason, which in dropped.items()
        )
        guess = parse_template(options.guess, names) if options.guess else None
        compared = tuple(_rival(text, names) for text in options.rivals())
        parts = template, marks, variables, problem, guess, compared, fine, units, remarks
        return cls(data, design, columns, target, given_errors, places[merged], *parts)

    def in_users_units(self, parts: Sequence[Sum]) -> list[Sum]:
        """What fills each hole. A number that overflows raises ArithmeticError."""
        sizes = self.problem.x_sizes, self.problem.y_size if self.template.is_open else 1.0
        return [self.variables.restore(part, *sizes, self.problem.positive) for part in parts]

    def form(self, template: Template, parts: Sequence[Sum], own: Sequence[float]) -> Predictor:
        """A template over the columns, with those parts and these values of its parameters."""
        return self.layout(template, parts).predictor(own, [to_postfix(p)[1] for p in parts])

    def layout(self, template: Template, parts: Sequence[Sum]) -> Layout:
        skeletons, count = [to_postfix(part)[0] for part in parts], len(self.columns)
        return Layout.of(template, skeletons, np.ones(count), 1.0, np.zeros(count, bool))

    @functools.cached_property
    def grouping(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The groups' labels in the user's order, and each row's index among them."""
        if self.design.labels is None:
            return (), np.zeros(len(self.data.y), int)
        labels, firsts, codes = np.unique(
            self.design.labels[self.rows], return_index=True, return_inverse=True
        )
        if len(labels) > MOST_GROUPS:
            raise InputError(f"a table may have at most {MOST_GROUPS:,} groups")
        order, shuffled = np.argsort(firsts), np.empty_like(codes)
        shuffled[self.rows] = np.argsort(order)[codes]
        return tuple(labels[order].tolist()), shuffled


def _shapes(
    data: Data,
    columns: Sequence[str],
    signs: Mapping[str, int],
    ends: tuple[float, float],
    problem: Problem,
) -> tuple[Shape | None, Shape | None]:
    """For the search, and for its finalists. Counts have a range of their own."""
    least, most = problem.noises[0].scaled(problem.y_size).range
    low, high = max(ends[0], least), min(ends[1], most)
    if low >= min(high, data.y.max()) and low > data.y.min() or high < data.y.min():
        raise InputError(f"no formula can follow the data and stay between {low:g} and {high:g}")
    rising = {columns.index(name): sign for name, sign in signs.items() if name in columns}
    if not rising and np.isinf([low, high]).all():
        return None, None
    coarse, fine = (Shape.of(data.x, rising, low, high, n) for n in (_SEARCH_POINTS, _FINAL_POINTS))
    return coarse, fine


def _rival(text: str, names: Sequence[str]) -> Template:
    if (template := parse_template(text, names)).holes:
        raise InputError("a formula to compare cannot have a hole")
    return copy.replace(template, law=text, nats=OWN_NATS)
