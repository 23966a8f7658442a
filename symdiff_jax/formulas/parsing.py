"""Reads infix text into postfix through an allow-list. Nothing is ever executed."""

import ast
import math
import warnings
from collections.abc import Callable, Mapping

from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.postfix import DIGITS, VARIABLES, Skeleton
from symdiff_jax.support.errors import InputError

MAX_CHARACTERS = 5000
MAX_DEPTH = 150
_BINARY = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
EXTREMES = frozendict(min="min", Min="min", max="max", Max="max")
_TOKEN_NAMES = {op.token: (op.token,) for op in OPERATORS if op.arity == 1}


def parse_infix(text: str) -> tuple[Skeleton, list[float]]:
    """The skeleton and constants of SymbolicGPT's text, such as `C*sin(1.5*x1)`. C is NaN."""
    constants: list[float] = []

    def constant(value: float) -> Skeleton:
        constants.append(value)
        return ("C",)

    def other(node: ast.expr) -> Skeleton | None:
        match node:
            case ast.Name("C"):
                return constant(math.nan)
            case ast.Name(name) if name in VARIABLES:
                return (name,)
        return None

    return parse(text, _TOKEN_NAMES, constant, other), constants


def parse(
    text: str,
    functions: Mapping[str, tuple[str | float, ...]],
    constant: Callable[[float], Skeleton],
    other: Callable[[ast.expr], Skeleton | None],
) -> Skeleton:
    """Postfix for arithmetic. A single digit in an exponent stays a token.

    Args:
        text: The formula.
        functions: For each function's name, the tokens and numbers that follow its argument.
        constant: The tokens for a number. Calls come in the order of the result.
        other: The tokens for any other node, or None to refuse it.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula may have at most {MAX_CHARACTERS} characters")

    def visit(node: ast.expr, depth: int) -> Skeleton:
        if (depth := depth + 1) > MAX_DEPTH:
            raise InputError(f"a formula may nest at most {MAX_DEPTH} operations")
        match node:
            case ast.Constant(bool() | math.inf) | ast.UnaryOp(_, ast.Constant(bool() | math.inf)):
                pass
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(digit))) if str(digit) in DIGITS:
                return (*visit(base, depth), str(digit), "**")
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return (*visit(left, depth), *visit(right, depth), _BINARY[type(operator)])
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return constant(-float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return (*constant(-1.0), *visit(operand, depth), "*")
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand, depth)
            case ast.Call(ast.Name(name), [first, *others], []) if others and name in EXTREMES:
                tokens = visit(first, depth)
                return (*tokens, *[*(*visit(other, depth), EXTREMES[name]) for other in others])
            case ast.Call(ast.Name(name), [argument], []) if name in functions:
                tokens = visit(argument, depth)
                for item in functions[name]:
                    tokens += (item,) if isinstance(item, str) else constant(item)
                return tokens
            case ast.Constant(int(value) | float(value)):
                return constant(float(value))
        if tokens := other(node) or ():
            return tokens
        raise InputError(f"{ast.unparse(node)[:40]!r} cannot be part of a formula")

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.split()), mode="eval")
        return visit(tree.body, 0)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        raise InputError(
            "cannot read the formula: check its brackets, and write * for a product"
        ) from error
