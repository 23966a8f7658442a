"""The fitters on true skeletons, on one core, beside SciPy around one jitted JAX loss a skeleton.

python benchmarks/fitters.py SKELETONS [PROBLEMS [JAX_PROBLEMS]]
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize

from symdiff_jax.evaluation.metrics import score
from symdiff_jax.evaluation.tables import HEADINGS, markdown
from symdiff_jax.fitting.batch import Fit, fit_lm
from symdiff_jax.fitting.evolution import BOUND, RECIPE, fit_scipy
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.postfix import fold
from symdiff_jax.synthetic.bivariate import BivariateSource, read_skeletons

OPERATIONS = {"+": jnp.add, "-": jnp.subtract, "*": jnp.multiply, "/": jnp.divide, "**": jnp.power}
OPERATIONS |= {"sin": jnp.sin, "cos": jnp.cos, "exp": jnp.exp}
OPERATIONS |= {"log": lambda u: jnp.log(u * u + 1e-5) / 2}


def fit_jitted(skeleton, x, y):
    """The same recipe, written the obvious way: SciPy calls a compiled loss for each member."""

    def squared_error(constants):
        numbers, leaves = iter(constants), {"x1": x[0], "x2": x[1], "2": 2, "3": 3}

        def combine(token, *operands):
            if operands:
                return OPERATIONS[token](*operands)
            return next(numbers) if token == "C" else leaves[token]

        return jnp.nan_to_num(jnp.sum((fold(skeleton, combine) - y) ** 2), nan=jnp.inf)

    loss = jax.jit(squared_error)
    bounds = [(-BOUND, BOUND)] * skeleton.count("C")
    rough = optimize.differential_evolution(lambda c: float(loss(c)), bounds, **RECIPE, rng=0)
    with_gradient = jax.jit(jax.value_and_grad(squared_error))
    polished = optimize.minimize(with_gradient, rough.x, jac=True, method="L-BFGS-B")
    best = polished if polished.fun < rough.fun else rough
    return Fit(best.x, float(best.fun))


def main(path, count=120, jax_count=40):
    jax.config.update("jax_enable_x64", True)
    skeletons = read_skeletons(path)
    problems = BivariateSource(skeletons, None, seed=0).take(np.arange(len(skeletons)))
    rows = [["fitter", "problems", *HEADINGS[:-1], "ms a fit"]]
    runs = [("jitted JAX", fit_jitted, jax_count), ("scipy", fit_scipy, jax_count)]
    runs += [("scipy", fit_scipy, count), ("lm", fit_lm, count), ("lm", fit_lm, len(problems))]
    for name, fit, size in runs:
        tasks = list(zip(problems.skeletons, problems.x, problems.y, strict=True))[:size]
        fit(problems.skeletons[-1], *problems.points(-1))
        started = time.perf_counter()
        with np.errstate(all="ignore"):
            fits = [fit(*task) for task in tasks]
        milliseconds = 1e3 * (time.perf_counter() - started) / size
        pairs = zip(tasks, fits, strict=True)
        scores = [score(y, evaluate(s, found.constants, x)) for (s, x, y), found in pairs]
        means = (f"{mean:.3f}" for mean in np.mean(scores, axis=0)[:-1])
        rows.append([name, str(size), *means, f"{milliseconds:.2f}"])
    print(markdown(rows))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
