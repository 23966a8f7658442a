"""The methods under test. Each returns its one chosen formula, and the seconds that `fit` took."""

import math
import time
from typing import Any

import numpy as np
import sympy

from symdiff_jax.benchmarking.suites import Case
from symdiff_jax.compiled import NUM_CORES
from symdiff_jax.errors import InputError
from symdiff_jax.search.finding import Progress, find_law
from symdiff_jax.search.options import Options

Answer = tuple[Any, dict[str, float]]


def symdiff(case: Case, options: Options) -> Answer:
    """Also says when the search last improved, which is when it found what it returned."""
    found, least, started = dict[str, float](), math.inf, time.perf_counter()

    def watch(progress: Progress) -> None:
        nonlocal least
        if progress.best and progress.best.nats < least - 2:
            least = progress.best.nats
            found.update(
                found_at_candidates=progress.candidates,
                found_at_seconds=time.perf_counter() - started,
            )

    result = find_law(case.x, case.y, case.features, "target", options, on_progress=watch)
    seconds = time.perf_counter() - started
    return result.formula().sympy(), {"seconds": seconds, "candidates": result.candidates, **found}


def operon(case: Case, options: Options) -> Answer:
    """It computes in float32, so every column is first divided by its median magnitude."""
    try:
        from pyoperon.sklearn import SymbolicRegressor
    except ImportError as error:
        raise InputError("Operon needs the extra: pip install 'symdiff_jax[operon]'") from error
    x_sizes, y_size = (
        np.where((size := np.median(np.abs(a), axis=0)) > 0, size, 1.0) for a in (case.x, case.y)
    )
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,square,sqrt,exp,log,sin,cos,pow",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=30,
        population_size=500,
        epsilon=1e-9,
        model_selection_criterion="bayesian_information_criterion",
        generations=10**7,
        max_evaluations=10**12,
        max_time=math.ceil(options.time_limit or 10),
        n_threads=NUM_CORES,
        random_state=options.seed + 1,
    )
    started = time.perf_counter()
    model.fit(np.asfortranarray(case.x / x_sizes), case.y / y_size)
    seconds = time.perf_counter() - started
    scaled = {
        f"v{k}": sympy.Symbol(name) / size
        for k, (name, size) in enumerate(zip(case.features, x_sizes, strict=True))
    }
    text = model.get_model_string(model.model_, 16, list(scaled))
    return sympy.sympify(text, locals=scaled) * float(y_size), {"seconds": seconds}


METHODS = {"symdiff": symdiff, "operon": operon}
