"""Switches each move off in turn, on problems that the whole search solves.

python benchmarks/moves.py [LAWS [CANDIDATES]]

The problems are laws of the `fields` suite that take the search some work, and curves with waves,
peaks, breaks and gross errors. One is solved once a formula scores as well as the whole search's.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np

from symdiff_jax.benchmarking.suites import cases
from symdiff_jax.evaluation.tables import markdown
from symdiff_jax.problems.options import Options
from symdiff_jax.search.finding import find_law
from symdiff_jax.settings import Settings

EASY = 150  # A law that is found within so many candidates tells the moves apart too little.
NEAR = 8  # Nats.


class Solved(Exception):
    pass


def curves():
    rng = np.random.default_rng(0)
    t, (u, v) = np.linspace(1, 10, 200), rng.uniform(-4, 4, (2, 200))
    noise = rng.normal(0, 0.03, 200)
    yield t, 2 * np.sin(41.3 * t + 1) + 0.7 + noise
    yield t, 1 + 3 * np.exp(-9 * (t - 3) ** 2) + np.exp(-20 * (t - 7) ** 2) + noise
    yield t, 1.3 + 2.2 * (t > 6.1) + noise
    yield t, np.where(np.arange(200) % 70 == 9, -999, 3 * t / (2 + t) + noise)
    yield np.c_[u, v], np.sin(5.3 * u - 7.9 * v) + noise
    yield u / 4, 1.7 * np.sinh(u / 5)
    yield np.c_[u, v], (0.7 * u * v - 1.2 * u + 2.1 * v + 1) / (1 + 0.3 * u**2 + 0.4 * v**2)


def history(x, y, settings, candidates, goal=-np.inf):
    """The leader after each round, and the candidates so far, until the goal is met."""
    x, steps = np.reshape(x, (len(y), -1)), []

    def watch(progress):
        steps.append((progress.best, progress.candidates))
        if progress.best.nats <= goal:
            raise Solved

    with contextlib.suppress(Solved):
        options = Options(max_candidates=candidates, settings=settings)
        find_law(x, y, [f"x{k}" for k in range(x.shape[1])], options=options, on_progress=watch)
    return steps


def problems(laws, candidates):
    """Each with its goal, and the candidates that the whole search needs for that."""

    def measured(x, y):
        steps = history(x, y, Settings(), candidates)
        best = steps[-1][0]
        goal = best.nats + NEAR
        return best, (x, y, goal, next(spent for entry, spent in steps if entry.nats <= goal))

    yield from (measured(x, y)[1] for x, y in curves())
    for case in cases("fields", Path(), 0.0, 0):
        best, problem = measured(case.x[:200], case.y[:200])
        if best.is_exact and problem[-1] > EASY:
            yield problem
            if not (laws := laws - 1):
                return


def main(laws=14, candidates=1000):
    chosen, whole = list(problems(laws, candidates)), Settings()
    rows = [["without", f"solved, of {len(chosen)}", "mean candidates"]]
    rows.append(["nothing", str(len(chosen)), f"{np.mean([p[-1] for p in chosen]):.0f}"])
    for move in (*whole.shares, *whole.reactions):
        ends = [
            history(x, y, whole.without(move), candidates, goal)[-1] for x, y, goal, _ in chosen
        ]
        solved = [best.nats <= problem[2] for (best, _), problem in zip(ends, chosen, strict=True)]
        spent = np.where(solved, [count for _, count in ends], candidates)
        rows.append([move, str(sum(solved)), f"{spent.mean():.0f}"])
        print(*rows[-1], file=sys.stderr, flush=True)
    print(markdown(rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
