"""Features of a table together with a draft: a fitted formula, and what it leaves unexplained.

The residuals are described as a table is. Each node of the draft also gets score tests: how well a
smooth change to it, in each variable, would explain the residuals after a refit.
"""

import dataclasses

import numpy as np

from symdiff_jax.formulas.evaluator import (
    ARITY,
    CONSTANT,
    PRODUCT,
    backward,
    evaluate,
    forward,
    link,
    load_columns,
)
from symdiff_jax.formulas.postfix import MODEL_VARIABLES, to_opcodes
from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.networks.smooth_fits import put, put_log
from symdiff_jax.networks.variable_features import variable_features
from symdiff_jax.support.compiled import helper, hot, kernel
from symdiff_jax.support.linalg import chebyshev, dot
from symdiff_jax.synthetic.general import VOCABULARY
from symdiff_jax.synthetic.problems import Problems

_RESIDUAL_ROWS, _TESTED_ROWS = 256, 128
_DEGREE = 3
_OF_NODE, _OF_VARIABLE = 8 + _DEGREE, 1 + 2 * _DEGREE


def draft_features(problems: Problems) -> dict[str, np.ndarray]:
    """Those of `variable_features`, and more that are zero where a problem has no draft."""
    count, length = len(problems), VOCABULARY.length
    tokens, sizes = np.zeros((count, length), np.int8), np.zeros((count, 2), np.float16)
    nodes = np.zeros((count, length, _OF_NODE), np.float32)
    tests = np.zeros((count, length, MODEL_VARIABLES, _OF_VARIABLE), np.float32)
    residuals = [np.empty(0)] * count
    for k, draft in enumerate(problems.drafts):
        if not (draft and VOCABULARY.covers(draft.skeleton)):
            continue
        x, y = (
            np.ascontiguousarray(problems.x[k][:, :_RESIDUAL_ROWS]),
            problems.y[k][:_RESIDUAL_ROWS],
        )
        with np.errstate(all="ignore"):
            weights = 1 / np.hypot(y / draft.knee, 1)
            rest = weights * (y - evaluate(draft.skeleton, draft.constants, x))
            share = np.sqrt((rest @ rest) / ((weights * y) @ (weights * y)))
        if share < 10:
            tokens[k], residuals[k] = (
                VOCABULARY.encode(draft.skeleton),
                rest / abs(typical_sizes(rest)),
            )
            sizes[k] = np.log(share + 1e-9) / 4, np.log(weights.min() / weights.max() + 1e-9) / 4
            opcodes = to_opcodes([draft.skeleton])[0]
            _test_nodes(opcodes, draft.constants, x, weights, rest, nodes[k], tests[k])
    table = variable_features(problems)
    left = variable_features(dataclasses.replace(problems, y=residuals))
    numbers = {name: table[name] for name in ("variables", "pairs", "whole")}
    numbers |= {f"residual_{name}": left[name] for name in numbers}
    numbers |= {"nodes": nodes, "tests": tests, "sizes": sizes}
    halves = {name: array.astype(np.float16) for name, array in numbers.items()}
    return halves | {"present": table["present"], "draft": tokens}


@kernel
def _test_nodes(
    opcodes: np.ndarray,
    constants: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    nodes: np.ndarray,
    tests: np.ndarray,
) -> None:
    program, size, count = link(opcodes, len(x)), min(len(weights), _TESTED_ROWS), len(x)
    length, columns = len(program.opcodes), load_columns(x, np.arange(size))
    values, adjoints = np.empty((2 * length, size)), np.zeros((length, size))
    root, slots, free = forward(program, constants, columns, values), np.full(len(constants), -1), 0
    for k in range(len(constants)):
        if constants[k]:
            slots[k], free = free, free + 1
    rows = np.empty((free + 1, size))
    for i in range(size):
        adjoints[root, i], rows[free, i] = weights[i], residuals[i]
    backward(program, slots, columns, values, adjoints, rows, free)
    _orthonormalise(rows)

    curves = np.empty((2 * count + 1, _DEGREE + 1, size))
    for v in range(count):
        _polynomials(columns[v], curves[v])
        _polynomials(columns[v + count * (columns[v].min() > 0)], curves[count + v])
    scaled, room = np.empty(size), np.empty(size)
    whole = np.sqrt(dot(values[root] * adjoints[root], values[root] * adjoints[root]))
    for node in range(length):
        opcode, first, out = program.opcodes[node], program.first_constant[node], nodes[node]
        value, slope, is_leaf = values[node], adjoints[node], opcode in (CONSTANT, PRODUCT)
        if not (is_leaf or ARITY[opcode]):
            continue
        for i in range(size):
            scaled[i] = slope[i] * value[i]
        if is_leaf:
            put_log(out, put(out, 0, np.sign(constants[first])), constants[first])
        k = put_log(out, 2, np.sqrt(dot(scaled, scaled)) / whole)
        low, high = value.min(), value.max()
        k = put_log(out, put(out, put(out, k, np.arcsinh(low)), np.arcsinh(high)), high - low)
        k = put(out, put(out, k, 2.0 * (low > 0)), 2.0 * (high < 0))
        _polynomials(value, curves[-1])
        _test(rows, slope, curves[-1], room, out[k:])
        for v in range(count):
            put(tests[node, v], 0, constants[first + 1 + v] if opcode == PRODUCT else 0.0)
            _test(rows, slope, curves[v], room, tests[node, v, 1:])
            _test(rows, scaled, curves[count + v], room, tests[node, v, 1 + _DEGREE :])


@helper
def _polynomials(t: np.ndarray, out: np.ndarray) -> None:
    low, high = t.min(), t.max()
    chebyshev((2 * t - low - high) / (high - low + 1e-300), out)


@hot
def _orthonormalise(rows: np.ndarray) -> None:
    """By Gram-Schmidt. A redundant or undefined row becomes zeros."""
    for j in range(len(rows)):
        row, before = rows[j], dot(rows[j], rows[j])
        for k in range(j):
            share = dot(row, rows[k])
            for i in range(len(row)):
                row[i] -= share * rows[k, i]
        after = dot(row, row)
        is_new, inverse = 1e-16 * before < after < np.inf, 1 / np.sqrt(after)
        for i in range(len(row)):
            row[i] = row[i] * inverse if is_new else 0.0


@hot
def _test(
    rows: np.ndarray, slope: np.ndarray, curves: np.ndarray, change: np.ndarray, out: np.ndarray
) -> None:
    """For each curve, its partial correlation with the residuals, which are the last of `rows`."""
    for degree in range(1, len(curves)):
        for i in range(len(change)):
            change[i] = slope[i] * curves[degree, i]
        left = total = dot(change, change)
        for k in range(len(rows) - 1):
            left -= dot(change, rows[k]) ** 2
        correlation = dot(change, rows[-1]) / np.sqrt(max(left, 0.0) + 1e-12 * total)
        put(
            out,
            degree - 1,
            2 * np.arctanh(0.999 * min(max(correlation, -1.0), 1.0)) if total > 0 else 0.0,
        )
