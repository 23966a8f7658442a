"""Draws the paper's bivariate skeletons with SymPy, which is slow: training uses a shipped pool."""

import re

import numpy as np
import sympy

from symdiff_jax.formulas.parsing import parse_infix
from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.support.errors import InputError

_VARIABLES = sympy.symbols("x1 x2")
_UNARY = {"id": lambda u: u, "sin": sympy.sin, "cos": sympy.cos, "exp": sympy.exp, "log": sympy.log}
_BINARY = {
    "add": lambda u, v: u + v,
    "sub": lambda u, v: u - v,
    "mul": lambda u, v: u * v,
    "div": lambda u, v: u / v,
}
_OPERATORS = (*_UNARY, *_BINARY, "pow")
_CONSTANT_RANGE = 2.1
_FLOAT = re.compile(r"\d+\.\d*(e[+-]?\d+)?")
# These many terms cannot fit any vocabulary here, and expanding them would take most of the time.
_HOPELESS_TERMS = 12


class _TooLongError(Exception):
    pass


class _NumberLastPrinter(sympy.StrPrinter):
    def _as_ordered_terms(self, expr: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        return sorted(expr.as_ordered_terms(), key=lambda term: term.is_number)


def draw_skeleton(seed: int) -> Skeleton | None:
    """One draw, or None if it is undefined or far too long."""
    rng = np.random.default_rng(seed)
    try:
        expanded = _draw_tree(rng, depth=int(rng.integers(1, 4))).expand()
        return parse_infix(skeleton_text(_NumberLastPrinter().doprint(expanded), rng))[0]
    except InputError, ZeroDivisionError, _TooLongError:
        return None


def skeleton_text(expanded: str, rng: np.random.Generator) -> str:
    """Puts a `C` wherever the paper's skeletons have one, working on the printed expression."""
    text = _FLOAT.sub("C", expanded.replace(" ", ""))
    text = re.sub(r"(?<![x\d])(?<!\*\*)\d+", "C", text)
    text = re.sub(r"\*\*([6-9]|\d\d+)", lambda _: f"**{rng.integers(2, 7)}", text)
    text = re.sub(r"(^|\()-", r"\1", text).replace("-", "+")
    text = re.sub(r"(sin|cos|exp|log)\(", r"C*\1(C*", text) + "+C"
    text = re.sub(r"C(\*C)+", "C", text)
    return re.sub(r"(?<![*/])C(\+C)+(?![*/])", "C", text)


def _draw_tree(rng: np.random.Generator, depth: int) -> sympy.Expr:
    if depth == 0:
        weight, bias = rng.uniform(-_CONSTANT_RANGE, _CONSTANT_RANGE, 2).round(4)
        weight, bias = rng.choice([1.0, weight]), rng.choice([0.0, bias])
        return float(weight) * _VARIABLES[rng.integers(2)] + (float(bias) or 0)
    operator = rng.choice(_OPERATORS)
    left = _draw_tree(rng, depth - 1)
    if operator in _UNARY:
        return _UNARY[operator](left)
    if operator in _BINARY:
        return _BINARY[operator](left, _draw_tree(rng, depth - 1))
    if len(sympy.Add.make_args(left.expand())) > _HOPELESS_TERMS:
        raise _TooLongError
    return left ** int(rng.integers(3, 7))
