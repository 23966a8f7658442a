"""The best fit that has a known shape, by sequential quadratic programming."""

from collections.abc import Callable

import numpy as np
lazy from scipy import optimize

from symdiff_jax.fitting.refinement import Decomposition, Linearisation
from symdiff_jax.formulas.predictor import Predictor, bounds_of
from symdiff_jax.statistics.noise import Data

_EXCHANGES, _ADDED = 12, 24


def fit_within(
    predictor: Predictor, data: Data, margins: Callable[[Predictor], np.ndarray], slack: float
) -> Predictor | None:
    """From the unconstrained fit, until no margin is below `-slack`. None if that fails.

    The margins are far too many to impose at once, so each round adds those that are most broken.
    """
    loss, start = data.weigh(predictor.values(data.x))[0] + 1e-300, np.array(predictor.parameters)
    svd = Decomposition.of(Linearisation.of(predictor, data).jacobian @ predictor.uses.T)
    root, bounds = svd.root * loss**0.5, bounds_of(predictor.parameters)

    def at(u: np.ndarray) -> Predictor:
        return predictor.at((start + root @ u).clip(*bounds))

    def cost(u: np.ndarray) -> float:
        return float(np.log(np.fmin(data.weigh(at(u).values(data.x))[0] / loss + 1e-300, 1e300)))

    u, active = np.zeros(root.shape[1]), np.empty(0, int)
    for _ in range(_EXCHANGES if len(u) else 0):
        found = margins(at(u))
        if found.min() >= -slack:
            return at(u)
        broken = np.flatnonzero(found < -slack)
        active = np.union1d(active, [found.argmin(), *broken[:: -(-len(broken) // _ADDED)]])
        size = np.abs(found[active]).max()
        limits = {"type": "ineq", "fun": lambda u, k=active, s=size: margins(at(u))[k] / s}
        options = {"maxiter": 60, "ftol": 1e-12}
        u = optimize.minimize(cost, u, method="SLSQP", constraints=limits, options=options).x
    return None
