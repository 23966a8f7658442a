"""The `scipy` fitter, the paper's: differential evolution, then L-BFGS-B."""

import numpy as np
from scipy import optimize

from symdiff_jax.fitting.batch import Fit
from symdiff_jax.formulas.evaluator import count_constants, evaluate, evaluate_with_jacobian
from symdiff_jax.formulas.postfix import Skeleton, to_opcodes

BOUND = 10.0
RECIPE = {"popsize": 15, "maxiter": 100, "polish": False}


class _Best1Bin:
    """SciPy's default strategy, bred for a whole generation at once, not member by member."""

    def __call__(self, member: int, population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if member == 0:  # Members come in order, and the best is the first.
            size, count = population.shape
            members, draws = np.arange(size), rng.random((size, count + 3))
            first, second, forced = (draws[:, :3] * (size - 1, size - 2, count)).astype(int).T
            others = (members + 1 + np.array([first, second + (second >= first)])) % size
            mutants = population[0] + rng.uniform(0.5, 1) * np.subtract(*population[others])
            crossed = (draws[:, 3:] < 0.7) | (np.arange(count) == forced[:, None])
            self.trials = np.where(crossed, mutants, population)
        return self.trials[member]


def fit_scipy(skeleton: Skeleton, x: np.ndarray, y: np.ndarray, seed: int = 0) -> Fit:
    """Each generation is scored in one call, and the gradients are exact."""

    def losses(population: np.ndarray) -> np.ndarray:
        residuals = evaluate(skeleton, population.T, x) - y
        totals = np.einsum("...i,...i->...", residuals, residuals)
        return np.where(np.isfinite(totals), totals, np.inf)

    def loss_and_gradient(constants: np.ndarray) -> tuple[float, np.ndarray]:
        values, jacobian = evaluate_with_jacobian(skeleton, constants, x)
        loss, gradient = (values - y) @ (values - y), 2 * jacobian @ (values - y)
        return (loss, gradient) if np.isfinite(loss + gradient.sum()) else (np.inf, 0 * constants)

    bounds = [(-BOUND, BOUND)] * count_constants(skeleton, len(x))
    with np.errstate(all="ignore"):
        if not bounds:
            return Fit(np.empty(0), float(losses(np.empty(0))))
        rng = np.random.default_rng([seed, *to_opcodes([skeleton])[0].tolist()])
        rough = optimize.differential_evolution(
            losses,
            bounds,
            strategy=_Best1Bin(),
            **RECIPE,
            vectorized=True,
            updating="deferred",
            rng=rng,
        )
        options = {"maxiter": 100, "ftol": 1e-15, "gtol": 1e-10}
        polished = optimize.minimize(
            loss_and_gradient, rough.x, jac=True, method="L-BFGS-B", options=options
        )
    best = polished if polished.fun < rough.fun else rough
    return Fit(best.x, float(best.fun))
