"""Every operator's token, spelling, value and derivatives. To add one, add a row to OPERATORS."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.support.compiled import hot


@dataclasses.dataclass(frozen=True)
class Operator:
    """An operator, written as expressions in its operands `a` and `b` and its result `y`.

    Attributes:
        token: Its name in postfix.
        spelling: What it computes, as text that SymPy reads.
        slopes: The derivative in each operand, so their number is its arity.
        code: What the evaluator runs, where that is not the spelling.
    """

    token: str
    spelling: str
    slopes: tuple[str, ...]
    code: str = ""

    @property
    def arity(self) -> int:
        return len(self.slopes)


OPERATORS = (
    Operator("+", "a + b", ("1", "1")),
    Operator("-", "a - b", ("1", "-1")),
    Operator("*", "a*b", ("b", "a")),
    Operator("/", "a/b", ("1/b", "-y/b")),
    Operator("**", "a**b", ("b*power(a, b - 1)", "y*log(a) if y else 0.0"), code="power(a, b)"),
    Operator("sin", "sin(a)", ("cos(a)",)),
    Operator("cos", "cos(a)", ("-sin(a)",)),
    Operator("tan", "tan(a)", ("1 + y*y",), code="sin(a)/cos(a)"),
    Operator("exp", "exp(a)", ("y",)),
    # The paper's `log` is protected. The natural logarithm is `ln`.
    Operator("log", "(log((a)**2 + 1e-5)/2)", ("a/(a*a + 1e-5)",)),
    Operator("ln", "log(a)", ("1/a",)),
    Operator("sqrt", "sqrt(a)", ("0.5/y if y else 0.0",)),
    Operator("abs", "Abs(a)", ("copysign(1.0, a)",), code="abs(a)"),
    Operator("tanh", "tanh(a)", ("1 - y*y",)),
    Operator("arcsin", "asin(a)", ("1/sqrt(1 - a*a)",)),
    Operator("arccos", "acos(a)", ("-1/sqrt(1 - a*a)",)),
    Operator("arctan", "atan(a)", ("1/(1 + a*a)",)),
    Operator("sinh", "sinh(a)", ("cosh(a)",)),
    Operator("cosh", "cosh(a)", ("sinh(a)",)),
    Operator("erf", "erf(a)", ("2/sqrt(pi)*exp(-a*a)",)),
    Operator("min", "Min(a, b)", ("a <= b", "a > b"), code="minimum(a, b)"),
    Operator("max", "Max(a, b)", ("a >= b", "a < b"), code="maximum(a, b)"),
    Operator("step", "Heaviside(a)", ("0",), code="(1 + sign(a))/2"),
)
OPERATOR_BY_TOKEN = {operator.token: operator for operator in OPERATORS}


def compile_loops(arguments: str, statements: dict[int, str]) -> Callable[..., None]:
    """One function that picks a loop over the points by opcode, so no loop holds a branch."""
    lines = [f"def loops(opcode, lefts, rights, results, {arguments}):"]
    for opcode, statement in statements.items():
        lines += [
            f"  if opcode == {opcode}:",
            "    for i in range(len(results)):",
            "      a, b, y = lefts[i], rights[i], results[i]",
            f"      {statement}",
            "    return",
        ]
    namespace: dict[str, Any] = vars(math) | vars(vector_math) | {"__name__": __name__}
    namespace |= {"minimum": np.minimum, "maximum": np.maximum, "sign": np.sign}
    exec("\n".join(lines), namespace)  # The text comes from OPERATORS alone.
    return hot(namespace["loops"])


apply_operator = compile_loops(
    "", {k: f"results[i] = {op.code or op.spelling}" for k, op in enumerate(OPERATORS)}
)
# The chain rule for one operand. Its opcode is twice the operator's, plus 1 for the right operand.
apply_slope = compile_loops(
    "upstream, downstream",
    {
        2 * k + side: f"downstream[i] = upstream[i] * ({slope})"
        for k, op in enumerate(OPERATORS)
        for side, slope in enumerate(op.slopes)
    },
)
