"""Trees in postfix, in which each number belongs to an operator, so that none is redundant.

A tree's root scales it. Roots, powers and logarithms take the size of their operand: a tree that
is half right is then defined on every row, and can be improved.
"""

from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.formulas.operators import compile_loops
from symdiff_jax.support.compiled import helper, hot


class Kind(NamedTuple):
    """An operator, in its left operand a, its right or only one b, its number c and its result y.

    Attributes:
        needs: The token that a user must allow.
        slope: The derivative in b.
        change: How b must change for y to change by d.
        number_slope: The derivative in c, if it has a number.
    """

    needs: str
    nats: float
    value: str
    slope: str
    change: str
    number_slope: str = ""


_RATIO = "max(1 + d/y, 1e-3)"  # For a result that cannot change its sign.
KINDS = {
    "+": Kind("+", 2.5, "a + c*b", "c", "d/c", "b"),
    "*": Kind("*", 1.0, "a*b", "a", "d/a"),
    "scale": Kind("", 0.0, "c*b", "c", "d/c", "b"),
    "inverse": Kind("/", 1.5, "1/b", "-y*y", "-b*d/(y + d)"),
    "square": Kind("*", 2.5, "b*b", "2*b", f"b*(sqrt({_RATIO}) - 1)"),
    "sqrt": Kind("sqrt", 2.5, "sqrt(abs(b))", "0.5*y/b", f"b*({_RATIO}**2 - 1)"),
    "power": Kind(
        "**", 5.5, "exp(c*log(abs(b)))", "c*y/b", f"b*(exp(log({_RATIO})/c) - 1)", "y*log(abs(b))"
    ),
    "ln": Kind("ln", 4.5, "log(abs(b)) + c", "1/b", "b*(exp(d) - 1)", "1.0"),
    "exp": Kind("exp", 4.5, "exp(c*b)", "c*y", f"log({_RATIO})/c", "b*y"),
    "sin": Kind("sin", 4.8, "sin(c*b)", "c*cos(c*b)", "d/(c*cos(c*b))", "b*cos(c*b)"),
    "cos": Kind("cos", 4.8, "cos(c*b)", "-c*sin(c*b)", "-d/(c*sin(c*b))", "-b*sin(c*b)"),
}
# The variables' codes follow that of ONE.
ADD, MULTIPLY, SCALE, INVERSE, SQUARE, SQRT, POWER, LN, EXP, SIN, COS, ONE = range(len(KINDS) + 1)
CODES = {name: code for code, name in enumerate([*KINDS, "1"])}
LONGEST, MOST_NUMBERS = 64, 20
# `start` is the first node of its subtree, and `sample` its value on one row.
NODE = np.dtype(
    [("code", "i2"), ("start", "i2"), ("parent", "i4"), ("number", "f8"), ("sample", "f8")],
    align=True,
)
_HAS_NUMBER = np.array([bool(kind.number_slope) for kind in KINDS.values()])

SLOPE, LEFT_SLOPE, NUMBER_SLOPE, CHANGE, LEFT_CHANGE = range(5)  # What `pass_down` can work out.
_PASSES = {
    **{(SLOPE, k): f"d*({kind.slope})" for k, kind in enumerate(KINDS.values())},
    **{(CHANGE, k): kind.change for k, kind in enumerate(KINDS.values())},
    **{(NUMBER_SLOPE, k): f"d*({s})" for k, (*_, s) in enumerate(KINDS.values()) if s},
    **{(LEFT_SLOPE, ADD): "d", (LEFT_SLOPE, MULTIPLY): "d*b"},
    **{(LEFT_CHANGE, ADD): "d", (LEFT_CHANGE, MULTIPLY): "d/b"},
}
_apply = compile_loops("c", {k: f"results[i] = {v.value}" for k, v in enumerate(KINDS.values())})
_pass = compile_loops(
    "c, above, below",
    {role * ONE + k: f"d = above[i]; below[i] = {text}" for (role, k), text in _PASSES.items()},
)


def node_nats(num_variables: int, banned: tuple[str, ...]) -> np.ndarray:
    """What each code costs."""
    operators = [np.inf if kind.needs in banned else kind.nats for kind in KINDS.values()]
    return np.array([*operators, 1.5, *[1.5 + np.log(num_variables) * 0.8] * num_variables])


@helper
def blank_trees(count: int) -> np.ndarray:
    """With room for any edit, which may then prove too long."""
    return np.empty((count, 2 * LONGEST), NODE)


@hot
def has_number(code: int) -> bool:
    return code < ONE and _HAS_NUMBER[code]


@hot
def left_of(tree: np.ndarray, k: int) -> int:
    """A node's left or only operand."""
    return tree[k - 1].start - 1 if tree[k].code <= MULTIPLY else k - 1


@hot
def link(tree: np.ndarray, nats: np.ndarray) -> tuple[int, float]:
    """Fills in the starts and parents. Returns its root and nats, which are infinite if too big."""
    total, numbers = 0.0, 0
    for k in range(LONGEST):
        code, tree[k].start = tree[k].code, k
        total, numbers = total + nats[code], numbers + has_number(code)
        if code < ONE:
            left = left_of(tree, k)
            tree[k].start, tree[left].parent, tree[k - 1].parent = tree[left].start, k, k
        if code == SCALE:
            return k, total if numbers <= MOST_NUMBERS else np.inf
    return 0, np.inf


@hot
def evaluate(tree: np.ndarray, root: int, x: np.ndarray, values: np.ndarray) -> None:
    """Fills a row of `values` for each node."""
    for k in range(root + 1):
        code, row = tree[k].code, values[k]
        if code < ONE:
            _apply(code, values[left_of(tree, k)], values[k - 1], row, tree[k].number)
        else:
            leaf = x[code - ONE]
            for i in range(len(row)):
                row[i] = leaf[i]
        tree[k].sample = row[0]


@hot
def pass_down(
    role: int, tree: np.ndarray, k: int, values: np.ndarray, above: np.ndarray, below: np.ndarray
) -> None:
    """From a node's adjoint or wanted change, that of an operand or of its number."""
    left, opcode = values[left_of(tree, k)], role * ONE + tree[k].code
    _pass(opcode, left, values[k - 1], values[k], tree[k].number, above, below)


@hot
def copy_nodes(source: np.ndarray, first: int, last: int, target: np.ndarray, at: int) -> int:
    """Writes those from `first` to `last` at a place, and returns the place after them."""
    for k in range(first, last + 1):
        target[at + k - first] = source[k]
    return at + last + 1 - first


@hot
def write_node(tree: np.ndarray, at: int, code: int, number: float) -> int:
    tree[at].code, tree[at].number = code, number
    return at + 1


@hot
def absorb(tree: np.ndarray, k: int, factor: float) -> None:
    """Changes the numbers above a node, to the same effect as multiplying it by a factor."""
    while True:
        is_right, k = tree[k].parent == k + 1, tree[k].parent
        node = tree[k]
        if node.code == ADD and not is_right:
            node.number /= factor
        elif node.code in (INVERSE, SQUARE):
            factor = 1 / factor if node.code == INVERSE else factor * factor
        elif node.code in (SQRT, POWER):
            factor = vector_math.power(abs(factor), 0.5 if node.code == SQRT else node.number)
        elif node.code == LN:
            node.number += vector_math.log(abs(factor))
            return
        elif node.code != MULTIPLY:
            node.number *= factor
            return
