"""A table and the user's options, made ready to search, and the way back to a `Result`."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.errors import InputError
from symdiff_jax.expressions.postfix import HOLE
from symdiff_jax.expressions.template import (
    Template,
    columns_named,
    may_use_any_column,
    parse_template,
)
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.columns import Variables
from symdiff_jax.search.frame import Frame
from symdiff_jax.search.front import make_front
from symdiff_jax.search.limits import Limits
from symdiff_jax.search.options import Options
from symdiff_jax.search.preparing import arrange, copies
from symdiff_jax.search.presenting import Presenter
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.task import Task
from symdiff_jax.sizes import check_size


class Study:
    """See `find_law` for the arguments.

    Attributes:
        rows: The table's rows, in the random order that the search has them in.
        scorer: Fits candidates to those that finalists are compared on.
        guess: The user's, over the search's variables.
    """

    def __init__(
        self,
        table: np.ndarray,
        y: np.ndarray,
        features: Sequence[str],
        target: str,
        options: Options,
        weights: np.ndarray | None,
        absolute: bool,
    ) -> None:
        check_size(rows=len(y), columns=len(features))
        self.features, self.target = tuple(features), target
        limits = Limits.of(options.operators, options.max_size)
        text = options.template or HOLE
        named = [features.index(name) for name in columns_named(options.guess or text, features)]
        distinct, counts = np.arange(len(y)), None
        if HOLE in text and not absolute and (firsts := copies(table, y)) is not None:
            distinct, counts = np.unique(firsts, return_counts=True)
            weights = np.sqrt(
                np.bincount(firsts, None if weights is None else weights**2)[distinct]
            )
            table, y = table[distinct], y[distinct]
        rows, ordered = arrange(table, y, named, not may_use_any_column(text), options.seed)
        self.rows, counts = distinct[rows], None if counts is None else counts[rows]
        kept = sorted(ordered)
        columns, x = [features[k] for k in kept], table.T[kept].take(rows, axis=1)
        data = Data.of(x, y[rows], None if weights is None else weights[rows])

        template = searched = parse_template(text, columns, options.starts(), options.ranges())
        limits.check(template.skeleton)
        if target in template.names:
            raise InputError(
                f"the template names {target}, which is the target: leave out its side"
            )
        variables = Variables.plain(len(kept))
        if template.is_open:
            variables = Variables.with_shifts(data.x, [kept.index(k) for k in ordered])
            searched = Template.open(len(variables.sources))
        names = [features[k] for k in ordered]
        self.guess = parse_template(options.guess, names) if options.guess else None

        additive = absolute or not template.holes
        task = Task.of(data._replace(x=variables.values(data.x)), additive)
        self.scorer = Scorer.of(
            task, Frame(searched, task.x_sizes, task.y_size, task.signed), limits
        )
        self.presenter = Presenter(data, columns, template, variables, task, absolute, counts)

    def result(self, entries: Sequence[Entry], candidates: int, deadline: float = np.inf) -> Result:
        """`entries` are by description length."""
        front, choice, entry = make_front(self.presenter, entries, self.scorer.limits, deadline)
        outliers = tuple(sorted(self.rows[list(entry.noise.outliers)].tolist()))
        return Result(tuple(front), choice, self.features, self.target, outliers, candidates)
