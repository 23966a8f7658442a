"""The inputs, the target and the errors that a user means, on the rows that have them all."""

import re
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.template import columns_named, may_use_any_column
from symdiff_jax.problems.design import Design
from symdiff_jax.problems.time_axis import TimeAxis
from symdiff_jax.results.result import Points
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.names import find_name
from symdiff_jax.tables.columns import LABELS, NUMBERS, Column
from symdiff_jax.tables.options import split_names
from symdiff_jax.tables.summaries import SURE_SUMMARY
from symdiff_jax.tables.table import Table


class Roles(NamedTuple):
    """What the user says of the columns. Empty names take their defaults.

    Attributes:
        sigma_x: For each input that has errors, `input=column` or `input=number`.
        template: The default inputs of one are those that it names.
    """

    target: str = ""
    features: str = ""
    sigma: str = ""
    sigma_x: str = ""
    group: str = ""
    trials: str = ""
    template: str | None = None


class Chosen(NamedTuple):
    """The last remark says what was read. `labels` holds the columns of text that were left out."""

    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    design: Design
    features: list[str]
    target: str
    lines: np.ndarray
    time_axes: dict[str, TimeAxis]
    labels: dict[str, np.ndarray]
    remarks: list[str]

    def take(self, rows: np.ndarray) -> Chosen:
        labels = {name: column[rows] for name, column in self.labels.items()}
        sigma = None if self.sigma is None else self.sigma[rows]
        arrays = {"x": self.x[rows], "y": self.y[rows], "lines": self.lines[rows]}
        return self._replace(**arrays, sigma=sigma, design=self.design.take(rows), labels=labels)  # type: ignore[arg-type]

    @property
    def points(self) -> Points:
        return Points(self.x, self.design.labels, self.design.trials, self.sigma)


def choose(table: Table, roles: Roles) -> list[Chosen]:
    """One for each target, on the rows that have all that it needs."""
    columns, remarks = table.columns, list(table.remarks)

    def find(names: str) -> list[str]:
        return list(dict.fromkeys(table.find(name) for name in split_names(names, columns)))

    errors, inputs, group, trials = map(
        find, (roles.sigma, roles.features, roles.group, roles.trials)
    )
    if len(group) > 1 or len(trials) > 1:
        raise InputError("--group and --trials each name one column")
    pairs = [part.rpartition("=")[::2] for part in split_names(roles.sigma_x, columns)]
    of_inputs = [(name, _number_or_column(source, table)) for name, source in pairs]
    claimed = [*errors, *group, *trials, *(s for _, s in of_inputs if isinstance(s, str))]
    unclaimed = [column for name, column in columns.items() if name not in (*claimed, *inputs)]
    targets = find(roles.target) or [_last(unclaimed)]
    for name in (name for name in targets if name in (*inputs, *claimed)):
        raise InputError(f"{name!r} is the target, so it cannot also be an input or its errors")
    for name in (name for name in inputs if name in group):
        raise InputError(f"{name!r} holds the groups, so it cannot also be an input")
    if errors and len(errors) != len(targets):
        raise InputError("--sigma must name one column for each target")
    for name in (*targets, *errors, *trials):
        if columns[name].kind != NUMBERS or columns[name].is_empty:
            raise InputError(f"the column {name!r} {_contents(columns[name])}, not numbers")
    others = [column for column in unclaimed if column.name not in targets]
    if not (inputs := inputs or _default_inputs(others, roles.template, remarks)):
        raise InputError(f"the table has no numeric column besides the target, {targets[0]!r}")
    design = Design(
        "".join(group),
        columns[group[0]].labels() if group else None,
        "".join(trials),
        table.values(trials)[:, 0] if trials else None,
        _input_errors(table, inputs, of_inputs) if of_inputs else None,
    )
    labels = {c.name: c.labels() for c in others if c.kind == LABELS and not group}
    no_target = np.empty(0), None
    whole = Chosen(
        table.values(inputs), *no_target, design, inputs, "", table.lines, {}, labels, remarks
    )
    return [
        _for_target(whole, table, target, errors[k : k + 1]) for k, target in enumerate(targets)
    ]


def _for_target(whole: Chosen, table: Table, target: str, errors: list[str]) -> Chosen:
    y, *sigma = table.values([target, *errors]).T
    chosen = whole._replace(y=y, sigma=sigma[0] if sigma else None, target=target)
    _, labels, _, trials, sigma_x = whole.design
    numbers = np.column_stack([a for a in (whole.x, y, *sigma, trials, sigma_x) if a is not None])
    kept, remarks = np.isfinite(numbers).all(axis=1) & (labels != ""), list(whole.remarks)
    if not kept.any():
        raise InputError(
            "every row lacks a finite value in some column: choose columns with --features"
        )
    if not kept.all():
        partial = listed(table.lines[~kept].tolist())
        remarks.append(f"left out lines with missing or infinite values: {partial}")
    chosen, axes = chosen.take(kept), {}
    _refuse_summaries(table, chosen.lines)
    if (spread := chosen.sigma) is not None and spread.min() <= 0:
        raise InputError(
            f"line {chosen.lines[spread.argmin()]} has an error of {spread.min():g} in "
            f"{errors[0]!r}, which must be positive"
        )
    for k, name in enumerate(chosen.features):
        if (kind := table.columns[name].kind) != NUMBERS:
            axes[name] = TimeAxis.of(kind, chosen.x[:, k])
            chosen.x[:, k] = axes[name].values(chosen.x[:, k])
    shown = [name + (f" (in {axes[name]})" if name in axes else "") for name in chosen.features]
    groups = f" in {len(set(labels[kept]))} groups" if labels is not None else ""
    remarks.append(
        f"read {kept.sum():,} rows{groups}, with the inputs {listed(shown, 12)} "
        f"and the target {target}"
    )
    return chosen._replace(time_axes=axes, remarks=remarks)


def _number_or_column(text: str, table: Table) -> float | str:
    is_number = re.fullmatch(r"\s*[-+]?[\d.]*\d[\d.]*([eE][-+]?\d+)?", text) and text.count(".") < 2
    return float(text) if is_number and text not in table.columns else table.find(text)


def _input_errors(
    table: Table, inputs: list[str], given: list[tuple[str, float | str]]
) -> np.ndarray:
    """Errors with no input's name follow the order of the inputs."""
    if any(not name for name, _ in given) and len(given) != len(inputs):
        raise InputError(f"say whose errors they are, as in --sigma_x={inputs[0]}={given[0][1]}")
    errors = np.zeros((len(table.lines), len(inputs)))
    for place, (name, source) in enumerate(given):
        if (found := find_name(name, inputs) if name else inputs[place]) is None:
            raise InputError(f"--sigma_x names {name!r}, which is not among the inputs")
        errors[:, inputs.index(found)] = (
            table.values([source])[:, 0] if isinstance(source, str) else source
        )
    return errors


def _last(columns: list[Column]) -> str:
    """The last column, past any notes. One that might be meant as the target is never passed."""
    for column in reversed(columns):
        if column.kind == NUMBERS and not column.is_empty:
            return column.name
        if column.kind == LABELS and re.search("(?i)note|remark|comment", column.name):
            continue
        words = column.words
        is_class = len(words) == len(column.cells) and 2 * words.nunique() <= len(words)
        if (
            column.kind != LABELS
            or is_class
            or len(column.present)
            or words.str.contains(r"\d").mean() > 0.5
        ):
            raise InputError(
                f"the last column, {column.name!r}, {_contents(column)}: name the --target"
            )
    raise InputError("no column is left to be the target")


def _contents(column: Column) -> str:
    if column.is_empty:
        return "is empty, as formulas are until a spreadsheet has worked them out"
    kind = "text" if column.kind == LABELS else column.kind
    return f"holds {kind} such as {column.cells.dropna().iloc[0]!r}"


def _default_inputs(columns: list[Column], template: str | None, remarks: list[str]) -> list[str]:
    named = columns_named(template or "", [column.name for column in columns])
    if template and named and not may_use_any_column(template):
        return named
    usable = [c for c in columns if c.name in named or not (c.kind == LABELS or c.is_empty)]
    if others := [column.name for column in columns if column.name not in {c.name for c in usable}]:
        remarks.append(f"left out columns without numbers: {listed(others)}")
    if (
        len(usable) > 1
        and usable[0] is columns[0]
        and usable[0].numbers_the_rows
        and usable[0].name not in named
    ):
        remarks.append(f"left out the column {usable.pop(0).name}, which numbers the rows")
    return [column.name for column in usable]


def _refuse_summaries(table: Table, lines: np.ndarray) -> None:
    for column in (column for column in table.columns.values() if column.kind == LABELS):
        found = column.words[column.words.str.fullmatch(SURE_SUMMARY)]
        if len(found := found[found.index.isin(lines)]):
            raise InputError(
                f"line {found.index[0]} is labelled {found.iloc[0]!r}, and may be no "
                f"measurement: drop it with --where, or keep it with --exclude={column.name}"
            )
