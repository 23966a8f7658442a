"""The one way from a table to a `Result`."""

import math
import random
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.compiled import NUM_CORES
from symdiff_jax.errors import InputError
from symdiff_jax.expressions.template import (
    Template,
    columns_named,
    may_use_any_column,
    parse_template,
)
from symdiff_jax.fitting.formula import Formula
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.columns import Variables
from symdiff_jax.search.curve_fit import curve_fit
from symdiff_jax.search.engine import Engine
from symdiff_jax.search.frame import Frame
from symdiff_jax.search.limits import Limits
from symdiff_jax.search.loading import PRIOR, Loader
from symdiff_jax.search.options import DEFAULTS, Options
from symdiff_jax.search.pieces import Guesses
from symdiff_jax.search.preparing import arrange
from symdiff_jax.search.presenting import Presenter
from symdiff_jax.search.proposals import Proposer
from symdiff_jax.search.scoring import Entry, Scorer
from symdiff_jax.search.seeds import open_seeds, template_seeds
from symdiff_jax.search.selection import finalists
from symdiff_jax.search.task import SEARCH_ROWS, Task


class Progress(NamedTuple):
    """A search after a round. `result()` is what it would return if it stopped there."""

    candidates: int
    share_done: float
    best: Entry | None
    result: Callable[[], Result]


def find_law(
    table: np.ndarray,
    y: np.ndarray,
    features: Sequence[str],
    target: str = "y",
    options: Options = DEFAULTS,
    weights: np.ndarray | None = None,
    absolute: bool = False,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Result:
    """Searches for the formula behind a table. Ctrl-C returns the best so far.

    Args:
        table: Finite inputs as (rows, features).
        y: The finite target.
        features: Distinct names for the inputs.
        target: The target's name.
        options: What to search for, and for how long.
        weights: Positive factors for the residuals. With them, noise is taken as additive.
        absolute: Whether the weights are reciprocals of known errors, not only relative.
        on_progress: Called after each round.
    """
    started, limit = time.monotonic(), options.time_limit or math.inf
    limits, threads = Limits.of(options.operators, options.max_size), options.threads or NUM_CORES
    text = options.template or options.guess or ""
    named = [features.index(name) for name in columns_named(text, features)]
    only_named = bool(options.template) and not may_use_any_column(text)
    rows, ordered = arrange(table, y, named, only_named, options.seed)
    kept = sorted(ordered)
    columns = [features[k] for k in kept]
    data = Data.of(
        table.T[kept].take(rows, axis=1), y[rows], None if weights is None else weights[rows]
    )

    if options.template:
        template = parse_template(options.template, columns, options.starts(), options.ranges())
        if target in template.names:
            raise InputError(
                f"the template names {target}, which is the target: write only the right-hand side"
            )
        limits.check(template.skeleton)
    if not options.template or template.is_open:
        template, variables = (
            Template.open(len(kept)),
            Variables.with_shifts(data.x, [kept.index(k) for k in ordered]),
        )
        searched = Template.open(len(variables.sources))
    else:
        searched, variables = template, Variables.plain(len(kept))
    loader = Loader(options.checkpoint if template.holes else PRIOR, limits.banned)
    task = Task.of(
        data._replace(x=variables.values(data.x)),
        additive=weights is not None or not template.holes,
    )
    scorer = Scorer.of(task, Frame(searched, task.x_sizes, task.y_size, task.signed), limits)
    presenter = Presenter(data, columns, template, variables, task, absolute)

    def result(entries: Sequence[Entry], candidates: int, deadline: float) -> Result:
        front, choice, entry = _front(presenter, entries, limits, deadline)
        outliers = tuple(sorted(rows[list(entry.noise.outliers)].tolist()))
        return Result(tuple(front), choice, tuple(features), target, outliers, candidates)

    if not template.holes:
        return result([curve_fit(scorer, options.seed, threads, started + limit)], 1, math.inf)

    # What is left to do after the search takes longer for more rows.
    reserve = min(0.05 + 3e-5 * len(task.data.y) + 2e-6 * len(y), 0.4 * limit)
    engine = Engine(
        Scorer.of(task.head(SEARCH_ROWS), scorer.frame, limits),
        options.seed,
        started + limit - reserve,
    )

    def make_proposer(rng: random.Random, guesses: Guesses) -> Proposer:
        proposer = loader.proposer(rng, guesses)
        # Loading a model may eat into the time limit, but never more than half of it.
        engine.deadline = max(engine.deadline, time.monotonic() + (limit - reserve) / 2)
        return proposer

    def finish(deadline: float = math.inf) -> Result:
        entries = finalists(scorer, engine.archive.leaders(), deadline - reserve / 2)
        return result(entries, engine.fitted, deadline)

    if searched.is_open:
        seeds = open_seeds(
            engine.task,
            engine.noises,
            parse_template(text, [features[k] for k in ordered]) if options.guess else None,
        )
    else:
        seeds = template_seeds(engine.task, template, engine.noises, engine.guesses)
    with np.errstate(all="ignore"):
        try:
            for _ in engine.run(seeds, make_proposer, options.candidates, threads):
                share = max(
                    engine.fitted / options.candidates, (time.monotonic() - started) / limit
                )
                on_progress(Progress(engine.fitted, min(share, 1), engine.archive.best, finish))
        except KeyboardInterrupt:
            if not engine.archive.best:
                raise
        return finish(engine.deadline + reserve)


def _front(
    presenter: Presenter, entries: Sequence[Entry], limits: Limits, deadline: float
) -> tuple[list[Formula], int, Entry]:
    """The front, the choice's place in it, and its entry. `entries` are by description length."""
    found: list[tuple[Formula, Entry]] = []
    for entry in entries:
        beaten = any(
            e.loss <= entry.loss and e.complexity.total <= entry.complexity.total for _, e in found
        )
        if beaten or (found and time.monotonic() > deadline):
            continue
        formula = presenter.formula(entry, on_all_rows=not found)
        if formula and (limits.max_size == math.inf or formula.size <= limits.max_size):
            found.append((formula, entry))
    if not found:
        within = " within operators and max_size" * limits.bind
        raise InputError(f"no formula that is finite on every row was found{within}")
    (chosen, entry), front = found[0], list[Formula]()
    for formula, other in sorted(found, key=lambda pair: (pair[0].size, pair[1].loss)):
        smaller = formula.size < chosen.size and formula.r2 < chosen.r2
        closer = (
            formula.size > chosen.size and other.loss < 0.98 * entry.loss and not entry.is_exact
        )
        new = not front or (formula.size > front[-1].size and formula.r2 > front[-1].r2)
        if formula is chosen or (new and (smaller or closer)):
            front.append(formula)
    return front, front.index(chosen), entry
