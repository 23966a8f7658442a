"""Runs the annealing kernel for a search: its rows, its starts, and entries from its trees."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import (
    Sum,
    constant,
    from_postfix,
    monomial,
    scale,
    substitute,
    values_of,
)
from symdiff_jax.search import annealing
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.scoring import pinned_score
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.search.surroundings import Surroundings
from symdiff_jax.search.trees import Rules, Trees, rounded
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import Data
from symdiff_jax.statistics.residuals import leverages_of


def annealed(state: State, annealers: Iterable[Annealer]) -> Rounds:
    """The rounds of a move that gives each of these a turn."""
    problem, settings = state.problem, state.settings
    is_plain = problem.template.is_open and not (problem.grouped or problem.shape)
    if not is_plain or len(problem.data.y) < settings.anneal_least:
        return
    found: Iterable[Entry] = ()
    for annealer in annealers:
        due = state.budget.spent + settings.anneal_wait
        # A sub-search has no named laws to give it the usual curves.
        is_curve = problem.num_variables == 1 and state.horizon == math.inf
        is_idle = state.budget.spent < settings.anneal_after or state.is_solved
        collect = list if is_idle or (is_curve and state.leader.leaves_noise) else annealer.order()
        # The trees of the last order are scored while the chains of this one run.
        entries = sorted(found, key=lambda entry: entry.nats)[: settings.annealed]
        state.record(entry for entry in entries if entry.is_pinned)
        yield [e.under(e.likelihood, True)._replace(parent=None) for e in entries]
        yield from state.pause(due)
        found = collect()


class Annealer:
    """Its trees are in the user's columns, or in the variables of a `reduction` of those.

    A tree stands "alone", beside a "plane", times "powers" of the variables, or for a "part" of a
    good formula.

    Attributes:
        move: The name that its entries get in their lineage.
        fronts: For each of the usual surroundings, the trees of its last turn, the best first.
    """

    def __init__(self, state: State, move: str, reduction: Reduction | None = None) -> None:
        self.state, self.move, self.reduction, self.turns = state, move, reduction, 0
        self.count = count = len(reduction.variables) if reduction else state.problem.num_variables
        self.rules = Rules.of(count, state.problem.limits.banned)
        plane = (constant(1.0, count),), *((monomial(1.0, count, (k, 1.0)),) for k in range(count))
        self.usual = {"alone": Surroundings(()), "plane": Surroundings(plane)}
        self.usual["powers"] = Surroundings(plane[1:], is_product=True)
        self.fronts, self.seen = dict[Surroundings, Trees](), set[int]()

    def order(self) -> Callable[[], Iterable[Entry]]:
        """Starts the chains. What it returns waits for them."""
        state, settings, rng = self.state, self.state.settings, self.state.guesses.rng
        best = state.rng.choice(state.champions)
        formulas = [] if self.reduction else [*self._parents()]
        kinds, self.turns = settings.surroundings[best.leaves_noise], self.turns + 1
        around = self.usual.get(kind := kinds[(self.turns - 1) % len(kinds)], self.usual["alone"])
        if kind == "part" and formulas:
            around, part = Surroundings.within(state.rng.choice(formulas[:4]), state.rng)
            formulas = [part] * len(formulas)
        chains = self._starts(around, formulas)

        data, size = best.likelihood.data, settings.anneal_rows[best.leaves_noise]
        if best.leaves_noise:
            data = summary(best, size, rng)
        else:  # Exact data suit any noise model, and each brings out other rows.
            data = data.take(rng.permutation(len(data.y))[:size])
            data = data._replace(noise=state.rng.choice(state.problem.noises))
        x, y, slopes = self._rows(data)
        if not (goal := around.goal(x, y, slopes)):
            return list
        sharpness = rng.permutation(np.geomspace(*settings.sharpness, settings.chains))
        steps, seed = settings.chain_steps[best.leaves_noise], int(rng.integers(2**62))
        front = Trees.blank(round(settings.dearest_tree / annealing.BAND))
        arguments = chains, sharpness, steps, x, goal, self.rules, front, seed
        wait = state.budget.crew.aside(lambda: annealing.anneal(*arguments))

        def collect() -> Iterable[Entry]:
            wait()
            energies = front.nats + len(y) / 2 * np.log(front.unexplained)
            order = np.argsort(energies)[: np.isfinite(energies).sum()]
            # An equal fit marks a longer spelling of the same function.
            firsts = np.unique(np.log(front.unexplained[order]).round(6), return_index=True)[1]
            trees = front.take(order[np.sort(firsts)[: settings.kept_trees]])
            if len(order) and around in self.usual.values():
                self.fronts[around] = trees
            # Under noise many trees fit alike, and the score must choose among them.
            most = None if best.leaves_noise else settings.annealed
            return itertools.islice(self._entries(trees, around, best.likelihood), most)

        return collect

    def _rows(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The trees' variables and target, and their Gauss-Newton weights."""
        problem, reduction = self.state.problem, self.reduction
        at = self.state.leader.predictor.values(data.x) if data.noise.counts else data.y
        x, y, slopes = data.x * problem.x_sizes[:, None], data.y * problem.y_size, data.weigh(at)[2]
        if reduction:
            y, slopes = reduction.inner(x, y), slopes * np.abs(values_of(reduction.multiplier, x))
            x = np.array([values_of(variable, x) for variable in reduction.variables])
        return np.ascontiguousarray(x), y, slopes

    def _parents(self) -> Iterator[Sum]:
        """In the user's units."""
        state, problem = self.state, self.state.problem
        for entry in (state.leader, *state.parents(state.settings.seeded_chains - 1)):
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

    def _entries(
        self, trees: Trees, around: Surroundings, likelihood: Likelihood
    ) -> Iterator[Entry]:
        """Those that are new."""
        problem = self.state.problem
        completed = around.completer(*self._rows(likelihood.data))
        for skeleton, numbers in map(trees.postfix, range(len(trees.nats))):
            if (key := hash((skeleton, around, likelihood))) in self.seen:
                continue
            self.seen.add(key)
            with contextlib.suppress(ArithmeticError, np.linalg.LinAlgError):
                formula = completed(from_postfix(skeleton, numbers, self.count))
                if self.reduction:
                    formula = self.reduction.whole(substitute(formula, self.reduction.variables))
                formula = in_units(formula, 1 / problem.x_sizes, 1 / problem.y_size)
                if problem.limits.allow(formula := sparsest(formula, problem.positive)):
                    yield pinned_score(problem, formula, likelihood, (self.move,))


def summary(best: Entry, size: int, rng: np.random.Generator) -> Data:
    """So many rows, drawn by priority sampling on their leverage, that tell as much as all do.

    A row with a chance of p stands for 1/p rows, and so gets more weight and less noise.
    """
    data = best.likelihood.data
    if len(data.y) <= size:
        return data
    leverages = leverages_of(best.linearisation[2])
    leverages += best.problem.settings.least_leverage * leverages.mean() + 1e-9
    priorities = leverages / (1 - rng.random(len(leverages)))
    order = np.argsort(-priorities)
    chances = np.minimum(leverages[order[:size]] / priorities[order[size]], 1)
    data, roots = data.take(order[:size]), np.sqrt(chances)
    fitted = best.predictor.values(data.x)
    return data._replace(y=fitted + roots * (data.y - fitted), weights=data.weights / roots)
