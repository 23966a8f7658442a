"""A fitted formula over named columns: its values, its uncertainty and its exports."""

import builtins
import dataclasses
import functools
import keyword
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.expressions.evaluator import evaluate, evaluate_with_jacobian
from symdiff_jax.expressions.exact import exact_text
from symdiff_jax.expressions.infix import to_infix
from symdiff_jax.expressions.postfix import VARIABLES, Skeleton
from symdiff_jax.expressions.roles import roles
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.likelihood import Data, warp_all

_MOST_DIGITS = 10
_BLOCK_ROWS = 65_536
_LATEX_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": "{<}",
    ">": "{>}",
    " ": r"\ ",
}


class Constant(NamedTuple):
    """A fitted constant. Its standard error is infinite if the data cannot determine it."""

    name: str
    value: float
    std_error: float


class Uncertainty(NamedTuple):
    """What the residuals say about the noise and the constants.

    Attributes:
        knee: See `likelihood`.
        deviation: The noise's standard deviation at a row of typical weight, after warping.
        freedom: The degrees of freedom of that estimate. Infinite if the errors were given.
        root: A matrix whose product with its transpose is the fitted constants' covariance.
        undetermined: Which of those constants the data leave open.
    """

    knee: float
    deviation: float
    freedom: float
    root: np.ndarray
    undetermined: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Formula:
    """A skeleton and its numbers. Methods take `x` as (columns, rows).

    Attributes:
        skeleton: Postfix tokens.
        numbers: Every constant of the skeleton, fitted or not.
        owners: For each of them, see `find_unknowns`.
        names: A name for each fitted constant.
        columns: The names of the skeleton's variables.
        r2: On the rows that were fitted.
        rss: Their plain residual sum of squares.
    """

    skeleton: Skeleton
    numbers: np.ndarray
    owners: np.ndarray
    names: tuple[str, ...]
    columns: tuple[str, ...]
    uncertainty: Uncertainty
    r2: float
    rss: float

    def __str__(self) -> str:
        """For people: constants have the digits that they deserve, and it reads back as a guess."""
        names = [name if name.isidentifier() else f"`{name}`" for name in self.columns]
        return self._write(names, self._rounded)

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    @functools.cached_property
    def constants(self) -> list[Constant]:
        errors = np.hypot.reduce(self.uncertainty.root, axis=1, initial=0.0)
        errors[self.uncertainty.undetermined] = np.inf
        values = self.numbers[fitted_indices(self.owners)]
        return [
            Constant(*row) for row in zip(self.names, values.tolist(), errors.tolist(), strict=True)
        ]

    @functools.cached_property
    def size(self) -> int:
        """The number of nodes in its SymPy expression."""
        return count_nodes(self.sympy())

    def predict(self, x: np.ndarray) -> np.ndarray:
        """NaN where the formula is undefined or infinite."""
        values = evaluate(self.skeleton, self.numbers, x)
        values[np.isinf(values)] = np.nan
        return values

    def without_unused_columns(self) -> "Formula":
        count, sources = len(self.columns), roles(self.skeleton, len(self.columns))
        raised = sources[(self.numbers != 0) | (self.owners != FIXED)]
        used = [k for k in range(count) if k in raised or VARIABLES[k] in self.skeleton]
        kept = (sources < 0) | np.isin(sources, used)
        renamed = dict(zip((VARIABLES[k] for k in used), VARIABLES, strict=False))
        owners = np.where(self.owners == FIXED, FIXED, np.cumsum(kept)[self.owners] - 1)
        return dataclasses.replace(
            self,
            skeleton=tuple(renamed.get(token, token) for token in self.skeleton),
            numbers=self.numbers[kept],
            owners=owners[kept],
            columns=tuple(self.columns[k] for k in used),
        )

    def interval(self, x: np.ndarray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that hold a new measurement with this probability, if the form is right."""
        from scipy import special

        knee, deviation, freedom, root, _ = self.uncertainty
        centre, jacobian = _linearised(self.skeleton, self.numbers, self.owners, x, knee)
        with np.errstate(all="ignore"):
            spread = np.hypot.reduce(root.T @ jacobian, axis=0, initial=deviation)
            margin = special.stdtrit(freedom, (1 + level) / 2) * spread
            low, high = centre - margin, centre + margin
            return (low, high) if knee == np.inf else (knee * np.sinh(low), knee * np.sinh(high))

    def text(self) -> str:
        """What `sympy.sympify` reads, with constants in full."""
        import sympy

        def written(name: str) -> str:
            taken = keyword.iskeyword(name) or hasattr(sympy, name) or hasattr(builtins, name)
            return (
                name
                if name.isascii() and name.isidentifier() and not taken
                else f"Symbol({name!r})"
            )

        return self._write([written(name) for name in self.columns], self._full)

    def sympy(self) -> Any:
        return self._expression(self._full)

    def latex(self) -> str:
        import sympy

        # SymPy sets plain words itself, as Greek letters or with subscripts. The rest stays text.
        odd = [
            name
            for name in self.columns
            if not re.fullmatch("[A-Za-z]+[0-9]*(_[A-Za-z0-9]+)?", name)
        ]
        names = {sympy.Symbol(name): latex_text(name) for name in odd}
        return str(
            sympy.latex(self._expression(self._rounded), symbol_names=names, ln_notation=True)
        )

    def jax(self) -> Callable[..., Any]:
        """`f(X)` or `f(X, constants)`, for X as (rows, columns), differentiable in both."""
        import jax.numpy as jnp
        import sympy

        places = {index: place for place, index in enumerate(fitted_indices(self.owners).tolist())}

        def symbolic(index: int, value: float) -> str:
            if self.owners[index] == FIXED:
                return exact_text(value)
            return ("c" if value == self.numbers[index] else "-c") + str(places[self.owners[index]])

        variables = VARIABLES[: len(self.columns)]
        constants = [f"c{k}" for k in places.values()]
        expression = sympy.sympify(self._write(variables, symbolic))
        function = sympy.lambdify(
            [sympy.Symbol(name) for name in (*variables, *constants)], expression, "jax"
        )

        def formula(X: Any, constants: Any = self.numbers[list(places)]) -> Any:
            X = jnp.asarray(X)
            return jnp.broadcast_to(function(*jnp.moveaxis(X, -1, 0), *constants), X.shape[:-1])

        return formula

    def _expression(self, number: Callable[[int, float], str]) -> Any:
        """SymPy reads only our own tokens. The users' names go in as ready-made symbols."""
        import sympy

        symbols = {
            token: sympy.Symbol(name) for token, name in zip(VARIABLES, self.columns, strict=False)
        }
        return sympy.sympify(self._write(list(symbols), number), locals=symbols)

    def _write(self, names: Sequence[str], number: Callable[[int, float], str]) -> str:
        return to_infix(self.skeleton, self.numbers.tolist(), names, number)

    def _full(self, index: int, value: float) -> str:
        return exact_text(value) if self.owners[index] == FIXED else repr(value)

    def _rounded(self, index: int, value: float) -> str:
        if self.owners[index] == FIXED:
            return exact_text(value)
        place = int(np.searchsorted(fitted_indices(self.owners), self.owners[index]))
        return rounded(value, self._printing_errors[place])

    @functools.cached_property
    def _printing_errors(self) -> np.ndarray:
        """Each constant's error with the others held, so that rounding keeps the fit."""
        root = self.uncertainty.root
        sizes = np.hypot.reduce(root, axis=1, initial=1e-300)
        if not np.isfinite(sizes).all():
            return np.zeros(len(root))
        stiffness = np.linalg.norm(np.linalg.pinv(root / sizes[:, None]), axis=0)
        return sizes / np.maximum(stiffness / 5, 1)


def rounded(value: float, error: float) -> str:
    """The value down to the second digit of its error."""
    known = math.isfinite(error) and error > 0 and value != 0
    digits = (
        math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
        if known
        else _MOST_DIGITS
    )
    text = f"{value:.{min(max(digits, 2), _MOST_DIGITS)}g}"
    return f"{float(text):.0f}" if re.search(r"e\+0[1-5]$", text) else text


def latex_text(name: str) -> str:
    return r"\mathrm{" + "".join(_LATEX_ESCAPES.get(c, c) for c in name) + "}"


def count_nodes(expression: Any) -> int:
    return 1 + sum(map(count_nodes, expression.args))


def fitted_indices(owners: np.ndarray) -> np.ndarray:
    return np.flatnonzero(owners == np.arange(len(owners)))


def estimate_uncertainty(
    skeleton: Skeleton, numbers: np.ndarray, owners: np.ndarray, data: Data, absolute: bool
) -> Uncertainty:
    """At a least-squares fit. With `absolute`, the weights are reciprocals of known errors."""
    count = len(fitted_indices(owners))
    typical = float(np.exp(np.log(data.weights).mean()))
    # One QR factorisation, a block at a time, holds both the Jacobian and the residuals.
    triangle: Any = np.zeros((count + 1, count + 1))
    with np.errstate(all="ignore"):
        for start in range(0, len(data.y), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            values, jacobian = _linearised(skeleton, numbers, owners, data.x[:, rows], data.knee)
            block = np.vstack([jacobian, warp_all(data.y[rows], data.knee)[0] - values])
            block = np.nan_to_num(block * (data.weights[rows] / typical), posinf=0, neginf=0)
            triangle = np.linalg.qr(np.vstack([triangle, block.T]), mode="r")
        sizes = np.hypot.reduce(triangle, axis=0, initial=1e-308)
        _, singular, directions = np.linalg.svd(triangle[:count, :count] / sizes[:count])
        solid, freedom = singular > 1e-13, len(data.y) - count
        estimated = sizes[-1] / freedom**0.5 if freedom > 0 else np.inf
        deviation = 1 / typical if absolute else float(estimated)
        root = directions[solid].T / singular[solid] * (deviation / sizes[:count, None])
    undetermined = (np.abs(directions[~solid]) > 1e-6).any(axis=0) | (deviation == np.inf)
    return Uncertainty(
        data.knee, deviation, np.inf if absolute else max(freedom, 1), root, undetermined
    )


def _linearised(
    skeleton: Skeleton, numbers: np.ndarray, owners: np.ndarray, x: np.ndarray, knee: float
) -> tuple[np.ndarray, np.ndarray]:
    """The warped values, and their derivatives in the fitted constants."""
    values, jacobian = evaluate_with_jacobian(skeleton, numbers, x)
    warped, slopes = warp_all(values, knee)
    with np.errstate(all="ignore"):
        rows = [jacobian[owners == index].sum(axis=0) * slopes for index in fitted_indices(owners)]
    return warped, np.reshape(rows, (-1, len(values)))
