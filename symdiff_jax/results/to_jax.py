"""A formula as a JAX function, which gives what `predict` does or else says why it cannot."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf

from symdiff_jax.formulas.operators import OPERATOR_BY_TOKEN
from symdiff_jax.formulas.parameters import is_free
from symdiff_jax.formulas.postfix import VARIABLES, fold
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.support.errors import InputError

_NAMES = vars(jnp) | {"Abs": jnp.abs, "Min": jnp.minimum, "Max": jnp.maximum, "erf": erf}
_NAMES |= {"Heaviside": lambda a: jnp.heaviside(a, 0.5)}
_PROBES = 64
_TOLERANCE = 1e-4  # Of a value, or near zero of a tenth of the usual one.


def to_jax(predictor: Predictor, box: np.ndarray) -> Callable[..., Any]:
    """Traced inputs cannot be checked, so points from the data's `box` stand in for them."""
    count, fitted = box.shape[1], np.array(predictor.parameters)
    low, high = box if len(box) else np.ones((2, count))
    probes = (low + (high - low) * np.random.default_rng(0).random((_PROBES, count))).T
    sizes = np.abs(predictor.values(probes))
    usual = np.median(sizes[np.isfinite(sizes)]) if np.isfinite(sizes).any() else 0.0

    def formula(X: Any, constants: Any = fitted) -> Any:
        is_traced = any(isinstance(a, jax.core.Tracer) for a in jax.tree.leaves((X, constants)))
        X = X if isinstance(X, jax.Array) else np.asarray(X, float)
        if X.shape[-1:] != (count,) or np.shape(constants) != fitted.shape:
            raise InputError(f"the formula takes {count} columns and {len(fitted)} constants")
        if not jax.config.values["jax_enable_x64"]:
            rows = (
                np.asarray(X, float).reshape(X.size // max(count, 1), count).T
                if not isinstance(X, jax.core.Tracer)
                else probes
            )
            with jax.ensure_compile_time_eval():
                _check(predictor if is_traced else predictor.at(constants), rows, usual)
        return _values(predictor, X, constants)

    return formula


def _check(predictor: Predictor, x: np.ndarray, usual: float) -> None:
    x = x if len(x) else np.empty((0, 1))
    wanted, found = (
        predictor.values(x),
        np.asarray(_values(predictor, x.T, np.array(predictor.parameters))),
    )
    with np.errstate(all="ignore"):
        is_close = np.abs(found - wanted) <= _TOLERANCE * (np.abs(wanted) + usual / 10)
    if not (is_close | ~np.isfinite(wanted)).all():
        raise InputError(
            "32-bit floats cannot hold this formula at these inputs. Turn on float64 with "
            'jax.config.update("jax_enable_x64", True), or set JAX_ENABLE_X64=1'
        )


def _values(predictor: Predictor, X: Any, constants: Any) -> Any:
    with np.errstate(over="ignore"):
        X, constants = jnp.asarray(X, float), jnp.asarray(constants, float)
    columns, uses = jnp.unstack(X, axis=-1), predictor.uses
    numbers = iter(
        float(uses[:, k].sum()) * constants[np.abs(uses[:, k]).argmax()]
        if is_free(number)
        else number
        for k, number in enumerate(predictor.numbers)
    )

    def raised(base: Any, exponent: Any) -> Any:
        is_whole = isinstance(exponent, float) and exponent % 1 == 0 and abs(exponent) < 2**31
        return jnp.power(base, int(exponent) if is_whole else exponent)

    def combine(token: str, *operands: Any) -> Any:
        if token == "M":
            return functools.reduce(
                lambda product, x: product * raised(x, next(numbers)), columns, next(numbers)
            )
        if token in OPERATOR_BY_TOKEN:
            return raised(*operands) if token == "**" else _operator(token)(*operands)
        if token in VARIABLES:
            return columns[VARIABLES.index(token)]
        return next(numbers) if token == "C" else float(token)

    with np.errstate(over="ignore"):
        values = jnp.broadcast_to(fold(predictor.skeleton, combine), X.shape[:-1])
    return jnp.where(jnp.isinf(values), jnp.nan, values)


@functools.cache
def _operator(token: str) -> Callable[..., Any]:
    return eval(f"lambda a, b=None: {OPERATOR_BY_TOKEN[token].spelling}", _NAMES)  # Our own text.
