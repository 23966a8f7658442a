"""Finds the formula behind a table: CSV, TSV, aligned text, xlsx, Parquet, .gz, or - for stdin.

python -m symdiff_jax.fit examples/planets.csv
python -m symdiff_jax.fit decay.csv --target=counts --template='a*exp(-k*t) + ?'
"""

import dataclasses
import json
import sys
import time
from pathlib import Path

from absl.flags import FlagValues

from symdiff_jax.cli import Command, note
from symdiff_jax.errors import InputError
from symdiff_jax.files import check_output
from symdiff_jax.search.options import Options

COMMAND = Command(__doc__, "TABLE")
COMMAND.flag("target", "", "The column to explain. By default, the last.")
COMMAND.flag("features", "", "The input columns, with commas between. By default, all the others.")
COMMAND.flag("sigma", "", "A column of absolute measurement errors of the target.")
COMMAND.flag("template", "", "A formula with names to fit and ? for holes to fill.")
COMMAND.flag("start", "", "Starting values of a template's constants: a=500,k=1e-4.")
COMMAND.flag("bounds", "", "Their limits: k=0:inf,a=1:10.")
COMMAND.flag("guess", "", "A formula with numbers, for the search to start from.")
COMMAND.flag("operators", None, "The only operators to use: +,-,*,/,**,sqrt,exp,log,sin.", kind=str)
COMMAND.flag("max_size", None, "The most nodes in a formula.", kind=int, least=1)
COMMAND.flag(
    "max_candidates",
    None,
    "The most formulas to fit. By default, about 10 s worth.",
    kind=int,
    least=1,
)
COMMAND.flag("time_limit", None, "Seconds to search for, in place of that budget.", kind=float)
COMMAND.flag("checkpoint", "general", "The model that proposes formulas, or prior for none.")
COMMAND.flag("seed", 0, "Fixes the answer, unless time is the limit.", least=0)
COMMAND.flag("json", False, "Print one JSON object.")
COMMAND.flag("plot", "", "Draw the fit, its residuals and the front into this image file.")
COMMAND.flag("save", "", "Write the model to this file, for symdiff_jax.predict.")


def main(flags: FlagValues, path: str) -> None:
    started = time.monotonic()
    shared = (field.name for field in dataclasses.fields(Options) if field.name in flags)
    options = Options(**{name: getattr(flags, name) for name in shared})
    for output in filter(None, (flags.save, flags.plot)):
        check_output(output, [path, options.checkpoint])
    if flags.save and Path(flags.save).resolve() == Path(flags.plot).resolve():
        raise InputError(f"cannot write two outputs to {flags.save}")
    if flags.plot:
        from symdiff_jax.plotting.style import check_image_path

        check_image_path(flags.plot)

    from symdiff_jax.search.finding import find_law
    from symdiff_jax.search.reporting import describe, progress_bar
    from symdiff_jax.tables.choosing import choose
    from symdiff_jax.tables.table import listed, read_table

    table = read_table(path)
    x, y, sigma, features, target, lines, remarks = choose(
        table, flags.target, flags.features, flags.sigma, options.template
    )
    for remark in remarks:
        note(remark)
    weights = None if sigma is None else 1 / sigma
    with progress_bar(shown=None) as on_progress:
        result = find_law(x, y, features, target, options, weights, sigma is not None, on_progress)
    if result.outliers:
        note(f"left out lines with gross errors: {listed(lines[list(result.outliers)].tolist())}")
    print(json.dumps(result.summary()) if flags.json else describe(result))
    if flags.save:
        result.save(flags.save)
    if flags.plot:
        from symdiff_jax.plotting.fits import plot_fit
        from symdiff_jax.plotting.style import save_figure

        save_figure(plot_fit(result, x, y, sigma), flags.plot)
    seconds = time.monotonic() - started
    note(f"fitted {result.candidates:,} formulas to {len(y):,} rows in {seconds:.1f} s")


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
