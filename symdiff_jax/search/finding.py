"""The one way from a table to a `Result`."""

import dataclasses
import math
import random
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import threadpoolctl

from symdiff_jax.compiled import NUM_CORES
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.curve_fit import curve_fit
from symdiff_jax.search.engine import Engine
from symdiff_jax.search.loading import Loader
from symdiff_jax.search.options import DEFAULTS, Options
from symdiff_jax.search.pieces import Guesses
from symdiff_jax.search.proposals import Proposer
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
    started, limit = time.monotonic(), options.time_limit or math.inf
    study = Study(table, y, features, target, options, weights, absolute)
    scorer, template, threads = (
        study.scorer,
        study.scorer.frame.template,
        options.threads or NUM_CORES,
    )
    if not template.holes:
        return study.result([curve_fit(scorer, options.seed, threads, started + limit)], 1)

    # The time kept for what follows the search, which takes longer for more rows.
    reserve = 0.06 + 0.02 * (options.time_limit or 0) + 3e-5 * len(scorer.task.data.y)
    reserve = min(reserve + 2e-6 * len(y), 0.4 * limit)
    loader = Loader(options.checkpoint, scorer.limits.banned)

    def make_proposer(rng: random.Random, guesses: Guesses) -> Proposer:
        proposer = loader.proposer(rng, guesses)
        # Loading a model may eat into the time limit, but never more than half of it.
        engine.deadline = max(engine.deadline, time.monotonic() + (limit - reserve) / 2)
        return proposer

    sample = dataclasses.replace(scorer, task=scorer.task.head(SEARCH_ROWS))
    engine = Engine(sample, make_proposer, options.seed, started + limit - reserve)
    budget = options.candidates(len(sample.task.data.y), sample.task.num_variables)
    if template.is_open:
        seeds = open_seeds(sample.task, engine.noises, study.guess)
    else:
        seeds = template_seeds(sample.task, template, engine.noises, engine.guesses)
    # The search's matrices are small, and idle BLAS threads spin on the cores that it needs.
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        try:
            for _ in engine.run(seeds, budget, threads):
                shares = engine.fitted / budget, (time.monotonic() - started) / limit
                on_progress(Progress(engine.fitted, min(max(shares), 1), engine.archive.best))
        except KeyboardInterrupt:
            if not engine.archive.best:
                raise
        leaders, usable = engine.archive.leaders(), study.presenter.restored
        entries = finalists(scorer, leaders, usable, engine.deadline + reserve / 2)
        return study.result(entries, engine.fitted, engine.deadline + reserve)
