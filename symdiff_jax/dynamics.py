"""Finds the differential equations behind time series.

symdiff dynamics populations.csv --time=year
symdiff dynamics swing.csv --time=t --states=x --order=2 --template="x'' = -k*sin(x) + ?"
"""

import dataclasses
import json
import sys
import time

from absl.flags import FlagValues

from symdiff_jax.support.cli import Command, note
from symdiff_jax.support.interrupts import Stop
from symdiff_jax.support.search_flags import add_search_flags, check_outputs
from symdiff_jax.tables.options import Reading, split_names
lazy from symdiff_jax.odes.identifying import find_system
lazy from symdiff_jax.plotting.dynamics import plot_system, system_sections
lazy from symdiff_jax.plotting.report import write_report
lazy from symdiff_jax.plotting.style import save_figure
lazy from symdiff_jax.problems.options import Options
lazy from symdiff_jax.results.reporting import latex_table
lazy from symdiff_jax.tables.series import series_in
lazy from symdiff_jax.tables.table import read_table

COMMAND = Command(__doc__, "TABLE")
COMMAND.flag("time", "", "The column of times. Required.")
COMMAND.flag("states", "", "The columns that evolve, with commas between. By default, all others.")
COMMAND.flag("inputs", "", "Columns that force the system, and may include the time.")
COMMAND.flag("group", "", "A column that tells several runs apart. They share every constant.")
COMMAND.flag("order", 1, "2 finds accelerations, from positions alone.", least=1)
COMMAND.flag("template", "", "Equations with names to fit and ? for holes: x' = a*x - ?; y' = ?.")
add_search_flags(COMMAND, checkpoint="prior")
Reading.add_flags(COMMAND)


def main(flags: FlagValues, path: str) -> None:
    started = time.monotonic()
    shared = (field.name for field in dataclasses.fields(Options) if field.name in flags)
    options = Options(**{name: getattr(flags, name) for name in shared})
    check_outputs(flags, [path])
    table = read_table(path, Reading.from_flags(flags))
    states, inputs = (split_names(names, table.columns) for names in (flags.states, flags.inputs))
    series, remarks = series_in(table, flags.time, states, inputs, flags.group, flags.order)
    for remark in remarks:
        note(remark)
    with Stop() as stop:
        system = find_system(series, options, lambda: stop.check(has_result=True))
        if flags.save:
            system.save(flags.save)
    try:
        if flags.plot:
            save_figure(plot_system(system, series.runs), flags.plot)
        if flags.report:
            sections = [*system_sections(system, series.runs, remarks)]
            write_report(sections, COMMAND.line("dynamics"), flags.seed, flags.report)
    finally:
        for remark in system.remarks:
            note(remark)
        if flags.latex:
            equations = (rf"\[ {equation} \]" for equation in system.latex().values())
            print(*equations, latex_table(system.whole.constant_records()), sep="\n")
        else:
            print(json.dumps(system.summary()) if flags.json else system.describe())
    note(f"fitted {system.candidates:,} formulas in {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
