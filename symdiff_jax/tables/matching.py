"""The rows of a table that a saved model is to predict."""

import numpy as np

from symdiff_jax.results.result import Points, Result
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.names import find_name
from symdiff_jax.tables.columns import NUMBERS, Column
from symdiff_jax.tables.table import Table


def points_for(result: Result, table: Table, sigma: str = "") -> Points:
    """The rows to predict: by name or, in a table with no header, by position.

    A column that the choice does not use may be absent.
    """
    needed = [*result.formula().columns, *filter(None, [result.group])]
    wanted = [*result.features, *filter(None, [result.group, result.trials])]
    if table.has_header:
        names = {name: table.find(name) for name in needed}
        spare = {name: find_name(name, table.columns) for name in wanted}
        names |= {
            name: found
            for name, found in spare.items()
            if found and _suits(result, name, table.columns[found])
        }
    else:
        # A row may be like those of the file that was fitted, or hold the inputs alone.
        layouts = [result.file_columns, result.features]
        if not result.file_columns:
            is_named = result.target in table.names
            layouts.append(tuple(table.names) if is_named else (*result.features, result.target))
        width = len(table.names)
        fitting = [names for names in layouts if len(names) == width and set(needed) <= set(names)]
        if not fitting:
            raise InputError(
                f"the table has no header and {width} columns, where the model has the inputs "
                f"{listed(result.features)}: give --names"
            )
        names = dict(zip(fitting[0], table.names, strict=True))
        names |= {name: table.find(names[name]) for name in needed}
    x = np.full((len(table.lines), len(result.features)), np.nan)
    for k, name in enumerate(result.features):
        column, axis = table.columns.get(names.get(name, "")), result.time_axes.get(name)
        if column and (name in needed or _suits(result, name, column)):
            if column.kind != (kind := axis.kind if axis else NUMBERS) and not column.is_empty:
                raise InputError(
                    f"the column {column.name!r} holds {column.kind}, where the model had {kind}"
                )
            x[:, k] = axis.values(column.values()) if axis else column.values()
    labels = table.columns[names[result.group]].labels() if result.group else None
    trials = table.columns[names[result.trials]].values() if result.trials in names else None
    return Points(x, labels, trials, table.columns[table.find(sigma)].values() if sigma else None)


def _suits(result: Result, name: str, column: Column) -> bool:
    axis = result.time_axes.get(name)
    has_strays = column.has_words and len(column.strays)
    return column.kind == (axis.kind if axis else NUMBERS) and not has_strays
