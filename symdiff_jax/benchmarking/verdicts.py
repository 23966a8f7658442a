"""Judges one returned formula: how well it predicts, and whether it is the law."""

from typing import Any

import numpy as np
import sympy

from symdiff_jax.benchmarking.suites import Case, values_of
from symdiff_jax.fitting.batch import fit_from
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton
from symdiff_jax.formulas.predictor import FIXED
from symdiff_jax.formulas.template import FUNCTIONS
from symdiff_jax.results.exports import count_nodes
from symdiff_jax.statistics.noise import LOGNORMAL, Data, Noise
from symdiff_jax.statistics.quality import r_squared

_FIT, _LAW, _LAW_MEDIAN = 1.19e-7, 1e-12, 1e-7
_JOINTS = {sympy.Add: "+", sympy.Mul: "*", sympy.Pow: "**", sympy.Min: "min", sympy.Max: "max"}


def judge(expression: Any, case: Case) -> dict[str, Any]:
    r2 = r_squared(case.test_y, values_of(expression, case.features, case.test_x))
    nodes = count_nodes(expression)
    verdict = {"r2": r2 if np.isfinite(r2) else None, "nodes": nodes}
    if case.truth is None:
        return verdict
    fits = 1 - r2 <= _FIT
    return verdict | {
        "fit": fits,
        "law": nodes <= 2 * count_nodes(case.truth) + 6 and _refits(expression, case, fits),
    }


def _refits(expression: Any, case: Case, fits: bool) -> bool:
    """Whether refitting its constants on clean points makes it exact, moving them little."""
    assert case.clean is not None
    try:
        skeleton, numbers, free = _postfix(expression, case.features)
    except KeyError, TypeError:  # Imaginary parts, infinities and the like.
        return False
    start = np.array(numbers)
    owners = np.where(free, np.arange(len(free)), FIXED).astype(np.int64)
    data = Data.of(case.x.T, case.clean)
    sizes = np.abs(case.clean[case.clean != 0])
    versions = (
        data._replace(weights=data.weights / sizes.max()),
        data._replace(noise=Noise(LOGNORMAL, float(np.quantile(sizes, 0.1)))),
    )
    for constants in (
        start,
        *(fit_from(skeleton, start[None], v, owners, tolerance=1e-12).constants for v in versions),
    ):
        predicted = evaluate(skeleton, constants, case.test_x.T)
        with np.errstate(all="ignore"):
            close = (
                np.median(np.abs(predicted - case.test_y) / np.maximum(np.abs(case.test_y), 1e-300))
                <= _LAW_MEDIAN
            )
        steady = fits or bool((np.abs(constants - start) <= np.abs(start) / 2).all())
        if close and steady and 1 - r_squared(case.test_y, predicted) <= _LAW:
            return True
    return False


def _postfix(expression: Any, features: list[str]) -> tuple[Skeleton, list[float], list[bool]]:
    """Every number is free to move, except a whole exponent."""
    tokens, numbers, free = list[str](), list[float](), list[bool]()

    def write(node: Any, exponent: bool = False) -> None:
        if node.is_number:
            tokens.append("C")
            numbers.append(float(node))
            free.append(not (exponent and numbers[-1] % 1 == 0))
        elif node.is_Symbol:
            tokens.append(VARIABLES[features.index(node.name)])
        else:
            joint = _JOINTS.get(node.func)
            for place, argument in enumerate(node.args if joint else node.args[:1]):
                write(argument, exponent=joint == "**" and place == 1)
                tokens.extend(
                    [joint] * bool(place) if joint else map(str, FUNCTIONS[node.func.__name__])
                )

    write(expression)
    return tuple(tokens), numbers, free
