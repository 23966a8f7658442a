"""One search on many processes or machines, through joblib.

Each island searches for an epoch from the formulas that it and its neighbour had, and hands back
its best. A task depends on its seed and its formulas alone, so it gives the same wherever it runs.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor

import numpy as np
lazy import joblib

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.postfix import is_valid
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.problem import Problem
from symdiff_jax.results.snapshots import Snapshot
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.loading import Loader
from symdiff_jax.search.loop import search
from symdiff_jax.search.moves import moves_of
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State
from symdiff_jax.search.stopping import is_done
from symdiff_jax.support.blas import one_blas_thread
from symdiff_jax.support.compiled import clock

_ATTEMPTS = 3  # At an epoch whose workers die.


def snapshot(entry: Entry) -> Snapshot:
    pieces = map(Piece.of, entry.parts)
    holes = tuple(
        (p.skeleton, tuple(p.starts[0].tolist()), tuple((~p.exact).tolist())) for p in pieces
    )
    return Snapshot(holes, entry.own, entry.problem.noises.index(entry.likelihood.noise))


def restored(snapshots: Sequence[Snapshot], problem: Problem) -> Iterator[Candidate]:
    """Those that suit the problem, which may not be the one that they came from."""
    count, template = problem.num_variables, problem.template
    for holes, own, noise in snapshots:
        if (len(holes), len(own)) == (len(template.holes), len(template.names)) and all(
            is_valid(tokens, count) and count_constants(tokens, count) == len(numbers) == len(free)
            for tokens, numbers, free in holes
        ):
            pieces = (
                Piece(tokens, np.array([n]), np.array(free, bool)) for tokens, n, free in holes
            )
            likelihood = problem.likelihood(problem.noises[noise % len(problem.noises)])
            yield Candidate(tuple(pieces), np.array([own]), likelihood, holds_exponents=True)


def explore(
    state: State, options: Options, earlier: Sequence[Snapshot], after_epoch: Callable[[], None]
) -> None:
    """Spends nearly all the state's budget on islands, and takes in their best after each epoch."""
    budget, count, problem = state.budget, options.islands, copy.replace(state.problem)
    kept, epoch, home = [list(earlier)] * count, 0, state.settings.home_share
    most = (1 - home) * budget.candidates
    deadline = budget.deadline - min(home * (budget.deadline - clock()), 1.0)
    while (
        length := min((most - budget.spent) / count, state.settings.epoch)
    ) >= 1 and clock() < deadline:
        ends, arrivals = (
            time.time() + deadline - clock(),
            [kept[k - 1][: state.settings.migrants] for k in range(count)],
        )
        tasks = {
            k: (problem, options, kept[k] + arrivals[k], (state.seed, epoch, k), int(length), ends)
            for k in range(count)
        }
        results, epoch, spent = _run(tasks), epoch + 1, budget.spent
        for k, (snapshots, _, _) in results.items():
            kept[k] = snapshots
        best = [*snapshots[: state.settings.finalists] for snapshots in kept]
        limits, budget.candidates, budget.deadline = (
            (budget.candidates, budget.deadline),
            math.inf,
            math.inf,
        )
        state.submit([c._replace(move="islands") for c in restored(best, state.problem)])
        state.settle()
        budget.candidates, budget.deadline = limits
        budget.spent = spent + sum(fitted for _, fitted, _ in results.values())
        after_epoch()
        if not results or all(done for *_, done in results.values()) or state.is_solved:
            break
    budget.candidates = min(budget.candidates, budget.spent + home * state.settings.epoch)


def _run(tasks: dict[int, tuple]) -> dict[int, tuple[list[Snapshot], int, bool]]:
    """A task whose worker is lost runs again. Failing that, its island keeps what it had."""
    results = {}
    for _ in range(_ATTEMPTS):
        waiting = [
            joblib.delayed(_epoch)(k, *task) for k, task in tasks.items() if k not in results
        ]
        try:
            for k, result in joblib.Parallel(-1, return_as="generator_unordered", batch_size=1)(
                waiting
            ):
                results[k] = result
            break
        except BrokenExecutor:
            continue
    return results


def _epoch(
    island: int,
    problem: Problem,
    options: Options,
    earlier: list[Snapshot],
    entropy: tuple[int, ...],
    length: int,
    ends: float,
) -> tuple[int, tuple[list[Snapshot], int, bool]]:
    """The island, with its best formulas, the number that it fitted, and whether it is done."""
    seed, settings = int(np.random.SeedSequence(entropy).generate_state(1)[0]), options.settings
    with np.errstate(all="ignore"), one_blas_thread(), Crew() as crew:
        budget = Budget(length, clock() + ends - time.time(), crew)
        loader = Loader(options, problem.limits.banned, budget)
        state = State(
            copy.replace(problem), settings, moves_of(settings), budget, loader.proposer, seed
        )
        for _ in search(state, [*restored(earlier, state.problem), *seeds(state)]):
            pass
        state.settle()
        done = bool(state.archive.best) and is_done(state)
    return island, ([*map(snapshot, state.archive.leaders())], budget.spent, done)
