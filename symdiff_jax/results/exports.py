"""A formula for SymPy, as an expression or as text."""

import builtins
import keyword
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
lazy import sympy

from symdiff_jax.formulas.exact import exact_text
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.postfix import VARIABLES
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.roles import COEFFICIENT, arguments_of, roles

type Writer = Callable[[int, float], str]

_LARGEST_SHIFT = 30  # SymPy takes a constant out of `exp`, and a large one overflows.


def to_text(predictor: Predictor, columns: Sequence[str], shown: Sequence[str] = ()) -> str:
    """The parameters that are `shown` appear by name."""

    def written(name: str) -> str:
        taken = keyword.iskeyword(name) or hasattr(sympy, name) or hasattr(builtins, name)
        return name if name.isascii() and name.isidentifier() and not taken else f"Symbol({name!r})"

    names = [written(name) for name in columns]
    symbols = {name: written(name) for name in shown}
    number = with_symbols(predictor, symbols, _in_full(predictor, len(names)))
    return to_infix(predictor.skeleton, predictor.numbers, names, number)


def to_sympy(predictor: Predictor, columns: Sequence[str], shown: Sequence[str] = ()) -> Any:
    """SymPy reads only our own tokens. The users' names go in as ready-made symbols."""
    text, names = in_tokens(predictor, columns, shown, _in_full(predictor, len(columns)))
    return sympy.sympify(text, locals={token: sympy.Symbol(name) for token, name in names.items()})


def in_tokens(
    predictor: Predictor, columns: Sequence[str], shown: Sequence[str], number: Writer
) -> tuple[str, dict[str, str]]:
    """Text that holds none of the user's names, and the name that each of its words stands for."""
    tokens = {name: f"p{k}" for k, name in enumerate(shown)}
    number, variables = with_symbols(predictor, tokens, number), VARIABLES[: len(columns)]
    names = dict(zip(variables, columns, strict=True)) | {p: name for name, p in tokens.items()}
    return to_infix(predictor.skeleton, predictor.numbers, variables, number), names


def with_symbols(predictor: Predictor, symbols: Mapping[str, str], number: Writer) -> Writer:
    """Writes some parameters as their symbols, by name, and other numbers as `number` does."""

    def write(index: int, value: float) -> str:
        if (name := getattr(predictor.numbers[index], "name", "")) not in symbols:
            return number(index, value)
        is_negated = np.signbit(value) != np.signbit(predictor.numbers[predictor.owners[index]])
        return "-" * int(is_negated) + symbols[name]

    return write


def exact_writer(_: int, value: float) -> str:
    return exact_text(value)


def count_nodes(expression: Any) -> int:
    return 1 + sum(map(count_nodes, expression.args))


def _in_full(predictor: Predictor, count: int) -> Writer:
    """Coefficients in an exponential with a large offset are ratios, which SymPy leaves in place.

    No exponent is, nor anything within a hyperbolic function. SymPy would take its numerator for
    the degree of a polynomial, and run out of memory.
    """
    skeleton = predictor.skeleton
    as_ratios = np.zeros(len(predictor.numbers), bool)
    for tokens, numbers in arguments_of(skeleton, ("exp",), count):
        argument = Predictor(skeleton[tokens], predictor.numbers[numbers])
        shift = abs(argument.values(np.zeros((count, 1)))[0])
        as_ratios[numbers] |= _LARGEST_SHIFT < shift < math.inf
    as_ratios &= roles(skeleton, count) == COEFFICIENT
    for _, numbers in arguments_of(skeleton, ("sinh", "cosh", "tanh"), count):
        as_ratios[numbers] = False

    def number(index: int, value: float) -> str:
        if as_ratios[index]:
            return str(Fraction(repr(value)))
        return repr(value) if is_free(predictor.numbers[index]) else exact_text(value)

    return number
