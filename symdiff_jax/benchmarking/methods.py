"""The methods under test. Each returns its one chosen formula, and the seconds that `fit` took."""

import copy
import json
import math
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sympy

from symdiff_jax.benchmarking.suites import Case
from symdiff_jax.problems.options import Options
from symdiff_jax.results.result import Result
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.progress import Progress
from symdiff_jax.support.compiled import NUM_CORES
from symdiff_jax.support.errors import InputError

type Method = Callable[[Case, Options], Answer]


class Answer(NamedTuple):
    expression: Any
    costs: dict[str, Any]
    result: Result | None = None


def symdiff(case: Case, options: Options) -> Answer:
    """Also says when the search last improved, which is when it found what it returned."""
    found, least, started = dict[str, Any](), math.inf, time.perf_counter()

    def watch(progress: Progress) -> None:
        nonlocal least
        if progress.best and progress.best.nats < least - 2:
            least = progress.best.nats
            found.update(
                lineage=progress.best.lineage,
                found_at_candidates=progress.candidates,
                found_at_seconds=time.perf_counter() - started,
            )

    table, options = (case.x, case.y, case.features, "target"), copy.replace(options, **case.told)
    result = find_law(*table, options, on_progress=watch, design=case.design)
    found |= {"seconds": time.perf_counter() - started, "candidates": result.candidates}
    return Answer(result.formula().sympy(), found | {"named": result.formula().law}, result)


def peer(name: str, python: str, case: Case, options: Options) -> Answer:
    """One of `peers.py`. Operon computes in float32, so columns are scaled to order one."""
    features, x = with_group_columns(case)
    y = case.y if case.design.trials is None else case.y / case.design.trials
    x_sizes, y_size = (np.where((s := np.median(np.abs(a), axis=0)) > 0, s, 1.0) for a in (x, y))
    scaled = {
        f"x{k}": sympy.Symbol(feature) / size
        for k, (feature, size) in enumerate(zip(features, x_sizes, strict=True))
    }
    problem = {
        "x": (x / x_sizes).tolist(),
        "y": (y / y_size).tolist(),
        "seconds": math.ceil(options.time_limit or (1 if options.max_candidates else 10)),
        "threads": NUM_CORES,
        "seed": options.seed + 1,
    }
    line = [python, "-I", str(Path(__file__).with_name("peers.py")), name]
    done = subprocess.run(line, input=json.dumps(problem), capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{python} cannot run {name}: {done.stderr[-200:]}")
    answer = json.loads(done.stdout.splitlines()[-1])
    formula = sympy.sympify(answer["formula"], locals=scaled) * float(y_size)
    return Answer(formula, {"seconds": answer["seconds"]})


def with_group_columns(case: Case, tested: bool = False) -> tuple[list[str], np.ndarray]:
    """For a method that knows no groups: the inputs, and a column that marks each group."""
    x, design = (case.test_x, case.test_design) if tested else (case.x, case.design)
    labels = [] if case.design.labels is None else np.unique(case.design.labels).tolist()[1:]
    marks = [design.labels == label for label in labels]
    return [*case.features, *(f"is {label}" for label in labels)], np.column_stack([x, *marks])
