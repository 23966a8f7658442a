"""Generations of short Metropolis walks, each on new rows and from the best trees so far.

A tree's energy is `sharpness * log(its typical residual) + its nats`. Generations take turns at
two losses, about 0 and about a good tree, and each kind keeps a front of its own.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.search.inversion import nodes
from symdiff_jax.search.inversion.edits import complete, rewrite
from symdiff_jax.search.inversion.library import Library, library_of
from symdiff_jax.search.inversion.loss import Rows, measure, refit, take_rows
from symdiff_jax.search.inversion.nodes import (
    LONGEST,
    NODE,
    blank_trees,
    copy_nodes,
    link,
    write_node,
)
from symdiff_jax.support.compiled import helper, hot, kernel
from symdiff_jax.support.randomness import seeded, uniform

BANDS = 130  # Of one nat each.
_LONGEST_PART = 14
_CENTRE_SHARPNESS = 6.0, 30.0
_KNEE_ROWS = 6  # The knee is the least distance from the centre among so many.


class Fronts(NamedTuple):
    """For each kind of loss and each band, the best tree and the logarithm of its loss."""

    trees: np.ndarray
    losses: np.ndarray

    @classmethod
    def blank(cls) -> Fronts:
        return cls(np.zeros((2, BANDS, LONGEST), NODE), np.full((2, BANDS), np.inf))

    def best(self, sharpnesses: Iterable[float]) -> Iterator[np.ndarray]:
        """At each sharpness, the tree of least energy in each front that has any."""
        for sharpness in sharpnesses:
            for trees, losses in zip(self.trees, self.losses, strict=True):
                if losses[band := np.argmin(np.arange(BANDS) + sharpness * losses)] < np.inf:
                    yield trees[band, : np.argmax(trees[band]["code"] == nodes.SCALE) + 1]


class Plan(NamedTuple):
    """See `Settings`."""

    generations: int
    walks: int
    steps: int
    rows: int
    sharpness: tuple[float, float]
    library: tuple[int, int, int]
    parent_sharpness: float
    spread: float
    least_knee: float


@kernel
def evolve(
    fronts: Fronts,
    starts: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    small: np.ndarray,
    nats: np.ndarray,
    patterns: np.ndarray,
    plan: Plan,
    seed: int,
) -> None:
    """Updates the fronts. Each of `starts` gets a walk. The first stands in for an empty front."""
    rng, order, spare = seeded(seed), np.empty(len(y), np.int64), blank_trees(3)
    found, losses, centre = blank_trees(BANDS), np.empty(BANDS), np.empty(len(y))
    for i in range(len(y)):
        order[i] = i
    for generation in range(plan.generations):
        kind = generation % 2
        for i in range(plan.rows):
            j = int(uniform(rng, i, len(y)))
            order[i], order[j] = order[j], order[i]
        knee = _place_centre(fronts, kind, nats, take_rows(x, y, y, 1.0, order), order, centre, rng)
        knee = max(knee, plan.least_knee)
        rows = take_rows(x, y, centre, knee, order[: plan.rows])
        library = library_of(_atoms(small, fronts, plan, nats, rng), nats, rows)
        _clear(losses)
        for k in range(-len(starts) * (generation < 2), plan.walks):
            start = starts[k] if k < 0 else _parent(fronts, starts, plan, k, rng)
            copy_nodes(start, 0, link(start, nats)[0], spare[0], 0)
            low, high = plan.sharpness
            sharpness = low * vector_math.power(high / low, uniform(rng, 0, 1))
            _walk(spare, rows, library, nats, patterns, sharpness, plan.steps, found, losses, rng)
        whole = take_rows(x, y, centre, knee, order)
        _judge(found, losses, whole, nats, fronts.trees[kind], fronts.losses[kind])


@hot
def _clear(losses: np.ndarray) -> None:
    for band in range(BANDS):
        losses[band] = np.inf


@hot
def _place_centre(
    fronts: Fronts,
    kind: int,
    nats: np.ndarray,
    whole: Rows,
    order: np.ndarray,
    centre: np.ndarray,
    rng: np.ndarray,
) -> float:
    """Fills it with zeros or, for the second kind, a simple tree's values. Returns a knee."""
    sharpness = uniform(rng, _CENTRE_SHARPNESS[0], _CENTRE_SHARPNESS[1])
    band = _draw(fronts.losses[0], sharpness, BANDS, 0.0, rng) if kind else -1
    root, knee = 0, np.inf
    if band >= 0:
        root = link(fronts.trees[0, band], nats)[0]
        nodes.evaluate(fronts.trees[0, band], root, whole.x, whole.values)
    for i in range(len(order)):
        centre[order[i]] = whole.values[root, i] if root else 0.0
        if i < _KNEE_ROWS:
            knee = min(knee, abs(whole.y[i] - centre[order[i]]) + 1e-9 * abs(whole.y[i]) or 1.0)
    return knee


@hot
def _draw(losses: np.ndarray, sharpness: float, bands: int, spread: float, rng: np.ndarray) -> int:
    """The band of least energy among the first so many, after up to `spread` is added to each.

    It is -1 if they are all empty.
    """
    best, least = -1, np.inf
    for band in range(bands):
        energy = band + sharpness * losses[band] + uniform(rng, 0, spread)
        if energy < least:
            best, least = band, energy
    return best


@helper
def _parent(
    fronts: Fronts, starts: np.ndarray, plan: Plan, walk: int, rng: np.ndarray
) -> np.ndarray:
    """The first walks go on from each front's best tree. Of the others, half take a simpler one."""
    kind, is_elite, sharpness = walk % 2, walk < 2, plan.parent_sharpness
    band = _draw(fronts.losses[kind], sharpness, BANDS, 0.0 if is_elite else plan.spread, rng)
    if not is_elite and uniform(rng, 0, 1) < 0.5:
        band = _draw(fronts.losses[kind], sharpness, int(uniform(rng, 0, band)), 0.0, rng)
    return fronts.trees[kind, band] if band >= 0 else starts[0]


@helper
def _atoms(
    small: np.ndarray, fronts: Fronts, plan: Plan, nats: np.ndarray, rng: np.ndarray
) -> np.ndarray:
    """The cheapest small trees, others at random, and parts of good trees, which often recur."""
    cheapest, others, parts = plan.library
    cheapest = min(cheapest, len(small))
    others = min(others, len(small) - cheapest)
    atoms, count = np.empty((cheapest + others + parts, _LONGEST_PART + 2), NODE), cheapest + others
    for k in range(count):
        pick = k if k < cheapest else int(uniform(rng, cheapest, len(small)))
        copy_nodes(small[pick], 0, small.shape[1] - 1, atoms[k], 0)
    for k in range(parts):
        tree = _parent(fronts, small, plan, 2 + k, rng)
        last = tree[int(uniform(rng, 0, link(tree, nats)[0]))].parent
        if tree[last].code != nodes.SCALE and 2 <= last - tree[last].start < _LONGEST_PART:
            at = copy_nodes(tree, tree[last].start, last, atoms[count], 0)
            if k % 3:
                wrapper = nodes.INVERSE if k % 3 == 1 else nodes.SQUARE
                at = write_node(atoms[count], at, wrapper, 0.0)
            write_node(atoms[count], at, nodes.SCALE, 1.0)
            count += 1
    return atoms[:count]


@hot
def _walk(
    spare: np.ndarray,
    rows: Rows,
    library: Library,
    nats: np.ndarray,
    patterns: np.ndarray,
    sharpness: float,
    steps: int,
    found: np.ndarray,
    losses: np.ndarray,
    rng: np.ndarray,
) -> None:
    """From the first of three spare trees. `found` keeps the best that it meets in each band."""
    trial, tree, draft = spare[0], spare[1], spare[2]
    (root, cost), energy, own_root = link(trial, nats), np.inf, 0
    for step in range(steps + 1):
        if step:
            pattern = patterns[int(uniform(rng, 0, len(patterns)))]
            hole, how = rewrite(tree, own_root, pattern, draft, rng)
            if hole < 0:
                continue
            root, cost = complete(draft, hole, how, library, nats, rows, 2 / sharpness, trial)
        if cost < BANDS:
            bar = vector_math.exp((energy - vector_math.log(uniform(rng, 0, 1)) - cost) / sharpness)
            loss, band = refit(trial, root, rows, bar), int(cost)
            if loss < losses[band]:
                losses[band] = loss
                copy_nodes(trial, 0, root, found[band], 0)
            if loss < bar:
                tree, trial, own_root = trial, tree, root
                energy = sharpness * vector_math.log(loss) + cost
        if energy == np.inf:
            return


@hot
def _judge(
    found: np.ndarray,
    losses: np.ndarray,
    whole: Rows,
    nats: np.ndarray,
    trees: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Makes a front of these trees, by all rows. An equal fit marks a longer spelling."""
    least = np.inf
    _clear(logs)
    for band in range(BANDS):
        if losses[band] < np.inf and abs(losses[band] / least - 1) > 1e-3:
            root, least = link(found[band], nats)[0], min(least, losses[band])
            copy_nodes(found[band], 0, root, trees[band], 0)
            logs[band] = vector_math.log(measure(trees[band], root, whole))
