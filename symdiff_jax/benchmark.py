"""Runs a benchmark suite. With --output it resumes, and sums up everything in that file.

python -m symdiff_jax.benchmark --suite=feynman --method=symdiff,operon --output=runs.jsonl
"""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

from symdiff_jax.cli import Command, note
from symdiff_jax.config import PRESETS
from symdiff_jax.errors import InputError
from symdiff_jax.files import check_output, text_output
from symdiff_jax.search.options import Options

SUITES = ("feynman", "fastsrb", "fields", "blackbox", "first_principles", "nist", "throughput")
COMMAND = Command(__doc__)
COMMAND.flag("suite", "fields", "One of " + ", ".join(SUITES) + ".", choices=SUITES)
COMMAND.flag("data", "data", "The folder of the public suites: see docs/results.md.")
COMMAND.flag("method", "symdiff", "symdiff, operon, or both with a comma between.")
COMMAND.flag("checkpoint", "general", "The model for symdiff, or prior for none.")
COMMAND.flag("time_limit", 10.0, "Seconds for each problem.")
COMMAND.flag("noise", 0.0, "Gaussian noise, as a share of a law's root mean square.", least=0)
COMMAND.flag("shard", "0/1", "i/n runs every nth problem, from the ith, counted from 0.")
COMMAND.flag("presets", ",".join(PRESETS), "For throughput: which presets to time.")
COMMAND.flag(
    "batch_size", None, "For throughput: in place of each preset's own.", kind=int, least=1
)
COMMAND.flag("seed", 0, "Fixes the points, the noise and the searches.", least=0)
COMMAND.flag("output", "", "A JSON Lines file with a line for each problem.")
COMMAND.flag("plot", "", "An image of recovery against time. By default, beside --output.")


def main(flags: FlagValues) -> None:
    for output in filter(None, (flags.output, flags.plot)):
        check_output(output)
    if flags.suite == "nist":
        from symdiff_jax.benchmarking.nist import run_nist

        _report(run_nist(Path(flags.data), flags.seed), flags.output)
    elif flags.suite == "throughput":
        _report(_throughputs(flags), flags.output)
    else:
        _search(flags)


def _throughputs(flags: FlagValues) -> Iterable[dict[str, Any]]:
    from symdiff_jax.benchmarking.throughput import measure

    if not set(names := flags.presets.split(",")) <= set(PRESETS):
        raise InputError(f"--presets must be among {', '.join(PRESETS)}")
    for name in names:
        size = flags.batch_size or PRESETS[name].batch_size
        config = dataclasses.replace(PRESETS[name], batch_size=size)
        yield {"preset": name} | measure(config, flags.time_limit / 5)


def _report(rows: Iterable[dict[str, Any]], output: str) -> None:
    import pandas as pd

    rows = list(rows)
    print(pd.DataFrame(rows).to_string(index=False))
    if output:
        with text_output(output) as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def _search(flags: FlagValues) -> None:
    from symdiff_jax.benchmarking.methods import METHODS
    from symdiff_jax.benchmarking.running import read_records, run, summarise
    from symdiff_jax.plotting.recovery import plot_recovery
    from symdiff_jax.plotting.style import check_image_path, save_figure

    methods = flags.method.split(",")
    shard = re.fullmatch(r"(\d+)/(\d+)", flags.shard)
    if not set(methods) <= set(METHODS):
        raise InputError(f"--method must be among {', '.join(METHODS)}")
    if not shard or int(shard[1]) >= int(shard[2]):
        raise InputError("--shard must be i/n, with i from 0 to n - 1")
    image = flags.plot or (flags.output and flags.output.removesuffix(".jsonl") + ".png")
    if image:
        check_image_path(image)
    options = Options(time_limit=flags.time_limit, checkpoint=flags.checkpoint, seed=flags.seed)
    records = read_records(Path(flags.output)) if flags.output else []
    share = int(shard[1]), int(shard[2])
    for record in run(flags.suite, Path(flags.data), methods, options, flags.noise, share, records):
        records.append(record)
        shown = (key for key in ("problem", "method", "law", "r2", "error") if key in record)
        note(", ".join(f"{key} {record[key]}" for key in shown))
        if flags.output:
            with text_output(flags.output) as file:
                file.writelines(json.dumps(record) + "\n" for record in records)
    if not records:
        raise InputError("this shard holds no problem")
    print(summarise(records).to_string())
    if image and any("law" in record for record in records):
        save_figure(plot_recovery(records), image)


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
