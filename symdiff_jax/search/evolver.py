"""Runs a population of `search.inversion` for a search, on another thread."""

import contextlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from symdiff_jax.formulas.postfix import MODEL_VARIABLES
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import Sum, constant, monomial, substitute
from symdiff_jax.search.inversion.edits import pattern_table
from symdiff_jax.search.inversion.library import small_trees
from symdiff_jax.search.inversion.nodes import node_nats
from symdiff_jax.search.inversion.population import Fronts, Plan, evolve
from symdiff_jax.search.inversion.spelling import formula_of, tree_of
from symdiff_jax.search.state import State
from symdiff_jax.statistics.noise import Data
from symdiff_jax.support.compiled import clock


def can_evolve(state: State) -> bool:
    problem = state.problem
    is_plain = problem.template.is_open and not problem.grouped
    is_long = len(problem.data.y) >= state.settings.invert_rows[0]
    return is_plain and is_long and problem.num_variables <= MODEL_VARIABLES


def is_wanted(state: State) -> bool:
    is_idle = state.leader.leaves_noise or state.is_solved or state.budget.is_nearly_over
    return state.budget.spent >= state.settings.invert_after and not is_idle


class Evolver:
    """Its trees approach the surest rows of a target, in some `columns` with the user's units."""

    def __init__(self, state: State, target: Data, columns: Sequence[int]) -> None:
        self.state, self.columns, self.fronts = state, list(columns), Fronts.blank()
        self.x = (target.x * state.problem.x_sizes[:, None])[self.columns]
        surest = np.argsort(-target.weights, kind="stable")[: state.settings.invert_rows[1]]
        self.points = np.ascontiguousarray(self.x[:, surest]), target.y[surest]

    def order(
        self, stints: int, misfit: np.ndarray, seeds: Iterable[Sum] = ()
    ) -> Callable[[], dict[bytes, Sum]]:
        """Starts a turn. What it returns waits for the best formulas, keyed by their shapes.

        Args:
            stints: The turn's length.
            misfit: What the search leaves of the target.
            seeds: Formulas in all the columns, to start from beside a constant.
        """
        problem, settings, budget = self.state.problem, self.state.settings, self.state.budget
        starts = [tree_of((constant(1.0, len(self.columns)),))]
        for formula in seeds:
            with contextlib.suppress(ArithmeticError):
                starts.append(tree_of(in_units(formula, problem.x_sizes)))
        sizes = settings.generations, settings.walks, settings.walk_steps, settings.invert_rows[0]
        parents = settings.parent_sharpness, settings.parent_spread
        knee = settings.least_knee * float(np.nanmedian(np.abs(misfit)))
        plan = Plan(*sizes, settings.walk_sharpness, settings.library, *parents, knee)
        alphabet, seed = (len(self.columns), problem.limits.banned), self.state.rng.getrandbits(62)

        def run() -> None:
            atoms = small_trees(*alphabet, settings.small_trees)
            tables = atoms, node_nats(*alphabet), pattern_table()
            for stint in range(stints):
                if not (budget.crew.is_dismissed or clock() > budget.deadline):
                    trees = np.array(starts[:1] if stint else starts)
                    evolve(self.fronts, trees, *self.points, *tables, plan, seed + stint)

        wait = budget.crew.aside(run)

        def collect() -> dict[bytes, Sum]:
            wait()
            found, count = {}, problem.num_variables
            bases = [(monomial(1.0, count, (k, 1.0)),) for k in self.columns]
            for tree in self.fronts.best(settings.handed_in):
                with contextlib.suppress(ArithmeticError):
                    formula = substitute(formula_of(tree, self.x), bases)
                    found[tree["code"].tobytes()] = in_units(formula, 1 / problem.x_sizes)
            return found

        return collect
