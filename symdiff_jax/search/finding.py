"""The one way from a table to a `Result`."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import threadpoolctl

from symdiff_jax.compiled import NUM_CORES, clock
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.breeding import Breeder
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.curve_fit import curve_fit
from symdiff_jax.search.detours import search_with_detours
from symdiff_jax.search.engine import Engine
from symdiff_jax.search.loading import Loader
from symdiff_jax.search.options import DEFAULTS, Options
from symdiff_jax.search.scoring import Entry
from symdiff_jax.search.seeds import open_seeds, template_seeds
from symdiff_jax.search.selection import finalists
from symdiff_jax.search.study import Study
from symdiff_jax.search.task import SEARCH_ROWS

_BLAS = threadpoolctl.ThreadpoolController().select(user_api="blas")


class Progress(NamedTuple):
    """A search after a round."""

    candidates: int
    share_done: float
    best: Entry | None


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
        weights: Positive factors for the residuals.
        absolute: Whether the weights are reciprocals of known errors, not only relative. Then
            noise is taken as additive.
        on_progress: Called after each round.
    """
    started, limit = clock(), options.time_limit or math.inf
    study = Study(table, y, features, target, options, weights, absolute)
    scorer, threads = study.scorer, options.threads or NUM_CORES
    if not scorer.frame.template.holes:
        return study.result([curve_fit(scorer, options.seed, threads, started + limit)], 1)

    # The time kept for what follows the search, which takes longer for more rows.
    reserve = 0.06 + 0.02 * (options.time_limit or 0) + 3e-5 * len(scorer.task.data.y)
    reserve = min(reserve + 2e-6 * len(y), 0.4 * limit)
    task = scorer.task.head(SEARCH_ROWS)
    most = options.candidates(len(task.data.y), task.num_variables)
    budget = Budget(most, started + limit - reserve, threads)
    loader = Loader(options.checkpoint, scorer.limits.banned, budget)
    breeder = Breeder(dataclasses.replace(scorer, task=task), loader.proposer, options.seed)
    engine = Engine(breeder, budget)
    if (template := scorer.frame.template).is_open:
        rounds = search_with_detours(engine, open_seeds(task, breeder.noises, study.guess))
    else:
        rounds = engine.run(template_seeds(task, template, breeder.noises, breeder.guesses))
    # The search's matrices are small, and idle BLAS threads spin on the cores that it needs.
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        try:
            for _ in rounds:
                shares = budget.spent / most, (clock() - started) / limit
                on_progress(Progress(budget.spent, min(max(shares), 1), engine.archive.best))
        except KeyboardInterrupt:
            if not engine.archive.best:
                raise
        entries = finalists(scorer, engine.archive.leaders(), budget.deadline + reserve / 2)
        return study.result(entries, budget.spent, budget.deadline + reserve)
