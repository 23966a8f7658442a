"""Features of a problem in any number of variables: for each variable, each pair and the whole.

Smooth fits of y, log|y| and 1/y, in the variables and in their logarithms, expose power laws,
separable parts and the ratios that a formula depends on. Nothing here depends on the columns'
order or units.
"""

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.formulas.postfix import MODEL_VARIABLES
from symdiff_jax.networks.smooth_fits import (
    FIT_FEATURES,
    RIDGE_FEATURES,
    Sheet,
    describe_fit,
    describe_ridge,
    make_basis,
    put,
    put_log,
    put_signed,
)
from symdiff_jax.support.compiled import helper, hot, kernel
from symdiff_jax.support.linalg import dot
from symdiff_jax.synthetic.problems import Problems

_MOST_ROWS = 384
_HARMONICS = 12
_QUANTILES = np.array([0.0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 1.0])
_WIDTHS = 7 * np.array(FIT_FEATURES) + 2 * np.array(RIDGE_FEATURES) + (11 + _HARMONICS, 2, 26)


def variable_features(problems: Problems) -> dict[str, np.ndarray]:
    """Arrays padded to MODEL_VARIABLES. The problems must be in natural units.

    A target that is shorter than its inputs stands for their first rows.
    """
    count, most = len(problems), MODEL_VARIABLES
    shapes = (count, most, _WIDTHS[0]), (count, most, most, _WIDTHS[1]), (count, _WIDTHS[2])
    arrays = [np.zeros(shape, np.float32) for shape in shapes]
    for x, y, *outs in zip(problems.x, problems.y, *arrays, strict=True):
        if rows := min(len(y), _MOST_ROWS):
            _describe(np.ascontiguousarray(x[:, :rows]), y[:rows], *outs)
    present = np.arange(most) < np.array([[len(x)] for x in problems.x])
    return dict(zip(("variables", "pairs", "whole"), arrays, strict=True), present=present)


@kernel
def _describe(
    x: np.ndarray, y: np.ndarray, variables: np.ndarray, pairs: np.ndarray, whole: np.ndarray
) -> None:
    sheet = Sheet(variables, pairs, whole, np.zeros(3, np.int64))
    logs = np.empty_like(x)
    for v in range(len(x)):
        _log_magnitudes(x[v], logs[v])
    log_y = np.empty_like(y)
    ranks = (_QUANTILES * (len(y) - 1) + 0.5).astype(np.int64)
    _log_magnitudes(y, log_y)
    levels = np.sort(y)[ranks]
    # Tails are squeezed, so that a pole cannot take a fit over.
    width = 2 * (levels[-3] - levels[2]) + 1e-9
    plain = _squeezed(y - levels[4], width)
    inverse = _squeezed(np.sign(y) * np.exp(-log_y), 20.0)

    in_logs, in_plain = make_basis(logs), make_basis(x)
    misfit, log_rest = describe_fit(in_logs, log_y, sheet)
    describe_ridge(in_logs, log_y, sheet)
    describe_fit(in_logs, plain, sheet)
    describe_fit(in_logs, np.log(np.abs(misfit) + 1e-6), sheet)  # Where y is least smooth.
    rest = describe_fit(in_plain, plain, sheet)[1]
    describe_ridge(in_plain, plain, sheet)
    describe_fit(in_plain, log_y, sheet)
    describe_fit(in_plain, inverse, sheet)
    describe_fit(in_plain, np.sign(y), sheet)

    signs, at = np.sign(x), sheet.cursors
    for v in range(len(x)):
        row, t = sheet.variables[v], in_plain.rows[1 + v]
        k = put(row, at[0], 2.0 * (x[v].min() > 0))
        k = put(row, put(row, k, 4 * (x[v] < 0).mean()), 4 * np.sqrt((x[v] == 0).mean()))
        k = put(row, put(row, k, 3 * t.mean()), 3 * in_logs.rows[1 + v].mean())
        k = put_log(row, put_log(row, k, in_logs.spans[v]), in_plain.spans[v])
        k = put(row, k, 2 * dot(signs[v], np.sign(y)) / len(y))
        k = put(row, k, 2 * abs(dot(signs[v], np.sign(y))) / len(y))
        k = put_signed(row, k, in_logs.spans[v])
        _describe_waves(t, log_rest if levels[0] > 0 else rest, row[k:])
        for other in range(len(x)):
            agreement = dot(signs[v] * signs[other], np.sign(y)) / len(y)
            put(sheet.pairs[v, other], put(sheet.pairs[v, other], at[1], 2 * agreement), v == other)

    k = put(whole, put(whole, at[2], np.log(len(y)) - 5), np.log(len(x)))
    k = put(whole, put(whole, k, 2.0 * (levels[0] > 0)), 4 * (y < 0).mean())
    k = put_log(whole, put_log(whole, k, log_y.std()), width)
    k = put_log(whole, put_log(whole, k, levels[0]), levels[-1])
    for level in levels:
        k = put(whole, k, np.arcsinh(level))
        k = put(whole, k, np.arcsinh(6 * (level - levels[4]) / width))


@hot
def _log_magnitudes(values: np.ndarray, out: np.ndarray) -> None:
    """A zero counts as a little below the smallest magnitude."""
    least = 1.0
    for value in values:
        least = min(least, abs(value) / 2) if value else least
    for i in range(len(values)):
        out[i] = vector_math.log(max(abs(values[i]), least))


@helper
def _squeezed(values: np.ndarray, width: float) -> np.ndarray:
    """Unchanged up to `width`, and logarithmic beyond."""
    out = np.empty_like(values)
    for i in range(len(values)):
        size = abs(values[i]) / width
        out[i] = (
            values[i] if size < 1 else np.copysign(width + width * vector_math.log(size), values[i])
        )
    return out


@helper
def _describe_waves(t: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """The share of y in waves of 1, 1.5, 2 and more periods across t, which spans [-1, 1]."""
    sines, cosines = np.empty((2, len(t))), np.empty((2, len(t)))
    total = dot(y, y) * len(y) + 1e-300
    for i in range(len(t)):
        sines[0, i] = sines[1, i] = vector_math.sin(np.pi / 2 * t[i])
        cosines[0, i] = cosines[1, i] = vector_math.cos(np.pi / 2 * t[i])
    for k in range(_HARMONICS):
        for i in range(len(t)):  # The second wave gains the angle of the first.
            sine, cosine = sines[1, i], cosines[1, i]
            sines[1, i] = sine * cosines[0, i] + cosine * sines[0, i]
            cosines[1, i] = cosine * cosines[0, i] - sine * sines[0, i]
        put_log(out, k, (dot(sines[1], y) ** 2 + dot(cosines[1], y) ** 2) / total + 1e-3)
