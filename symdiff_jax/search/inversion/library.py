"""Small expressions, and the lookup of the one that is nearest to some wanted values."""

import functools
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.search.inversion.loss import Rows, typical
from symdiff_jax.search.inversion.nodes import CODES, NODE, ONE, evaluate, link, node_nats
from symdiff_jax.support.compiled import helper, hot, kernel, reduction
from symdiff_jax.support.linalg import dot, total

# X is any leaf, F any function, B a sum, difference or product, and I an inverse or nothing.
_SHAPES = ("X", "X F", "X X I B", "X X I B F", "X F F", "X I X F B", "X X I B X I B")
_FUNCTIONS = ("square", 0), ("sqrt", 0), ("ln", 0), ("exp", 1), ("exp", -1), ("sin", 1), ("cos", 1)
_NOTHING, _WIDTH, _PROBES = -1, 10, 4
_TINY = 1e-8  # Products of smaller values would be subnormal in 32 bits, which is slow.


class Library(NamedTuple):
    """Trees with their values on some rows, which are divided by `sizes`, and their logarithms."""

    trees: np.ndarray
    roots: np.ndarray
    nats: np.ndarray
    sizes: np.ndarray
    values: np.ndarray
    logarithms: np.ndarray
    probes: np.ndarray


@functools.cache
def small_trees(num_variables: int, banned: tuple[str, ...], most: int) -> np.ndarray:
    """The cheapest that are no multiple of a cheaper one, in order. The first is 1."""
    slots = {
        "X": [(ONE + k, 0) for k in range(num_variables + 1)],
        "F": [(CODES[name], number) for name, number in _FUNCTIONS],
        "B": [(CODES["+"], 1), (CODES["+"], -1), (CODES["*"], 0)],
        "I": [(_NOTHING, 0), (CODES["inverse"], 0)],
        "scale": [(CODES["scale"], 1)],
        "-": [(_NOTHING, 0)],
    }
    grids = []
    for shape in _SHAPES:
        names = [*shape.split(), "I", "scale", *"-" * _WIDTH][:_WIDTH]
        picks = np.indices([len(slots[name]) for name in names]).reshape(_WIDTH, -1)
        grids.append([np.array(slots[name])[k] for name, k in zip(names, picks, strict=True)])
    codes, numbers = np.hstack(grids).T
    nats = node_nats(num_variables, banned)
    costs = np.append(nats, 0)[codes].sum(axis=1)
    order = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    packed = order[:, None], np.argsort(codes[order] == _NOTHING, axis=1, kind="stable")
    trees = np.zeros((len(order), _WIDTH), NODE)
    trees["code"], trees["number"] = codes[packed], numbers[packed]
    points = np.random.default_rng(0).uniform(0.5, 2, (num_variables + 1, _PROBES))
    points[0] = 1
    keys = _ratios(trees, points, nats)
    firsts = np.unique(keys.astype(np.float32), return_index=True)[1]
    return trees[np.sort(firsts[np.isfinite(keys[firsts])])[:most]]


@kernel
def _ratios(trees: np.ndarray, x: np.ndarray, nats: np.ndarray) -> np.ndarray:
    """For each tree, a number that its multiples share."""
    values, keys = np.empty((_WIDTH, _PROBES)), np.empty(len(trees))
    for k in range(len(trees)):
        root = link(trees[k], nats)[0]
        evaluate(trees[k], root, x, values)
        row = values[root]
        keys[k] = (row[1] + 0.7 * row[2] + 0.3 * row[3]) / row[0]
    return keys


@helper
def library_of(trees: np.ndarray, nats: np.ndarray, rows: Rows) -> Library:
    count, size = len(trees), len(rows.y)
    values, logarithms = np.empty((count, size), np.float32), np.empty((count, size), np.float32)
    roots, costs, sizes = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for k in range(count):
        roots[k], costs[k] = link(trees[k], nats)
        evaluate(trees[k], roots[k], rows.x, rows.values)
        row = rows.values[roots[k]]
        sizes[k] = typical(row)
        inverse, logs = 1 / sizes[k], rows.residuals
        for i in range(size):
            value = row[i] * inverse
            values[k, i] = 0.0 if abs(value) < _TINY else value
        centred_logs(row, logs)
        for i in range(size):
            logarithms[k, i] = logs[i]
    return Library(trees, roots, costs, sizes, values, logarithms, np.empty((2, size), np.float32))


@hot
def centred_logs(values: np.ndarray, logs: np.ndarray) -> None:
    for i in range(len(values)):
        logs[i] = vector_math.log(abs(values[i]) + 1e-300)
    mean = total(logs) / len(logs)
    for i in range(len(values)):
        logs[i] -= mean


@reduction
def _moments(row: np.ndarray, probes: np.ndarray) -> tuple[float, float]:
    """Weighted sums of its products with a target, and of its squares."""
    along = squares = np.float32(0)
    for i in range(len(row)):
        along += probes[1, i] * row[i]
        squares += probes[0, i] * row[i] * row[i]
    return np.float64(along), np.float64(squares)


@hot
def nearest(
    library: Library, wanted: np.ndarray, slopes: np.ndarray, price: float
) -> tuple[int, float]:
    """The tree that has the nearest multiple, by weighted least squares, and that multiple.

    Each of its nats adds the share `price` to its distance.
    """
    probes, weight, norm = library.probes, dot(slopes, slopes), 0.0
    for i in range(len(wanted)):
        norm += (slopes[i] * wanted[i]) ** 2 / weight
    norm = np.sqrt(norm)
    for i in range(len(wanted)):
        share = slopes[i] ** 2 / weight
        product = share * wanted[i] / norm
        probes[0, i] = share if share > _TINY**2 else 0.0
        probes[1, i] = product if abs(product) > _TINY**2 else 0.0
    best, least, multiple = 0, np.inf, 0.0
    for k in range(len(library.trees)):
        along, squares = _moments(library.values[k], probes)
        cost = max(1 - along * along / squares, 1e-6) * (1 + price * library.nats[k])
        if cost < least and squares > 0:
            best, least, multiple = k, cost, along / squares
    return best, multiple * norm / library.sizes[best]


@hot
def nearest_in_size(library: Library, logs: np.ndarray, price: float) -> int:
    """Likewise for centred logarithms, so that a product's factors can be found one by one."""
    best, least, whole = 0, np.inf, dot(logs, logs)
    for i in range(len(logs)):
        library.probes[0, i], library.probes[1, i] = 1.0, logs[i]
    for k in range(len(library.trees)):
        along, squares = _moments(library.logarithms[k], library.probes)
        cost = max(whole + squares - 2 * along, 1e-6 * whole) * (1 + price * library.nats[k])
        if cost < least:
            best, least = k, cost
    return best
