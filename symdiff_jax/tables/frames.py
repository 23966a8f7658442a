"""Arrays and DataFrames, on the way into an estimator and out of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symdiff_jax.problems.time_axis import DATE, TimeAxis
from symdiff_jax.results.result import Rival
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.names import find_name
from symdiff_jax.tables.columns import Column


def time_axes_of(X: Any, group: object = None) -> dict[str, TimeAxis]:
    names = (
        [name for name, dtype in X.dtypes.items() if dtype.kind == "M" and name != group]
        if isinstance(X, pd.DataFrame)
        else []
    )
    return {name: TimeAxis.of(DATE, _column(X, name).values()) for name in names}


def along_axes(X: Any, axes: dict[str, TimeAxis]) -> Any:
    """With these columns counted from their origins. Numbers are taken to be so already."""
    if not isinstance(X, pd.DataFrame):
        return X
    if strays := [
        name for name, dtype in X.dtypes.items() if dtype.kind == "M" and name not in axes
    ]:
        raise InputError(f"the column {strays[0]!r} holds dates, where the model had numbers")
    for name in (name for name in axes if name in X and X[name].dtype.kind not in "iuf"):
        if (column := _column(X, name)).kind != axes[name].kind:
            raise InputError(
                f"the column {name!r} holds {column.kind}, where the model had {axes[name].kind}"
            )
        X = X.assign(**{name: axes[name].values(column.values())})
    return X


def target_names(y: Any) -> list[str]:
    """Empty unless each column of y has a name of its own."""
    names: list[Any] = (
        list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    )
    return names * (all(isinstance(name, str) for name in names) and len({*names}) == len(names))


def column_name(column: str | int | None, names: Sequence[str]) -> str:
    """From its name or its place. Empty for None."""
    if column is None:
        return ""
    if not isinstance(column, str) and -len(names) <= column < len(names):
        return names[column]
    if found := find_name(str(column), names):
        return found
    raise InputError(f"X has no column {column!r}; there are {listed(names, 20)}")


def without_labels(X: Any, group: str | int | None) -> tuple[Any, str, np.ndarray | None]:
    """X with zeros in its column of groups, that column's name, and its labels as text."""
    if group is None:
        return X, "", None
    frame = X.copy() if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects()
    is_named = all(isinstance(name, str) for name in frame.columns)
    names = list(frame.columns) if is_named else [f"x{k}" for k in range(frame.shape[1])]
    place = names.index(name := column_name(group, names))
    cells = frame.iloc[:, place].reset_index(drop=True)
    labels = Column.of(name, cells.astype(str) if cells.dtype.kind == "b" else cells).labels()
    if (missing := labels == "").any():
        raise InputError(f"row {missing.argmax()} has no label in the column {name!r}")
    frame.isetitem(place, np.zeros(len(frame)))
    return frame, name, labels


def input_errors(sigma_x: Any, features: Sequence[str], rows: int) -> np.ndarray | None:
    """As (rows, features)."""
    if sigma_x is None:
        return None
    errors = np.zeros((rows, len(features)))
    try:
        if isinstance(sigma_x, Mapping):
            for name, values in sigma_x.items():
                errors[:, features.index(column_name(name, features))] = values
        else:
            errors[:] = np.reshape(sigma_x, (-1, 1)) if len(features) == 1 else sigma_x
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"sigma_x does not broadcast to the inputs' {errors.shape}") from error
    if not np.isfinite(errors).all():
        raise InputError("the errors of the inputs must be finite")
    return errors


def constants_frame(records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=None if records else ["name", "value", "std_error"])
    return frame.assign(at_bound=frame.at_bound.notna()) if "at_bound" in frame else frame


def rivals_frame(rivals: Sequence[Rival]) -> pd.DataFrame:
    rows = [(f.sympy(), f.law or None, probability, nats) for f, probability, nats in rivals]
    frame = pd.DataFrame(rows, columns=["sympy", "law", "probability", "nats"], dtype=object)
    return frame.astype({"probability": float, "nats": float})


def _column(X: pd.DataFrame, name: str) -> Column:
    return Column.of(name, X[name].reset_index(drop=True))
