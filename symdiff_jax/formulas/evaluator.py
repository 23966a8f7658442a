"""The one evaluator: it interprets postfix over whole columns in float64, with exact derivatives.

A program is a row of opcodes, so a new formula never causes a compilation. Inputs `x` are always
(variables, rows).
"""

import functools
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.formulas.operators import OPERATORS, apply_operator, apply_slope
from symdiff_jax.formulas.postfix import (
    ARITIES,
    OPCODES,
    PAD,
    TOKENS,
    Skeleton,
    is_valid,
    to_opcodes,
)
from symdiff_jax.support.compiled import helper, hot, kernel

CONSTANT, PRODUCT, PADDING = OPCODES["C"], OPCODES["M"], OPCODES[PAD]
_FIRST_DIGIT = OPCODES["0"]
_FIRST_VARIABLE = OPCODES["x1"]
_NUM_OPERATORS = len(OPERATORS)
ARITY = np.array([ARITIES.get(token, 0) for token in TOKENS])
_BLOCK_ROWS = 512  # Long tables pass through the cache in blocks.
_LARGEST_MULTIPLIED_EXPONENT = 12


class Program(NamedTuple):
    """A skeleton, linked for evaluation.

    Attributes:
        opcodes: The tokens, without padding.
        left: Each node's left or only operand. The right one is always the node before it.
        first_constant: Each node's first constant, and finally the number of constants.
    """

    opcodes: np.ndarray
    left: np.ndarray
    first_constant: np.ndarray


@helper
def link(opcodes: np.ndarray, num_variables: int) -> Program:
    """Links a valid, padded row of opcodes."""
    length = 0
    while length < len(opcodes) and opcodes[length] != PADDING:
        length += 1
    left, stack = np.empty(length, np.int64), np.empty(length, np.int64)
    first_constant, depth = np.zeros(length + 1, np.int64), 0
    for node in range(length):
        opcode = opcodes[node]
        depth -= ARITY[opcode]
        left[node] = stack[depth] if ARITY[opcode] else node
        stack[depth] = node
        depth += 1
        owned = 1 if opcode == CONSTANT else (1 + num_variables if opcode == PRODUCT else 0)
        first_constant[node + 1] = first_constant[node] + owned
    return Program(opcodes[:length], left, first_constant)


@helper
def load_columns(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What a program reads at the given rows: the inputs, then their logarithms."""
    columns = np.empty((2 * len(x), len(rows)))
    for variable in range(len(x)):
        column, logarithm = columns[variable], columns[len(x) + variable]
        for i in range(len(rows)):
            column[i] = x[variable, rows[i]]
        for i in range(len(rows)):
            logarithm[i] = vector_math.log(column[i])
    return columns


@hot
def _power_product(constants: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """The product of the columns' powers, without its coefficient."""
    num_variables, any_real = len(columns) // 2, False
    for i in range(len(out)):
        out[i] = 0.0
    for variable in range(num_variables):
        exponent = constants[1 + variable]
        if exponent != np.floor(exponent) or abs(exponent) > _LARGEST_MULTIPLIED_EXPONENT:
            any_real, logarithm = True, columns[num_variables + variable]
            for i in range(len(out)):
                out[i] += exponent * logarithm[i]
    for i in range(len(out)):
        out[i] = vector_math.exp(out[i]) if any_real else 1.0
    for variable in range(num_variables):
        exponent, column = constants[1 + variable], columns[variable]
        if exponent == np.floor(exponent) and abs(exponent) <= _LARGEST_MULTIPLIED_EXPONENT:
            for _ in range(int(exponent)):
                for i in range(len(out)):
                    out[i] *= column[i]
            for _ in range(int(-exponent)):
                for i in range(len(out)):
                    out[i] /= column[i]


@hot
def forward(
    program: Program, constants: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> int:
    """Fills `values`, two rows for each node, and returns the index of the formula's row."""
    length = len(program.opcodes)
    for node in range(length):
        opcode, out, first = program.opcodes[node], values[node], program.first_constant[node]
        if opcode < _NUM_OPERATORS:
            apply_operator(opcode, values[program.left[node]], values[node - 1], out)
        elif opcode == PRODUCT:
            powers, coefficient = values[length + node], constants[first]
            _power_product(constants[first:], columns, powers)
            for i in range(len(out)):
                out[i] = coefficient * powers[i]
        elif opcode >= _FIRST_VARIABLE:
            column = columns[opcode - _FIRST_VARIABLE]
            for i in range(len(out)):
                out[i] = column[i]
        else:
            number = constants[first] if opcode == CONSTANT else float(opcode - _FIRST_DIGIT)
            for i in range(len(out)):
                out[i] = number
    return length - 1


@hot
def backward(
    program: Program,
    slots: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    adjoints: np.ndarray,
    jacobian: np.ndarray,
    num_slots: int,
) -> None:
    """After `forward`, sums the derivative in each constant k into row `slots[k]` of `jacobian`.

    Only the slots from 0 up to `num_slots` are written. The last node's row of `adjoints` must hold
    a weight for each point, which scales the derivatives.
    """
    length, num_variables = len(program.opcodes), len(columns) // 2
    for slot in range(num_slots):
        for i in range(jacobian.shape[1]):
            jacobian[slot, i] = 0.0
    for node in range(length - 1, -1, -1):
        opcode, upstream = program.opcodes[node], adjoints[node]
        first, value = program.first_constant[node], values[node]
        if opcode < _NUM_OPERATORS:
            left, right = program.left[node], node - 1
            for side in range(ARITY[opcode]):
                operand = right if side else left
                if (
                    program.opcodes[operand] < _FIRST_DIGIT
                ):  # Digits and variables hold no constant.
                    a, b = values[left], values[right]
                    apply_slope(2 * opcode + side, a, b, value, upstream, adjoints[operand])
        for k in range(first, program.first_constant[node + 1]):
            if not 0 <= slots[k] < num_slots:
                continue
            out = jacobian[slots[k]]
            if opcode == CONSTANT:
                for i in range(len(out)):
                    out[i] += upstream[i]
            elif k == first:
                powers = values[length + node]
                for i in range(len(out)):
                    out[i] += upstream[i] * powers[i]
            else:
                logarithm = columns[num_variables + k - first - 1]
                for i in range(len(out)):
                    out[i] += upstream[i] * value[i] * logarithm[i] if value[i] else 0.0


@kernel
def _evaluate(opcodes: np.ndarray, population: np.ndarray, x: np.ndarray, order: int) -> np.ndarray:
    """For each row of constants, the values and, if `order` is 1, the Jacobian below them."""
    program, num_rows = link(opcodes, len(x)), x.shape[1]
    length, slots = len(program.opcodes), np.arange(program.first_constant[-1])
    out = np.empty((len(population), 1 + order * len(slots), num_rows))
    for start in range(0, num_rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, num_rows - start)
        columns = load_columns(x, np.arange(start, start + size))
        values, adjoints = np.empty((2 * length, size)), np.ones((length, size))
        jacobian = np.empty((len(slots), size))
        for member in range(len(population)):
            result = values[forward(program, population[member], columns, values)]
            if order:
                backward(program, slots, columns, values, adjoints, jacobian, len(slots))
            for k in range(out.shape[1]):
                source, target = jacobian[k - 1] if k else result, out[member, k, start:]
                for i in range(size):
                    target[i] = source[i]
    return out


def count_constants(skeleton: Skeleton, num_variables: int) -> int:
    return skeleton.count("C") + skeleton.count("M") * (1 + num_variables)


def evaluate(skeleton: Skeleton, constants: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The formula at every point. With (members, constants), a row of values for each member."""
    values = _run(skeleton, constants, x, order=0)[:, 0]
    return values if np.ndim(constants) == 2 else values[0]


def evaluate_with_jacobian(
    skeleton: Skeleton, constants: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The formula at every point, and its derivatives as (constants, points)."""
    rows = _run(skeleton, constants, x, order=1)[0]
    return rows[0], rows[1:]


def _run(skeleton: Skeleton, constants: np.ndarray, x: np.ndarray, order: int) -> np.ndarray:
    population = np.array(constants, np.float64, order="C", ndmin=2)
    opcodes, needed = _checked(tuple(skeleton), len(x))
    if population.shape[1] < needed:
        raise ValueError(f"cannot evaluate {' '.join(skeleton)!r} with these constants and inputs")
    return _evaluate(opcodes, population, np.require(x, np.float64, ["C", "W"]), order)


@functools.lru_cache(maxsize=8192)
def _checked(skeleton: Skeleton, num_variables: int) -> tuple[np.ndarray, float]:
    """Its opcodes, and how many constants it needs. No number is enough for an invalid one."""
    if not is_valid(skeleton, num_variables):
        return np.empty(0), np.inf
    return to_opcodes([skeleton])[0], count_constants(skeleton, num_variables)
