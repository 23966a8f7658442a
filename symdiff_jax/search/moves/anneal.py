"""Trees with exact numbers in the user's units, by simulated annealing on another thread.

On a few noisy rows, many forms with free constants fit as well as `(1 - exp(-a*(1 + b)))/(1 + b)`,
and fits seldom lead from them to it. That it needs no constant at all is what sets it apart.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import Sum, constant, from_postfix, monomial, scale
from symdiff_jax.search import annealing
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.scoring import pinned_score
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.search.surroundings import Surroundings
from symdiff_jax.search.trees import Rules, Trees, rounded
from symdiff_jax.statistics.noise import Data


def anneal(state: State) -> Rounds:
    problem, settings = state.problem, state.settings
    is_plain = problem.template.is_open and not (problem.grouped or problem.shape)
    if not is_plain or len(problem.data.y) < settings.anneal_least:
        return
    annealer, children, turns = _Annealer(state), list[Candidate](), itertools.count()
    while True:
        best, due = state.leader, state.budget.spent + settings.anneal_wait
        is_curve = problem.num_variables == 1 and best.leaves_noise
        is_idle = state.fitted < settings.anneal_after or is_curve or state.is_solved
        collect = list if is_idle else annealer.order(next(turns))
        yield children  # Those of the last order, while the chains of this one run.
        while state.budget.spent < due:
            yield []
        entries = collect()
        state.record(entry for entry in entries if entry.is_pinned)
        children = [e.under(e.likelihood, True)._replace(parent=None) for e in entries]


class _Annealer:
    """For each of the usual surroundings, `fronts` holds the trees of its last turn, best first."""

    def __init__(self, state: State) -> None:
        count = state.problem.num_variables
        self.state, self.rules = state, Rules.of(count, state.problem.limits.banned)
        plane = (constant(1.0, count),), *((monomial(1.0, count, (k, 1.0)),) for k in range(count))
        self.usual = Surroundings(()), Surroundings(plane[1:], True), Surroundings(plane)
        self.fronts, self.seen = dict[Surroundings, Trees](), set[int]()

    def order(self, turn: int) -> Callable[[], list[Entry]]:
        """Starts the chains. What it returns waits for them."""
        state, settings, rng = self.state, self.state.settings, self.state.guesses.rng
        best, formulas = state.leader, [*self._in_users_units(settings.seeded_chains)]
        around = self.usual[turn % 4] if turn % 4 < 3 else Surroundings(())
        if turn % 4 == 3 and formulas:
            around, part = Surroundings.within(state.rng.choice(formulas[:4]), state.rng)
            formulas = [part] * len(formulas)
        chains = self._starts(around, formulas)

        # Exact data suit any noise model, and each brings out other rows.
        noise = best.likelihood.noise if best.leaves_noise else state.rng.choice(state.noises)
        x, y, slopes = self._rows(best.likelihood.data._replace(noise=noise))
        rows = rng.permutation(len(y))[: settings.anneal_rows[best.leaves_noise]]
        if best.leaves_noise:  # With less noise, these rows tell as much as all do.
            fitted = best.predictor.values(best.likelihood.data.x) * state.problem.y_size
            y = fitted + (y - fitted) * math.sqrt(len(rows) / len(y))
        x = np.ascontiguousarray(x[:, rows])
        if not (goal := around.goal(x, y[rows], slopes[rows])):
            return list
        sharpness = rng.permutation(np.geomspace(*settings.sharpness, settings.chains))
        steps, seed = settings.chain_steps[best.leaves_noise], int(rng.integers(2**62))
        front = Trees.blank(round(settings.dearest_tree / annealing.BAND))
        arguments = chains, sharpness, steps, x, goal, self.rules, front, seed
        wait = state.budget.aside(lambda: annealing.anneal(*arguments))

        def collect() -> list[Entry]:
            wait()
            energies = front.nats + len(rows) / 2 * np.log(front.unexplained)
            order = np.argsort(energies)[: np.isfinite(energies).sum()]
            # An equal fit marks a longer spelling of the same function.
            firsts = np.unique(np.log(front.unexplained[order]).round(6), return_index=True)[1]
            trees = front.take(order[np.sort(firsts)[: settings.kept_trees]])
            if len(order) and around in self.usual:
                self.fronts[around] = trees
            return list(itertools.islice(self._entries(trees, around), settings.annealed))

        return collect

    def _rows(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the user's units, with their Gauss-Newton weights."""
        problem = self.state.problem
        at = self.state.leader.predictor.values(data.x) if data.noise.counts else data.y
        return data.x * problem.x_sizes[:, None], data.y * problem.y_size, data.weigh(at)[2]

    def _in_users_units(self, count: int) -> Iterator[Sum]:
        problem = self.state.problem
        for entry in (self.state.leader, *self.state.parents(count - 1)):
            with contextlib.suppress(ArithmeticError):
                formula = in_units(entry.spelled[0], problem.x_sizes, problem.y_size)
                yield sparsest(formula, problem.positive)

    def _starts(self, around: Surroundings, formulas: list[Sum]) -> Trees:
        """These formulas, trees of the last turn, and for the other chains one variable."""
        settings, rng = self.state.settings, self.state.guesses.rng
        chains = Trees.blank(settings.chains)
        for k, formula in enumerate(formulas):
            with contextlib.suppress(ArithmeticError):
                plain = scale(formula, 1 / abs(formula[0].coefficient))
                chains.write(k, rounded(plain, rng.choice((settings.plain_slack, math.inf))))
        if earlier := self.fronts.get(around):
            picks = earlier.take(rng.integers(len(earlier.nats), size=settings.continued_chains))
            for field, picked in zip(chains, picks, strict=True):
                field[-len(picked) :] = picked
        return chains

    def _entries(self, trees: Trees, around: Surroundings) -> Iterator[Entry]:
        """Those that are new."""
        problem, best = self.state.problem, self.state.leader
        whole = around.completer(*self._rows(best.likelihood.data))
        for k in range(len(trees.nats)):
            with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
                skeleton, numbers = trees.postfix(k)
                if (key := hash((skeleton, around))) in self.seen:
                    continue
                self.seen.add(key)
                formula = whole(from_postfix(skeleton, numbers, problem.num_variables))
                formula = in_units(formula, 1 / problem.x_sizes, 1 / problem.y_size)
                if problem.limits.allow(formula := sparsest(formula, problem.positive)):
                    yield pinned_score(problem, formula, best.likelihood, ("anneal",))
