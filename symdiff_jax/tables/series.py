"""Time series from a table."""

import numpy as np

from symdiff_jax.problems.series import Series
from symdiff_jax.problems.time_axis import TimeAxis
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.tables.columns import LABELS, NUMBERS
from symdiff_jax.tables.table import Table


def series_in(
    table: Table, time: str, states: list[str], inputs: list[str], group: str, order: int
) -> tuple[Series, list[str]]:
    """Also remarks, of which the last says what was read. States default to all other numbers."""
    if not time:
        raise InputError(f"name the column of times, which is one of {listed(list(table.columns))}")
    time, group, remarks = table.find(time), group and table.find(group), list(table.remarks)
    states, inputs = ([*dict.fromkeys(map(table.find, names))] for names in (states, inputs))
    if not states:
        others = [c for name, c in table.columns.items() if name not in (time, group, *inputs)]
        states = [
            c.name for c in others if c.kind == NUMBERS and not (c.is_empty or c.numbers_the_rows)
        ]
        if unused := [column.name for column in others if column.name not in states]:
            remarks.append(f"left out columns that are no states: {listed(unused)}")
    columns, unit = {name: table.columns[name].values() for name in (time, *states, *inputs)}, ""
    if (kind := table.columns[time].kind) not in (NUMBERS, LABELS):
        axis = TimeAxis.of(kind, columns[time][np.isfinite(columns[time])])
        columns[time], unit = axis.values(columns[time]), f" (in {axis})"
    labels = table.columns[group].labels() if group else None
    series = Series.of(columns, time, states, inputs, labels, order)
    if len(lines := table.lines[~np.isfinite(columns[time]) | (labels == "")]):
        remarks.append(f"left out lines with no time or no run: {listed(lines.tolist())}")
    runs = f" in {len(series.runs)} runs" * (len(series.runs) > 1)
    remarks.append(
        f"read {len(table.lines) - len(lines):,} rows{runs}, with the time {time}{unit} and the "
        f"states {listed(states)}" + f", forced by {listed(inputs)}" * bool(inputs)
    )
    return series, remarks
