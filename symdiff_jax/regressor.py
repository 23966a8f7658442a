"""The scikit-learn face of the search."""

import dataclasses
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from symdiff_jax.errors import InputError
from symdiff_jax.files import PathLike
from symdiff_jax.fitting.formula import Formula, latex_text
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.options import Options
from symdiff_jax.search.reporting import describe, progress_bar

_PLOTTED_ROWS = 5000


class SymbolicDiffusionRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula for y. Columns take a DataFrame's names, or else x0, x1 and so on.

    Methods with an `index` use that row of `equations_`, and by default the chosen one.

    Args:
        template: A formula with names to fit and `?` for holes, such as `"a*exp(-k*t) + ?(T)"`.
        start: Starting values of the template's constants, such as `{"k": 1e-4}`.
        bounds: Their limits, such as `{"k": (0, None)}`.
        guess: A formula with numbers, for the search to start from.
        operators: The only operators to use, such as `["+", "*", "/", "exp"]`.
        max_size: The most SymPy nodes in a formula.
        max_candidates: The most formulas to fit. By default, about 10 s worth on two cores.
        time_limit: Seconds to search for, in place of that default.
        checkpoint: The model that proposes formulas, or "prior" for none.
        n_jobs: Threads. By default, one for each core. They do not change the result.
        verbose: Whether to show progress and print the front.
        random_state: Fixes the result, unless time is the limit.

    Attributes:
        equations_: The front as a DataFrame, from the smallest formula to the most accurate.
        constants_: The chosen formula's constants and their standard errors, as a DataFrame.
        result_: The `Result` behind them.
    """

    def __init__(
        self,
        template: str | None = None,
        start: Mapping[str, float] | str | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | str | None = None,
        guess: str | None = None,
        operators: Sequence[str] | str | None = None,
        max_size: int | None = None,
        max_candidates: int | None = None,
        time_limit: float | None = None,
        checkpoint: str = "general",
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.template = template
        self.start = start
        self.bounds = bounds
        self.guess = guess
        self.operators = operators
        self.max_size = max_size
        self.max_candidates = max_candidates
        self.time_limit = time_limit
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is relative: it multiplies squared residuals, and 0 drops a row."""
        settings = self.get_params()
        jobs, verbose, state = (
            settings.pop(name) for name in ("n_jobs", "verbose", "random_state")
        )
        if not isinstance(state, numbers.Integral):
            state = check_random_state(state).randint(2**31)
        threads = jobs and joblib.effective_n_jobs(jobs)
        options = Options(**settings, threads=threads, seed=int(state))
        target = y.name if isinstance(getattr(y, "name", None), str) else "y"
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        features = list(getattr(self, "feature_names_in_", _default_names(X.shape[1])))
        weights = _residual_weights(sample_weight, len(y))
        rows, y = np.arange(len(y)), y.astype(float)
        if weights is not None:
            rows = np.flatnonzero(weights)
            X, y, weights = X[rows], y[rows], weights[rows]
        with progress_bar(bool(verbose)) as on_progress:
            result = find_law(X, y, features, target, options, weights, on_progress=on_progress)
        outliers = tuple(rows[list(result.outliers)].tolist())
        self.result_ = dataclasses.replace(result, outliers=outliers)
        shown = slice(None, None, -(-len(y) // _PLOTTED_ROWS))
        self._plotted: tuple[np.ndarray, np.ndarray] | None = X[shown].copy(), y[shown].copy()
        if outliers:
            share = f"{len(outliers)} of {len(y)} rows"
            warnings.warn(f"left out {share} as gross errors: see result_.outliers", stacklevel=2)
        if verbose:
            print(describe(self.result_))
        return self

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """NaN, with a warning, outside the formula's domain."""
        X = self._checked(X)
        values = self.result_.predict(X, index)
        if undefined := np.count_nonzero(np.isnan(values)):
            warnings.warn(
                f"{undefined} rows lie outside the formula's domain, and are NaN",
                RuntimeWarning,
                stacklevel=2,
            )
        return values

    def predict_interval(
        self, X: Any, level: float = 0.95, index: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds that hold a new measurement with probability `level`."""
        if not 0 < level < 1:
            raise InputError("level must lie between 0 and 1")
        formula = self._formula(index)
        return formula.interval(self.result_.inputs(formula, self._checked(X)), level)

    @property
    def equations_(self) -> pd.DataFrame:
        chosen = self._formula(None)
        rows = [(f.size, f.r2, f.rss, str(f), f is chosen) for f in self.result_.front]
        return pd.DataFrame(rows, columns=["size", "r2", "rss", "formula", "chosen"])

    @property
    def constants_(self) -> pd.DataFrame:
        return pd.DataFrame(self._formula(None).constants, columns=["name", "value", "std_error"])

    def sympy(self, index: int | None = None) -> Any:
        return self._formula(index).sympy()

    def latex(self, index: int | None = None) -> str:
        return self._formula(index).latex()

    def jax(self, index: int | None = None) -> Callable[..., Any]:
        """`f(X)` or `f(X, constants)`, for X with the columns that `fit` saw."""
        import jax.numpy as jnp

        formula = self._formula(index)
        function = formula.jax()
        places = np.array([self.result_.features.index(name) for name in formula.columns], int)
        return lambda X, *constants: function(jnp.asarray(X)[..., places], *constants)

    def plot(self, X: Any = None, y: Any = None, index: int | None = None) -> Any:
        """A figure of the fit, its residuals and the front, by default on the training data."""
        from symdiff_jax.plotting.fits import plot_fit

        check_is_fitted(self, "result_")
        points = (
            self._plotted if X is None else validate_data(self, X, y, reset=False, dtype=np.float64)
        )
        if points is None:
            raise InputError("a saved model holds no data: call plot(X, y)")
        return plot_fit(self.result_, points[0], points[1], index=index)

    def save(self, path: PathLike) -> None:
        """Writes the front as versioned JSON, which the `predict` command reads too."""
        check_is_fitted(self, "result_")
        self.result_.save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Opens what `save` or `fit --save` wrote."""
        self = cls()
        self.result_, self._plotted = Result.load(path), None
        features = list(self.result_.features)
        self.n_features_in_ = len(features)
        if features != _default_names(len(features)):
            self.feature_names_in_ = np.array(features, object)
        return self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "result_"):
            return super()._repr_mimebundle_(**options)
        maths = f"{latex_text(self.result_.target)} = {self.latex()}"
        return {
            "text/plain": f"{self.result_.target} = {self._formula(None)}",
            "text/latex": f"$\\displaystyle {maths}$",
        }

    def _formula(self, index: int | None) -> Formula:
        check_is_fitted(self, "result_")
        return self.result_.formula(index)

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "result_")
        return validate_data(self, X, reset=False, dtype=np.float64)


def _default_names(count: int) -> list[str]:
    return [f"x{k}" for k in range(count)]


def _residual_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, not ({rows},)")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample weights cannot be negative, or all zero")
    return None if weights.min() == weights.max() else np.sqrt(weights)
