"""Reads infix text into postfix through an allow-list. Nothing is ever executed."""

import ast

from symdiff_jax.errors import InputError
from symdiff_jax.expressions.postfix import ARITIES, DIGITS, VARIABLES, Skeleton

MAX_CHARACTERS = 5000
_BINARY = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}


def parse_infix(text: str) -> tuple[Skeleton, list[float]]:
    """The skeleton of text such as `C*sin(1.5*x1)**2`, and its constants (NaN for a `C`).

    A single digit in an exponent stays a token. Any other number becomes a constant.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula may have at most {MAX_CHARACTERS} characters")
    constants: list[float] = []

    def constant(value: float) -> Skeleton:
        constants.append(float(value))
        return ("C",)

    def visit(node: ast.expr) -> Skeleton:
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(digit))) if str(digit) in DIGITS:
                return (*visit(base), str(digit), "**")
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return (*visit(left), *visit(right), _BINARY[type(operator)])
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return constant(-value)
            case ast.UnaryOp(ast.USub(), operand):
                return (*constant(-1), *visit(operand), "*")
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.Call(ast.Name(name), [argument], []) if ARITIES.get(name) == 1:
                return (*visit(argument), name)
            case ast.Constant(int(value) | float(value)):
                return constant(value)
            case ast.Name("C"):
                return constant(float("nan"))
            case ast.Name(name) if name in VARIABLES:
                return (name,)
        raise InputError(f"{ast.unparse(node)[:40]!r} cannot be part of a formula")

    try:
        return visit(ast.parse(text.strip(), mode="eval").body), constants
    except (SyntaxError, RecursionError, MemoryError, OverflowError) as error:
        raise InputError(f"cannot read the formula {text[:40]!r}") from error
