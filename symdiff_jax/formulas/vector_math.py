"""Branch-free exp, log, sin, cos and power, good to a few units in the last place.

A call into the C library stops LLVM from vectorising a loop. These are plain arithmetic, so the
evaluator's loops run a whole SIMD register at a time.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from symdiff_jax.support.compiled import inline

_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_PI = (3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_SIN_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10, -1, -1))
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in a float's low bits.
_LARGEST_ANGLE = 1e15  # Beyond it, neighbouring floats lie a good part of a period apart.


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda _, builder, __, args: builder.fma(*args)


@inline
def _bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@inline
def _from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@inline
def _horner(series: tuple[float, ...], x: float) -> float:
    total = series[0]
    for k in range(1, len(series)):
        total = total * x + series[k]
    return total


@inline
def exp(x: float) -> float:
    x = 710.0 if x > 710.0 else (-746.0 if x < -746.0 else x)
    rounded = x * (1 / _LN2[0]) + _ROUNDER
    k, twos = rounded - _ROUNDER, _bits(rounded) - _bits(_ROUNDER)
    mantissa = _horner(_EXP_SERIES, _fma(-k, _LN2[1], _fma(-k, _LN2[0], x)))
    half = twos >> 1  # Scaling in two halves overflows and underflows as the true result does.
    return mantissa * _from_bits((half + 1023) << 52) * _from_bits((twos - half + 1023) << 52)


@inline
def log(x: float) -> float:
    subnormal = x < 1e-300
    bits = _bits(x * 2.0**200 if subnormal else x)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (twos << 52))
    k = _from_bits(twos + _bits(_ROUNDER)) - _ROUNDER - (200.0 if subnormal else 0.0)
    s = (mantissa - 1) / (mantissa + 1)
    result = k * _LN2[0] + s * _horner(_ATANH_SERIES, s * s)
    result = result if x < np.inf else x
    return result if x > 0 else (-np.inf if x == 0 else np.nan)


@inline
def _shifted_sine(x: float, half_turns: float) -> float:
    """sin(x + half_turns * pi)."""
    rounded = x * (1 / _PI[0]) + half_turns + _ROUNDER
    k = rounded - _ROUNDER - half_turns
    r = _fma(-k, _PI[2], _fma(-k, _PI[1], _fma(-k, _PI[0], x)))
    result = r * _horner(_SIN_SERIES, r * r)
    result = -result if _bits(rounded) & 1 else result
    return result if abs(x) < _LARGEST_ANGLE else np.nan


@inline
def sin(x: float) -> float:
    return _shifted_sine(x, 0.0)


@inline
def cos(x: float) -> float:
    return _shifted_sine(x, 0.5)


@inline
def power(a: float, b: float) -> float:
    """a**b, which is NaN for a negative base unless the exponent is whole."""
    magnitude = exp(b * log(abs(a)))
    sign = 1.0 if np.floor(b / 2) == b / 2 else (-1.0 if np.floor(b) == b else np.nan)
    result = sign * magnitude if a < 0 else magnitude
    return a * a if b == 2 else (a * a * a if b == 3 else (1.0 if b == 0 else result))
