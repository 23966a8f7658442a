"""Applies a saved model to a table, matching columns by name. Prints CSV, a line for each row.

python -m symdiff_jax.predict model.json new.csv --interval=0.95 --output=predictions.csv
"""

import sys

from absl.flags import FlagValues

from symdiff_jax.cli import Command, note
from symdiff_jax.errors import InputError
from symdiff_jax.files import check_output, text_output

COMMAND = Command(__doc__, "MODEL", "TABLE")
COMMAND.flag(
    "interval",
    None,
    "Add the bounds of a prediction interval of this level, such as 0.95.",
    kind=float,
)
COMMAND.flag("output", "", "Write to this file instead.")


def main(flags: FlagValues, model: str, path: str) -> None:
    if flags.interval is not None and not 0 < flags.interval < 1:
        raise InputError("--interval must lie between 0 and 1, as 0.95 does")
    if flags.output:
        check_output(flags.output, [model, path])

    import numpy as np

    from symdiff_jax.fitting.result import Result
    from symdiff_jax.tables.table import listed, read_table

    formula, table = Result.load(model).formula(), read_table(path)
    x = table.values([table.find(name) for name in formula.columns]).T
    columns = {"prediction": formula.predict(x)}
    if flags.interval:
        columns["lower"], columns["upper"] = formula.interval(x, flags.interval)
    if len(skipped := np.setdiff1d(np.arange(table.lines[0], table.lines[-1]), table.lines)):
        note(f"skipped lines that are blank or hold a note: {listed(skipped.tolist())}")
    if len(lines := table.lines[np.isnan(columns["prediction"])]):
        note(
            "the prediction is nan where an input is missing or outside the formula's domain: "
            f"lines {listed(lines.tolist())}"
        )
    with text_output(flags.output) as file:
        file.write(",".join(columns) + "\n")
        texts = (map(repr, column.tolist()) for column in columns.values())
        file.writelines(",".join(row) + "\n" for row in zip(*texts, strict=True))


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
