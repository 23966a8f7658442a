"""The scikit-learn face of the search."""

import copy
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

from symdiff_jax.problems.design import Design
from symdiff_jax.problems.options import Options
from symdiff_jax.results import questions
from symdiff_jax.results.latex import latex_name
from symdiff_jax.results.reporting import constant_name, describe
from symdiff_jax.results.result import Points, Result
from symdiff_jax.results.saving import load_results, save_results
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.progress import progress_bar
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.laws import Laws
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike
from symdiff_jax.tables import frames
lazy from symdiff_jax.plotting.fits import plot_fits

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
        noise: "absolute", "relative", "poisson" or "binomial". By default, the data choose
            between the first two.
        settings: The search's tuned numbers, as a `symdiff_jax.settings.Settings`.
        group: A column of X that holds labels. All groups get one form, with constants of their
            own where the data ask for that.
        trials: For binomial noise, the column of X that holds each row's number of attempts.
        units: Those that the columns' names do not give, such as `{"t": "s", "y": "m"}`.
        monotone: Inputs in which the law rises or falls, such as `{"dose": 1, "age": -1}`.
        y_range: The values that the law can take, such as `(0, None)`.
        compare: Your own formulas, to rank beside the search's.
        laws: False for no named laws. A CSV file or a mapping of names to formulas in x adds some.
        islands: Searches that run side by side, on joblib's current backend.
        warm_start: Whether `fit` continues the last search.

    Attributes:
        equations_: The front as a DataFrame, from the smallest formula to the most accurate.
        constants_: The chosen formula's constants and their standard errors, as a DataFrame.
        noise_: The noise model's name and size, as in `fit --json`.
        covariance_: Of those constants, as a DataFrame.
        rivals_: The forms that the data cannot rule out, with their probabilities.
        compared_: Likewise for the formulas of `compare`.
        result_: The `Result` behind them.
        estimators_: For a y of several columns, an estimator for each. Methods then give lists, or
            a column for each.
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
        noise: str = "auto",
        settings: Settings | None = None,
        group: str | int | None = None,
        trials: str | int | None = None,
        units: Mapping[str, str] | str | None = None,
        monotone: Mapping[str, int | str] | str | None = None,
        y_range: tuple[float | None, float | None] | None = None,
        compare: Sequence[str] | str | None = None,
        laws: Laws = True,
        islands: int = 1,
        warm_start: bool = False,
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
        self.noise = noise
        self.settings = settings
        self.group = group
        self.trials = trials
        self.units = units
        self.monotone = monotone
        self.y_range = y_range
        self.compare = compare
        self.laws = laws
        self.islands = islands
        self.warm_start = warm_start

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None, sigma_x: Any = None
    ) -> Self:
        """If it fails, the estimator stays as it was.

        `sample_weight` is relative: it multiplies squared residuals, and 0 drops a row. `sigma`
        gives each row's absolute error instead. `sigma_x` gives those of the inputs: values that
        broadcast against them, or a mapping from some of their names.
        """
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight, sigma, sigma_x)
        except BaseException:
            self.__dict__ = before
            raise
        for result in self._results:
            share = f"{len(result.outliers)} of {result.rows} rows"
            gross = f"left out {share} as gross errors: see result_.outliers"
            for remark in (*result.remarks, *[gross] * bool(result.outliers)):
                warnings.warn(remark, stacklevel=2)
            if self.verbose:
                print(describe(result))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, sigma: Any, sigma_x: Any) -> None:
        earlier = {r.target: r for r in getattr(self, "_results", ()) if self.warm_start}
        names, axes = frames.target_names(y), frames.time_axes_of(X, self.group)
        X, group, labels = frames.without_labels(X, self.group)
        X, y = validate_data(
            self, frames.along_axes(X, axes), y, dtype=np.float64, y_numeric=True, multi_output=True
        )
        columns, ys = self._columns, y.astype(float).reshape(len(y), -1).T
        trials = frames.column_name(self.trials, columns)
        features = [name for name in columns if name not in (group, trials)]
        if not features:
            raise InputError("X has no column left to be an input")
        table = X[:, [*map(columns.index, features)]] if group or trials else X
        counts = X[:, columns.index(trials)] if trials else None
        design = Design(
            group, labels, trials, counts, frames.input_errors(sigma_x, features, len(X))
        )
        names = names or (["y"] if len(ys) == 1 else [f"y{k}" for k in range(len(ys))])
        errors = np.asarray(sigma).T if np.ndim(sigma) == 2 else [sigma] * len(ys)
        results = []
        for target, values, own_errors in zip(names, ys, errors, strict=True):
            weights, rows = _residual_weights(sample_weight, own_errors, len(X)), np.arange(len(X))
            kept: Any = slice(None) if weights is None else np.flatnonzero(weights)
            noise = None if weights is None else weights[kept], sigma is not None
            with progress_bar(bool(self.verbose)) as show:
                data = table[kept], values[kept], features, target, self._options()
                result = find_law(*data, *noise, show, design.take(kept), earlier.get(target))
            outliers = tuple(rows[kept][list(result.outliers)].tolist())
            layout = tuple(columns) if group or trials else ()
            results.append(
                copy.replace(result, outliers=outliers, time_axes=axes, file_columns=layout)
            )
        shown = rows[kept][:: -(-len(X) // _PLOTTED_ROWS)]
        self._results, self._is_flat = results, y.ndim == 1
        self._plotted: tuple[Points, np.ndarray] | None
        self._plotted = Points(table, labels, counts).take(shown), ys[:, shown]

    def _options(self) -> Options:
        given = self.get_params(deep=False) | {"settings": self.settings or Settings()}
        jobs, state = given.pop("n_jobs"), given.pop("random_state")
        if not isinstance(state, numbers.Integral):
            state = check_random_state(state).randint(2**31)
        shared = {f.name: given[f.name] for f in dataclasses.fields(Options) if f.name in given}
        return Options(**shared, threads=jobs and joblib.effective_n_jobs(jobs), seed=int(state))

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """NaN, with a warning, outside the domain. Under binomial noise, a probability."""
        points = self._points(X)
        values = self._stacked([result.predict(points, index) for result in self._results])
        if undefined := np.count_nonzero(np.isnan(values)):
            message = f"{undefined} rows lie outside the formula's domain, and are NaN"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return values

    def predict_interval(
        self, X: Any, level: float = 0.95, index: int | None = None, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds that hold a new measurement with probability `level`.

        They average over the rivals. `sigma` gives the new rows' errors, which by default are like
        those of the fitted rows. Under binomial noise the bounds are shares of the trials.
        """
        points = self._points(X)
        if sigma is not None:
            points = points._replace(sigma=_for_each_row(sigma, len(points.table), "sigma"))
        low, high = self._stacked([r.interval(points, level, index) for r in self._results])
        return low, high

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, which under binomial noise is that of the shares of successes."""
        trials = self._points(X).trials
        return super().score(
            X, y if trials is None else (np.transpose(y) / trials).T, sample_weight
        )

    def derive(self, text: str) -> pd.DataFrame:
        """Quantities such as `"half_life = log(2)/k"`, with errors from the full covariance."""
        return pd.DataFrame(questions.derive(self.result_.formula(), text))

    def suggest(self, X: Any) -> pd.DataFrame:
        """The rows of X, led by those whose measurement would best tell the rivals apart.

        The column `information` is what one is expected to tell, in nats.
        """
        nats = sum(questions.information(result, self._points(X)) for result in self._results)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=self._columns)
        return frame.assign(information=nats).sort_values(
            "information", ascending=False, kind="stable"
        )

    def choose(self, rival: int | str) -> Self:
        """Uses another rival from now on: by its rank from 1, or by the name of its law."""
        self._results = [self.result_.choosing(rival)]
        return self

    @property
    def result_(self) -> Result:
        check_is_fitted(self)
        if len(self._results) > 1:
            raise AttributeError("there are several targets, so ask one of estimators_")
        return self._results[0]

    @property
    def estimators_(self) -> list[Self]:
        check_is_fitted(self)
        parts = [copy.copy(self) for _ in self._results]
        for k, part in enumerate(parts):
            part._results, part._is_flat = self._results[k : k + 1], True
            part._plotted = self._plotted and (self._plotted[0], self._plotted[1][k : k + 1])
        return parts

    @property
    def equations_(self) -> Any:
        def front(result: Result) -> pd.DataFrame:
            rows = [(f.size, f.r2, f.rss, str(f), f is result.formula()) for f in result.front]
            return pd.DataFrame(rows, columns=["size", "r2", "rss", "formula", "chosen"])

        return self._each(front)

    @property
    def constants_(self) -> Any:
        return self._each(
            lambda result: frames.constants_frame(result.formula().constant_records())
        )

    @property
    def covariance_(self) -> Any:
        def labelled(result: Result) -> pd.DataFrame:
            names = [*map(constant_name, result.formula().constant_records())]
            return pd.DataFrame(result.formula().covariance(), names, names)

        return self._each(labelled)

    @property
    def noise_(self) -> Any:
        return self._each(lambda result: result.formula().uncertainty.summary())

    @property
    def rivals_(self) -> Any:
        return self._each(lambda result: frames.rivals_frame(result.rivals))

    @property
    def compared_(self) -> Any:
        return self._each(lambda result: frames.rivals_frame(result.compared))

    def sympy(self, index: int | None = None, group: object = None) -> Any:
        """A constant that differs between groups is a symbol, unless a `group` is named."""
        return self._each(lambda result: result.formula(index).member(group).sympy())

    def latex(self, index: int | None = None, group: object = None) -> Any:
        return self._each(lambda result: result.formula(index).member(group).latex())

    def jax(self, index: int | None = None, group: object = None) -> Any:
        """`f(X)` or `f(X, constants)`, for X with the inputs that `fit` saw."""

        def export(result: Result) -> Callable[..., Any]:
            formula, features = result.formula(index).member(group), result.features
            function, places = formula.jax(), np.array([*map(features.index, formula.columns)], int)

            def on_all_columns(X: Any, *constants: Any) -> Any:
                if hasattr(X, "columns") or not hasattr(X, "shape"):
                    X = self._points(X).table
                if X.shape[-1:] != (len(features),):
                    raise InputError(f"X must have the {len(features)} columns that fit saw")
                return function(X[..., places], *constants)

            return on_all_columns

        return self._each(export)

    def plot(self, X: Any = None, y: Any = None, index: int | None = None) -> Any:
        """A figure of the fit, its residuals and the front, by default on the training data."""
        check_is_fitted(self)
        shown = self._plotted
        if X is not None:
            ys = np.transpose(y) if np.ndim(y) == 2 else [y]
            shown = self._points(X), np.array([_for_each_row(each, len(X), "y") for each in ys])
        if shown is None:
            raise InputError("a saved model holds no data: call plot(X, y)")
        return plot_fits(
            [(r, shown[0], y) for r, y in zip(self._results, shown[1], strict=True)], index
        )

    def save(self, path: PathLike) -> None:
        """Writes the front and the rivals as versioned JSON, which `predict` reads too."""
        check_is_fitted(self)
        save_results(self._results, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Opens what `save` or `fit --save` wrote."""
        first, *others = results = load_results(path)
        self = cls(group=first.group or None, trials=first.trials or None)
        self._results, self._is_flat, self._plotted = results, not others, None
        columns = [*first.features]
        if extra := [*filter(None, (first.group, first.trials))]:
            columns = [name for name in first.file_columns if name in (*columns, *extra)]
        self.n_features_in_ = len(columns)
        if columns != _default_names(len(columns)):
            self.feature_names_in_ = np.array(columns, object)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_results")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "_results"):
            return super()._repr_mimebundle_(**options)
        maths = (f"{latex_name(r.target)} = {r.formula().latex()}" for r in self._results)
        return {
            "text/plain": "\n".join(f"{r.target} = {r.formula()}" for r in self._results),
            "text/latex": "\n\n".join(f"$\\displaystyle {text}$" for text in maths),
        }

    @property
    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _default_names(self.n_features_in_)))

    def _each(self, function: Callable[[Result], Any]) -> Any:
        check_is_fitted(self)
        first, *others = map(function, self._results)
        return [first, *others] if others else first

    def _stacked(self, arrays: list[np.ndarray]) -> np.ndarray:
        return arrays[0] if self._is_flat else np.stack(arrays, axis=-1)

    def _points(self, X: Any) -> Points:
        """The column of trials may be absent from a frame, since a probability does not need it."""
        check_is_fitted(self)
        result, columns = self._results[0], self._columns
        lacks_trials = (
            bool(result.trials) and isinstance(X, pd.DataFrame) and result.trials not in X
        )
        if lacks_trials:
            X = X.assign(**{result.trials: 1}).reindex(columns=columns)
        X, _, labels = frames.without_labels(X, result.group or None)
        X = validate_data(
            self, frames.along_axes(X, result.time_axes), reset=False, dtype=np.float64
        )
        if not (result.group or result.trials):
            return Points(X)
        trials = X[:, columns.index(result.trials)] if result.trials and not lacks_trials else None
        return Points(X[:, [*map(columns.index, result.features)]], labels, trials)


def _default_names(count: int) -> list[str]:
    return [f"x{k}" for k in range(count)]


def _for_each_row(values: Any, rows: int, name: str) -> np.ndarray:
    values = np.full(rows, values) if np.isscalar(values) else values
    values = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if values.shape != (rows,):
        raise InputError(f"{name} has shape {values.shape}, not ({rows},)")
    return values


def _residual_weights(sample_weight: Any, sigma: Any, rows: int) -> np.ndarray | None:
    if sigma is not None:
        if sample_weight is not None:
            raise InputError("give sample_weight or sigma, not both")
        if (errors := _for_each_row(sigma, rows, "sigma")).min() <= 0:
            raise InputError("sigma must be positive")
        return 1 / errors
    if sample_weight is None:
        return None
    weights = _for_each_row(sample_weight, rows, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample weights cannot be negative, or all zero")
    return None if weights.min() == weights.max() else np.sqrt(weights)
