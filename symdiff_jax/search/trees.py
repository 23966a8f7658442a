"""Expression trees as the annealer holds them, their prior, and the grafts that change them."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import evaluator
from symdiff_jax.formulas.evaluator import CONSTANT
from symdiff_jax.formulas.postfix import TOKENS, VARIABLES, Skeleton
from symdiff_jax.formulas.terms import EXTREMES, Sum, Term

type Tree = list[str | float]  # Postfix, with each real number in its place.

LONGEST = 48
_SHORTHANDS = {"square": ("2", "**"), "decay": ("0", "1", "-", "*", "exp")}
# A graft may refer to the subtree S that it replaces, to that one's left and right (or only)
# operand, and to any subtree K. It may draw a variable, a function, any binary operator, an
# additive or a multiplicative one, and a number near 1, near 1/S or near S.
_SLOTS = ("S", "L", "R", "K", "X", "F", "B", "A", "G", "N", "N/S", "N*S")
_NAMES = (*TOKENS, *_SHORTHANDS, *_SLOTS)
CODES: dict[str | float, int] = {name: code for code, name in enumerate(_NAMES)}
ARITY = np.concatenate([evaluator.ARITY, [1] * len(_SHORTHANDS), [0] * len(_SLOTS)])

# Each node's probability. The variables share that of X.
_FUNCTIONS = {"square": 0.035, "sqrt": 0.022, "decay": 0.016, "exp": 0.012, "ln": 0.014}
_FUNCTIONS |= {"sin": 0.012, "cos": 0.012, "tan": 0.002, "tanh": 0.002, "arcsin": 0.001}
_BINARY = {"*": 0.13, "/": 0.08, "+": 0.085, "-": 0.075, "**": 0.004}
_LEAVES = {"X": 0.38, "1": 0.12, "2": 0.015, "C": 2e-5}
_RARE = 3e-4  # Of any other function.
_GRAFTS = {
    **{
        "S X B": 10,
        "X S B": 6,
        "S F": 6,
        "S 1 A": 2,
        "S 2 A": 0.7,
        "1 S -": 1,
        "S 2 G": 1,
        "1 S /": 1,
    },
    **{"S X X B B": 8, "X X B S B": 3, "S X F B": 5, "S X X B F B": 4, "S 1 X A G": 3},
    **{"S 1 X X G A G": 2, "S X B F": 2, "S F X B": 2, "S K B": 5, "S K F B": 2, "S X K B B": 3},
    **{"X": 6, "1": 1, "X F": 2, "X X B": 4, "X X B F": 2, "X X B X B": 2, "K": 2},
    **{"L": 4, "R": 5, "L R B": 4, "R L B": 2, "R F": 3, "X R B": 2, "L X B": 2, "L F R B": 1},
    **{"S X **": 1, "X S **": 1, "1 X A X **": 1, "S 1 X A X ** G": 1, "S X X ** B": 1},
    **{"S N *": 2, "S N*S A": 2, "S N/S * F": 1, "N*S": 1, "1 S N/S * A": 1},
}
_DRAWS = 256  # Weights are rounded to this many parts.
_POWERS = {0.5: "u sqrt", 1: "u", 1.5: "u u sqrt *", 2: "u square", 3: "u square u *"}
_POWERS |= {4: "u square square", 5: "u square square u *"}
_MULTIPLES: dict[float, Tree] = {0.5: ["2", "/"], 1: [], 2: ["2", "*"]}


class Rules(NamedTuple):
    """Each node's nats, and equally likely grafts and choices: a row for each of X to G."""

    nats: np.ndarray
    choices: np.ndarray
    grafts: np.ndarray

    @classmethod
    def of(cls, num_variables: int, banned: Collection[str]) -> Rules:
        variables = dict.fromkeys(VARIABLES[:num_variables], _LEAVES["X"] / num_variables)
        chances = _FUNCTIONS | _BINARY | _LEAVES | variables
        nats = -np.log([chances.get(name, _RARE) for name in _NAMES])
        nats[[CODES[name] for name in (*banned, *["decay"] * ("exp" in banned))]] = np.inf
        kinds = variables, _FUNCTIONS, _BINARY, {"+": 1, "-": 1}, {"*": 1, "/": 1}
        grafts = np.full((_DRAWS, 8), -1)
        for row, text in zip(grafts, _spread(_GRAFTS), strict=True):
            row[: len(text.split())] = [CODES[name] for name in text.split()]
        return cls(nats, np.array([[CODES[name] for name in _spread(k)] for k in kinds]), grafts)


class Trees(NamedTuple):
    """Rows of codes that end at the first -1, with their numbers and what is known of them."""

    codes: np.ndarray
    numbers: np.ndarray
    nats: np.ndarray
    unexplained: np.ndarray

    @classmethod
    def blank(cls, count: int) -> Trees:
        codes = np.full((count, LONGEST + 1), -1)
        codes[:, 0] = CODES[VARIABLES[0]]
        return cls(codes, np.zeros(codes.shape), np.zeros(count), np.full(count, np.inf))

    def take(self, places: np.ndarray) -> Trees:
        return Trees(*(field[places] for field in self))

    def write(self, k: int, tree: Tree) -> None:
        """A tree that is too long is left out."""
        if len(tree) <= LONGEST:
            self.codes[k, : len(tree) + 1] = [*(CODES.get(node, CONSTANT) for node in tree), -1]
            self.numbers[k, : len(tree)] = [0 if isinstance(node, str) else node for node in tree]

    def postfix(self, k: int) -> tuple[Skeleton, list[float]]:
        codes = self.codes[k, : np.argmin(self.codes[k])]
        skeleton = tuple([*_SHORTHANDS.get(_NAMES[code], [_NAMES[code]]) for code in codes])
        return skeleton, self.numbers[k, : len(codes)][codes == CONSTANT].tolist()


def rounded(formula: Sum, slack: float) -> Tree:
    """With plain exponents, and plain coefficients where their logarithms are within `slack`.

    With a slack of 1 or more, each of those is 1. A sum of negative terms loses its sign.
    """
    tree: Tree = []
    terms = sorted(formula, key=lambda term: term.coefficient < 0)
    for place, term in enumerate(terms):
        size = abs(float(term.coefficient)) or 1.0
        near = min(_MULTIPLES, key=lambda plain: abs(math.log(size / plain))) if slack < 1 else 1
        tree += _product(term, slack)
        tree += _MULTIPLES[near] if abs(math.log(size / near)) < slack else [size, "*"]
        tree += ["+" if term.coefficient * terms[0].coefficient > 0 else "-"] * bool(place)
    return tree


def _product(term: Term, slack: float) -> Tree:
    pairs = zip(VARIABLES, term.exponents, strict=False)
    bases: list[tuple[Tree, float]] = [([name], exponent) for name, exponent in pairs]
    for function, argument, power in term.factors:
        if function in EXTREMES:
            raise ArithmeticError("a tree holds no minimum or maximum")
        is_decay = function == "exp" and all(inner.coefficient < 0 for inner in argument)
        call: Tree = ["decay" if is_decay else function]
        bases.append((rounded(argument, slack) + call * bool(function), power))
    tree: Tree = []
    for base, exponent in sorted(bases, key=lambda pair: -pair[1]):
        if abs(exponent) > 0.25:
            pattern = _POWERS[min(_POWERS, key=lambda plain: abs(plain - abs(exponent)))]
            raised = [*(base if token == "u" else [token]) for token in pattern.split()]
            if exponent < 0:
                tree = [*(tree or ["1"]), *raised, "/"]
            else:
                tree = [*tree, *raised, "*"] if tree else raised
    return tree or ["1"]


def _spread(weights: Mapping[str, float]) -> list[str]:
    totals, names = np.cumsum([*weights.values()]), list(weights)
    return [
        names[k] for k in np.searchsorted(totals / totals[-1], (np.arange(_DRAWS) + 0.5) / _DRAWS)
    ]
