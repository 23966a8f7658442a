"""Finds the formula behind a table: text, a workbook or Parquet, gzipped or not, or - for stdin.

symdiff fit examples/planets.csv
symdiff fit decay.csv --target=counts --noise=poisson --template='a*exp(-k*t) + ?'
"""

from __future__ import annotations  # Or `Answer` would set off the lazy imports, even for --help.

import contextlib
import copy
import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from absl.flags import FlagValues
lazy import distributed
lazy import joblib
lazy import numpy as np

from symdiff_jax.support.cli import Command, note
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.interrupts import Stop
from symdiff_jax.support.search_flags import add_search_flags, check_outputs
from symdiff_jax.tables.options import Reading
lazy from symdiff_jax.plotting.fits import plot_fits
lazy from symdiff_jax.plotting.report import fit_sections, write_report
lazy from symdiff_jax.plotting.style import save_figure
lazy from symdiff_jax.problems.options import Options
lazy from symdiff_jax.results import questions, reporting
lazy from symdiff_jax.results.diagnostics import explains
lazy from symdiff_jax.results.result import Result, strict
lazy from symdiff_jax.results.saving import load_results, save_results
lazy from symdiff_jax.search.finding import find_law
lazy from symdiff_jax.search.progress import Progress, progress_bar
lazy from symdiff_jax.tables.choosing import Chosen, Roles, choose
lazy from symdiff_jax.tables.table import read_table

COMMAND = Command(__doc__, "TABLE")
flag = COMMAND.flag
flag("target", "", "The column to explain, or several with commas. By default, the last.")
flag("features", "", "The input columns, with commas between. By default, all the others.")
flag("group", "", "A column of labels. All groups get one form, and constants as they need.")
flag("sigma", "", "A column of absolute measurement errors of the target.")
flag("sigma_x", "", "The errors of inputs, as columns or numbers: x=dx,T=0.5.")
NOISES = "auto", "absolute", "relative", "poisson", "binomial"
flag("noise", "auto", f"One of {', '.join(NOISES)}.", choices=NOISES)
flag("trials", "", "For binomial noise, a column of each row's number of attempts.")
flag("units", "", "Units that the headers do not give: t=s,v=m/s.")
flag("monotone", "", "Inputs in which the law is monotone: dose=increasing,age=decreasing.")
flag("range", "", "The values that the law can take: 0:1.")
flag("template", "", "A formula with names to fit and ? for holes to fill.")
flag("guess", "", "A formula with numbers, for the search to start from.", rare=True)
flag("compare", "", "Your own formulas, with ; between, to rank beside the search's.")
flag("laws", "standard", "Named laws: standard, none, or a CSV file that adds your own.")
flag("derive", "", "Quantities to work out, with ; between: half_life=log(2)/k.")
flag("holdout", 0.0, "A share of the rows to keep from the search, and test on.", least=0)
flag("choose", "", "Use this rival, by rank or name, in place of the likeliest.")
flag("islands", 1, "Searches that run side by side, in processes or on a cluster.", least=1)
flag("cluster", "", "The address of a Dask scheduler, for the islands.", rare=True)
flag("resume", "", "Continue the search that made this saved model.", rare=True)
add_search_flags(COMMAND)
Reading.add_flags(COMMAND)


class Answer(NamedTuple):
    """For one target. `held_out` is the error on the `tested` rows, which the search never saw."""

    rows: Chosen
    result: Result
    tested: Chosen | None
    held_out: dict[str, float] = {}
    derived: list[dict[str, Any]] = []


def main(flags: FlagValues, path: str) -> None:
    started = time.monotonic()
    shared = (field.name for field in dataclasses.fields(Options) if field.name in flags)
    options = Options(**{name: getattr(flags, name) for name in shared}, y_range=flags.range)
    check_outputs(flags, [path, flags.laws])
    questions.definitions(flags.derive)
    if not flags.holdout < 1:
        raise InputError("--holdout is a share of the rows, such as 0.2")
    earlier = (
        {result.target: result for result in load_results(flags.resume)} if flags.resume else {}
    )
    table = read_table(path, Reading.from_flags(flags))
    targets = choose(table, Roles(*(getattr(flags, name) for name in Roles._fields)))
    for remark in dict.fromkeys([*rows.remarks for rows in targets]):
        note(remark)

    answers, problem = list[Answer](), None
    with Stop() as stop, _workers(flags.cluster):
        for rows in targets:
            answer = _answer(rows, options, flags.holdout, earlier.get(rows.target), stop)
            result = copy.replace(answer.result, file_columns=tuple(table.names))
            answers.append(answer._replace(result=result))
            stop.has_result = True
        try:  # A slip in these flags must not cost the search.
            answers = [_as_asked(answer, flags.choose, flags.derive) for answer in answers]
        except InputError as error:
            problem = error
        if flags.save:
            save_results([answer.result for answer in answers], flags.save)
    try:
        _draw(answers, flags)
    finally:
        _print(answers, flags)
    if problem:
        raise problem
    fitted = sum(answer.result.candidates for answer in answers)
    seconds = time.monotonic() - started
    note(f"fitted {fitted:,} formulas to {answers[0].result.rows:,} rows in {seconds:.1f} s")


@contextlib.contextmanager
def _workers(address: str) -> Iterator[None]:
    if not address:
        yield
        return
    try:
        client = distributed.Client(address)
    except ImportError as error:
        raise InputError("--cluster needs Dask: pip install 'symdiff_jax[dask]'") from error
    with client, joblib.parallel_config("dask"):
        yield


def _answer(
    rows: Chosen, options: Options, holdout: float, earlier: Result | None, stop: Stop
) -> Answer:
    tested = None
    if holdout:
        held = questions.held_out(len(rows.y), holdout, rows.design.labels, options.seed)
        rows, tested = rows.take(~held), rows.take(held)
    with progress_bar(sys.stderr.isatty()) as show:

        def on_progress(progress: Progress) -> None:
            show(progress)
            stop.check(has_result=bool(progress.best))

        weights = None if rows.sigma is None else 1 / rows.sigma
        errors = weights, weights is not None
        table = rows.x, rows.y, rows.features, rows.target
        result = find_law(*table, options, *errors, on_progress, rows.design, earlier)
    stop.has_result = True
    remarks = [*result.remarks, *_unused_labels(rows, result)]
    if result.outliers:
        lines = listed(rows.lines[list(result.outliers)].tolist())
        remarks.append(f"left out lines with gross errors: {lines}")
    result = copy.replace(result, time_axes=rows.time_axes, remarks=tuple(remarks))
    return Answer(rows, result, tested)


def _unused_labels(rows: Chosen, result: Result) -> Iterator[str]:
    if rows.labels and result.formula().r2 < 1 - 1e-16:
        residuals = questions.scaled_residuals(result, rows.points, rows.y)
        kept = np.delete(np.arange(len(residuals)), result.outliers)
        for name, labels in rows.labels.items():
            if explains(labels[kept], residuals[kept]):
                yield f"the residuals depend on {name}, which was left out: try --group={name}"


def _as_asked(answer: Answer, rival: str, derive: str) -> Answer:
    result = answer.result.choosing(rival) if rival else answer.result
    error = questions.error_on(result, rows.points, rows.y) if (rows := answer.tested) else {}
    return answer._replace(
        result=result, held_out=error, derived=questions.derive(result.formula(), derive)
    )


def _draw(answers: list[Answer], flags: FlagValues) -> None:
    if flags.plot:
        save_figure(plot_fits([(a.result, a.rows.points, a.rows.y) for a in answers]), flags.plot)
    if flags.report:
        sections = [
            *fit_sections(result, rows.points, rows.y, rows.remarks, held_out, derived)
            for rows, result, _, held_out, derived in answers
        ]
        write_report(sections, COMMAND.line("fit"), flags.seed, flags.report)


def _print(answers: list[Answer], flags: FlagValues) -> None:
    for answer in answers:
        for remark in answer.result.remarks:
            note(f"{answer.result.target}: " * (len(answers) > 1) + remark)
    if flags.json:
        summaries = {
            result.target: result.summary()
            | ({"derived": derived} if derived else {})
            | ({"holdout": held_out} if held_out else {})
            for _, result, _, held_out, derived in answers
        }
        whole = {"targets": summaries} if len(answers) > 1 else next(iter(summaries.values()))
        print(json.dumps(strict(whole, None)))
    elif flags.latex:
        print("\n\n".join(reporting.latex(a.result, a.derived) for a in answers))
    else:
        print("\n\n".join(reporting.describe(a.result, a.derived, a.held_out) for a in answers))


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
