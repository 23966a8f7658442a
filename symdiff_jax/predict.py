"""Applies a saved model to a table, and prints CSV with a line for each row.

symdiff predict model.json new.csv --interval=0.95 --output=predictions.csv
"""

import sys

from absl.flags import FlagValues
lazy import numpy as np

from symdiff_jax.support.cli import Command, note
from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.tables.options import Reading
lazy from symdiff_jax.results.saving import load_results
lazy from symdiff_jax.tables.matching import points_for
lazy from symdiff_jax.tables.table import read_table
lazy from symdiff_jax.tables.writing import check_predictions_path, write_predictions

COMMAND = Command(__doc__, "MODEL", "TABLE")
COMMAND.flag(
    "interval", None, "Add the bounds of an interval of this level, such as 0.95.", kind=float
)
COMMAND.flag("sigma", "", "A column of the new rows' errors, for that interval.")
COMMAND.flag("output", "", "Write to this .csv, .tsv, .xlsx or .parquet file instead.")
Reading.add_flags(COMMAND)


def main(flags: FlagValues, model: str, path: str) -> None:
    if flags.interval is not None and not 0 < flags.interval < 1:
        raise InputError("--interval must lie between 0 and 1, as 0.95 does")
    if flags.sigma and not flags.interval:
        raise InputError("--sigma is for intervals, so it needs --interval")
    if flags.output:
        check_predictions_path(flags.output, [model, path])

    results, table = load_results(model), read_table(path, Reading.from_flags(flags))
    columns, undefined = dict[str, np.ndarray](), np.zeros(len(table.lines), bool)
    for result in results:
        points = points_for(result, table, flags.sigma)
        found = {"prediction": result.predict(points)}
        if flags.interval:
            found["lower"], found["upper"] = result.interval(points, flags.interval)
        suffix = f" of {result.target}" * (len(results) > 1)
        columns |= {name + suffix: values for name, values in found.items()}
        undefined |= np.isnan(found["prediction"])
    for remark in table.remarks:
        note(remark)
    inputs = [*dict.fromkeys([*result.formula().columns for result in results])]
    note(f"read {len(table.lines):,} rows, with the inputs {listed(inputs) or 'unused'}")
    skipped = np.setdiff1d(np.arange(table.lines[0], table.lines[-1]), table.lines)
    if len(skipped) and not flags.where:
        note(f"skipped lines that are blank or hold a note: {listed(skipped.tolist())}")
    if undefined.any():
        note(
            "the prediction is nan where an input is missing or outside the formula's domain: "
            f"lines {listed(table.lines[undefined].tolist())}"
        )
    write_predictions(columns, flags.output)


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
