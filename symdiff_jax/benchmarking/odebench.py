"""ODEBench: does an answer reconstruct a trajectory, generalise to another, and equal the law?"""

import copy
import itertools
import json
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy import integrate
lazy import pysindy

from symdiff_jax.benchmarking.suites import Case, named_rng, values_of
from symdiff_jax.benchmarking.verdicts import judge
from symdiff_jax.odes.identifying import find_system
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.series import Series
from symdiff_jax.statistics.quality import r_squared
from symdiff_jax.support.errors import InputError

# From times, runs as (states, times) and the states' names, a system for each of its settings.
type Method = Callable[[np.ndarray, Sequence[np.ndarray], list[str], Options], dict[str, list[Any]]]

_END, _GOOD_R2, _MOST_CALLS = 10.0, 0.9, 30_000


class Problem(NamedTuple):
    name: str
    states: list[str]
    truth: list[Any]
    starts: list[list[float]]


def problems(folder: Path) -> Iterator[Problem]:
    for record in json.loads((folder / "odebench" / "systems.json").read_text()):
        states = [f"x_{k}" for k in range(record["dim"])]
        truth = [sympy.sympify(text) for text in record["substituted"][0]]
        yield Problem(str(record["id"]), states, truth, record["init"])


def run(
    folder: Path,
    methods: Sequence[str],
    options: Options,
    noise: float,
    rows: int,
    shard: slice,
    done: Sequence[dict[str, Any]],
) -> Iterator[dict[str, Any]]:
    """A record for each system and each setting of each method."""
    if unknown := set(methods) - set(_METHODS):
        raise InputError(f"for odebench, --method takes symdiff and pysindy, not {unknown.pop()}")
    times = np.linspace(0, 1, 20)
    symdiff(times, [np.exp(-times)[None]], ["x"], copy.replace(options, max_candidates=100))
    setting = {"suite": f"odebench, {rows} rows", "noise": noise, "seed": options.seed}
    setting |= {"time_limit": options.time_limit}
    finished = {
        (r["problem"], r["method"].split()[0]) for r in done if setting.items() <= r.items()
    }
    for problem, name in itertools.product(list(problems(folder))[shard], methods):
        if (problem.name, name) in finished:
            continue
        for label, scores in attempt(_METHODS[name], problem, options, noise, rows).items():
            names = {"method": f"{name} {label}".strip(), "problem": problem.name}
            yield setting | names | scores


def attempt(
    method: Method, problem: Problem, options: Options, noise: float, rows: int
) -> dict[str, dict[str, Any]]:
    """The scores of each of the method's settings."""
    _, states, truth, starts = problem
    times, fine = np.linspace(0, _END, rows), np.linspace(0, _END, 512)
    rng = named_rng(options.seed, problem.name)
    clean = [_solution(truth, states, start, fine) for start in starts]
    runs = [_solution(truth, states, start, times) for start in starts]
    runs = [run * (1 + noise * rng.standard_normal(run.shape)) for run in runs]
    started = time.perf_counter()
    from_one = method(times, runs[:1], states, options)
    seconds, from_both = time.perf_counter() - started, method(times, runs, states, options)

    def follows(system: list[Any], k: int) -> bool:
        path = _solution(system, states, starts[k], fine)
        centres = clean[k].mean(axis=1, keepdims=True)  # So that R2 is weighted by each variance.
        return r_squared((clean[k] - centres).ravel(), (path - centres).ravel()) > _GOOD_R2

    box = np.hstack(clean)
    x, tested = rng.uniform(box.min(axis=1), box.max(axis=1), (2, 512, len(states)))

    def is_law(side: Any, law: Any) -> bool:
        y, wanted = (values_of(law, states, points) for points in (x, tested))
        return judge(side, Case("", states, x, y, tested, wanted, law, y))["law"]

    return {
        label: {
            "reconstructs": follows(system, 0),
            "generalises": follows(system, 1),
            "laws": sum(map(is_law, from_both[label], truth, strict=True)),
            "equations": len(states),
            "seconds": seconds / len(from_one),
            "formula": str(from_both[label]),
        }
        for label, system in from_one.items()
    }


def symdiff(
    times: np.ndarray, runs: Sequence[np.ndarray], states: list[str], options: Options
) -> dict[str, list[Any]]:
    columns = dict(zip(states, np.hstack(runs), strict=True)) | {"t": np.tile(times, len(runs))}
    labels = np.repeat(np.arange(len(runs)).astype(str), len(times))
    system = find_system(Series.of(columns, "t", states, (), labels, 1), options)
    return {"": [side.sympy() for side in system.sides.values()]}


def sindy(
    times: np.ndarray, runs: Sequence[np.ndarray], states: list[str], options: Options
) -> dict[str, list[Any]]:
    """Twelve settings: smoothed differences or the weak form, two degrees and three thresholds."""
    systems = {}
    for is_weak, degree, threshold in itertools.product((False, True), (2, 3), (0.01, 0.05, 0.2)):
        library = pysindy.PolynomialLibrary(degree).fit(runs[0].T)
        terms = [
            sympy.prod(map(sympy.Pow, sympy.symbols(states), powers, strict=True))
            for powers in library.powers_.tolist()
        ]
        library = pysindy.PolynomialLibrary(degree)
        if is_weak:
            np.random.seed(options.seed)
            library = pysindy.WeakPDELibrary(library, spatiotemporal_grid=times, K=200)
        smoothing = pysindy.SmoothedFiniteDifference()
        model = pysindy.SINDy(pysindy.STLSQ(threshold, alpha=1e-3), library, smoothing)
        with warnings.catch_warnings(action="ignore"):
            rows = model.fit([run.T for run in runs], t=[times] * len(runs)).coefficients()
        label = f"({'weak' if is_weak else 'smoothed'}, degree {degree}, threshold {threshold})"
        systems[label] = [sympy.Add(*(row * terms)) for row in rows]
    return systems


_METHODS: dict[str, Method] = {"symdiff": symdiff, "pysindy": sindy}


def _solution(
    system: list[Any], states: list[str], start: list[float], times: np.ndarray
) -> np.ndarray:
    """(states, times), or NaN if it cannot be integrated in good time."""
    rates, calls = sympy.lambdify([sympy.symbols(states)], system), itertools.count()

    def limited(_: float, state: np.ndarray) -> list[float]:
        if next(calls) > _MOST_CALLS or not np.abs(state).max() < 1e30:
            raise ArithmeticError
        return rates(state)

    try:
        with warnings.catch_warnings(action="ignore"):
            path = integrate.solve_ivp(
                limited, (0, _END), start, "LSODA", times, rtol=1e-9, atol=1e-11
            ).y
        return path.reshape(len(states), len(times))
    except ArithmeticError, ValueError, AttributeError:
        return np.full((len(states), len(times)), np.nan)
