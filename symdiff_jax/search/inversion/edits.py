"""The steps: a node is rewritten by a pattern, and a part of that is then solved for."""

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.search.inversion import nodes
from symdiff_jax.search.inversion.library import Library, centred_logs, nearest, nearest_in_size
from symdiff_jax.search.inversion.loss import Rows, solve_for, typical
from symdiff_jax.search.inversion.nodes import CODES, copy_nodes, link, write_node
from symdiff_jax.support.compiled import hot
from symdiff_jax.support.randomness import uniform

# In postfix, with their weights. S is the node's subtree, O one of its operands and F any function.
# A `+` adds next to nothing yet, a `±` about as much as is there, and a `-` subtracts. What stands
# before a `?` is looked up by its values, and before a `|?|` by their sizes. With neither, the
# whole is rescaled.
_PATTERNS = {
    **{"S 1 ? +": 4, "S 1 ? *": 2.4, "S 1 |?| *": 3.6, "S ?": 2, "S 1 1 ? + *": 1},
    **{"S 1 1 ? + inverse *": 0.7, "S square 1 ? + sqrt": 0.2},
    **{"O": 5, "S F": 2, "O F": 1, "1 S ± F": 1, "S F 1 -": 0.7},
}
_SLOTS = {name: -1 - k for k, name in enumerate((".", "S", "O", "F", "±", "-", "?", "|?|"))}
_END, _SUBTREE, _OPERAND, _FUNCTION, _PLUS_OR_MINUS, _MINUS, _BY_VALUE, _BY_SIZE = _SLOTS.values()
_FUNCTIONS = np.array([*range(nodes.INVERSE, nodes.ONE), nodes.INVERSE, nodes.SQRT])
_FAINT = 1e-30


def pattern_table() -> np.ndarray:
    """Equally likely rows of codes."""
    rows = [[(CODES | _SLOTS)[name] for name in text.split()] for text in _PATTERNS]
    padded = [row + [_END] * (10 - len(row)) for row in rows]
    return np.repeat(padded, [round(10 * weight) for weight in _PATTERNS.values()], axis=0)


@hot
def _write_function(tree: np.ndarray, at: int, size: float, rng: np.ndarray) -> int:
    """For an operand of about this size."""
    code = _FUNCTIONS[int(uniform(rng, 0, len(_FUNCTIONS)))]
    number = 1.0 if uniform(rng, 0, 1) < 0.4 else vector_math.exp(uniform(rng, -1.5, 1)) / size
    if code == nodes.LN:
        number = 0.0
    elif code == nodes.POWER:  # Often 1, which is an absolute value.
        number = max(uniform(rng, 0.2, 2.5), 1.0)
    elif code == nodes.EXP and uniform(rng, 0, 1) < 0.6:
        number = -number
    return write_node(tree, at, code, number)


@hot
def rewrite(
    tree: np.ndarray, root: int, pattern: np.ndarray, draft: np.ndarray, rng: np.ndarray
) -> tuple[int, int]:
    """Applies it at a random node. Returns the node of the draft to solve for, or -1, and how."""
    node, size, hole, how = int(uniform(rng, 0, root)), 1.0, -1, _END
    at = copy_nodes(tree, 0, tree[node].start - 1, draft, 0)
    for code in pattern:
        if code in (_SUBTREE, _OPERAND):
            part = node
            if code == _OPERAND:
                if tree[node].code >= nodes.ONE:
                    return -1, how
                part = nodes.left_of(tree, node) if uniform(rng, 0, 1) < 0.5 else node - 1
            at, size = copy_nodes(tree, tree[part].start, part, draft, at), abs(tree[part].sample)
        elif code == _FUNCTION:
            at = _write_function(draft, at, size, rng)
        elif code == _PLUS_OR_MINUS:
            number = np.copysign(vector_math.exp(uniform(rng, -2, 1)) / size, uniform(rng, -1, 1))
            at, size = write_node(draft, at, nodes.ADD, number), 1.0
        elif code == _MINUS:
            at = write_node(draft, at, nodes.ADD, -1.0)
        elif code in (_BY_VALUE, _BY_SIZE):
            hole, how = at - 1, code
        elif code != _END:
            at = write_node(draft, at, code, _FAINT)
    copy_nodes(tree, node + 1, root, draft, at)
    return at - 1 if how == _END else hole, how


@hot
def _multiple(wanted: np.ndarray, values: np.ndarray, rows: Rows) -> float:
    """The factor that gives values the typical size and the usual sign of those wanted."""
    goal, offer, agreement = rows.jacobian[0], rows.jacobian[1], 0.0
    for i in range(len(wanted)):
        goal[i], offer[i] = rows.weights[i] * wanted[i], rows.weights[i] * values[i]
        agreement += goal[i] * offer[i]
    return np.copysign(typical(goal) / typical(offer), agreement)


@hot
def complete(
    draft: np.ndarray,
    hole: int,
    how: int,
    library: Library,
    nats: np.ndarray,
    rows: Rows,
    price: float,
    tree: np.ndarray,
) -> tuple[int, float]:
    """Writes the draft, with its hole solved for, into `tree`. Returns that one's root and nats."""
    root, cost = link(draft, nats)
    if cost == np.inf:
        return root, cost
    solve_for(draft, root, hole, rows)
    wanted, now = rows.passed[hole], rows.values[hole]
    source, first, last = draft, int(draft[hole].start), hole
    if how == _BY_VALUE:
        atom, factor = nearest(library, wanted, rows.weights, price)
    elif how == _BY_SIZE:
        centred_logs(wanted, rows.residuals)
        atom = nearest_in_size(library, rows.residuals, price)
        for i in range(len(now)):
            now[i] = library.values[atom, i] * library.sizes[atom]
    if how != _BY_VALUE:
        factor = _multiple(wanted, now, rows)
    if how != _END:
        if not atom and draft[draft[hole].parent].code == nodes.MULTIPLY:  # A factor of 1.
            return root, np.inf
        source, first, last = library.trees[atom], 0, library.roots[atom] - 1
    at = copy_nodes(source, first, last, tree, copy_nodes(draft, 0, draft[hole].start - 1, tree, 0))
    copy_nodes(draft, hole + 1, root, tree, at)
    root, cost = link(tree, nats)
    if cost < np.inf:
        nodes.absorb(tree, at - 1, factor)
    return root, cost
