"""Finds the formula behind measurements.

symdiff fit examples/onions.csv

  fit        a formula for a table
  predict    a saved formula's values on new rows
  dynamics   differential equations for time series
  train      a model that proposes formulas
  evaluate   the paper's metrics for a model
  generate   problems to train or test on
  benchmark  a suite of known laws, beside other tools

Each command has a --help, and --version prints the version.
"""

import importlib
import sys
lazy from importlib import metadata

COMMANDS = "fit", "predict", "dynamics", "train", "evaluate", "generate", "benchmark"


def main() -> int:
    match sys.argv[1:]:
        case ["--version"]:
            print("symdiff", metadata.version("symdiff_jax"))
        case [] | ["-h" | "--help"]:
            print((__doc__ or "").strip())
        case [name, *arguments] if name in COMMANDS:
            module = importlib.import_module(f"symdiff_jax.{name}")
            return module.COMMAND.run(module.main, arguments)
        case [name, *_]:
            print(f"error: {name!r} is not among {', '.join(COMMANDS)}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
