"""From the search's normal form to these trees, and back."""

import math
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.terms import (
    Sum,
    Term,
    add,
    apply,
    constant,
    monomial,
    multiply,
    raise_to,
    scale,
    values_of,
)
from symdiff_jax.search.inversion.nodes import CODES, LONGEST, NODE, ONE

type _Nodes = list[tuple[int, float]]

_NAMES = list(CODES)
_POWERS = {1.0: (), 2.0: ("square",), 0.5: ("sqrt",), 4.0: ("square", "square")}


class _Scaled(NamedTuple):
    """A multiple of a subtree."""

    factor: float
    nodes: _Nodes


def tree_of(formula: Sum) -> np.ndarray:
    """One that is too long, or that has other functions, raises ArithmeticError."""
    factor, nodes = _sum(formula)
    if len(nodes) >= LONGEST:
        raise ArithmeticError("it is too long for a tree")
    tree = np.zeros(LONGEST, NODE)
    tree[["code", "number"]][: len(nodes) + 1] = [*nodes, (CODES["scale"], factor)]
    return tree


def _sum(formula: Sum) -> _Scaled:
    (lead, nodes), *others = map(_product, formula)
    for factor, more in others:
        nodes = [*nodes, *more, (CODES["+"], factor / lead)]
    return _Scaled(lead, nodes)


def _product(term: Term) -> _Scaled:
    bases = [(_Scaled(1.0, [(ONE + 1 + k, 0.0)]), e) for k, e in enumerate(term.exponents) if e]
    bases += [(_call(name, _sum(argument)), power) for name, argument, power in term.factors]
    factor, nodes = float(term.coefficient), list[tuple[int, float]]()
    for place, ((size, base), power) in enumerate(bases):
        factor *= (abs(size) if power % 1 else size) ** power
        nodes += _raised(base, abs(power)) + [(CODES["inverse"], 0.0)] * (power < 0)
        nodes += [(CODES["*"], 0.0)] * (place > 0)
    return _Scaled(factor, nodes or [(ONE, 0.0)])


def _raised(base: _Nodes, power: float) -> _Nodes:
    if power in _POWERS:
        return [*base, *((CODES[name], 0.0) for name in _POWERS[power])]
    if power % 2 == 1:  # It keeps its sign.
        return [*base, *_raised(base, power - 1), (CODES["*"], 0.0)]
    return [*base, (CODES["power"], power)]


def _call(function: str, argument: _Scaled) -> _Scaled:
    factor, nodes = argument
    match function:
        case "":
            return argument
        case "abs":
            return _Scaled(abs(factor), [*nodes, (CODES["power"], 1.0)])
        case "ln" if factor:
            return _Scaled(1.0, [*nodes, (CODES["ln"], math.log(abs(factor)))])
        case "exp" | "sin" | "cos":
            return _Scaled(1.0, [*nodes, (CODES[function], factor)])
    raise ArithmeticError(f"a tree holds no {function}")


def formula_of(tree: np.ndarray, x: np.ndarray) -> Sum:
    """It has an absolute value only where an operand takes both signs on these points."""
    stack, count = list[Sum](), len(x)
    for code, number in tree[["code", "number"]].tolist():
        if code >= ONE:
            stack.append((monomial(1.0, count, (code - ONE - 1, 1.0)),))
            continue
        operand = stack.pop()
        match name := _NAMES[code]:
            case "scale":
                return scale(operand, number)
            case "+":
                result = add(stack.pop(), scale(operand, number))
            case "*":
                result = multiply(stack.pop(), operand)
            case "inverse" | "square":
                result = raise_to(operand, -1.0 if name == "inverse" else 2.0)
            case "sqrt" | "power":
                power = 0.5 if name == "sqrt" else _plain(number)
                result = raise_to(_size(operand, x) if power % 2 else operand, power)
            case "ln":
                result = add(apply("ln", _size(operand, x)), (constant(number, count),))
            case _:
                result = apply(name, scale(operand, number))
        stack.append(result)
    raise ArithmeticError("a tree ends with its scale")


def _plain(power: float) -> float:
    if not math.isfinite(power):
        raise FloatingPointError
    half = round(2 * power) / 2
    return half if abs(power - half) < 1e-6 else Parameter(power)


def _size(operand: Sum, x: np.ndarray) -> Sum:
    values = values_of(operand, x)
    if values.min() < 0 < values.max():
        return apply("abs", operand)
    return scale(operand, -1.0) if values.min() < 0 else operand
