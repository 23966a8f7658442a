"""Runs a benchmark suite. With --output it resumes, and sums up everything in that file.

symdiff benchmark --suite=feynman --method=symdiff,operon --output=runs.jsonl
"""

import dataclasses
import functools
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from absl.flags import FlagValues
lazy import pandas as pd

from symdiff_jax.config import PRESETS
from symdiff_jax.support.cli import Command, note
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import check_image_path, check_text_output, text_output
lazy from symdiff_jax.benchmarking import odebench
lazy from symdiff_jax.benchmarking.methods import Method, peer, symdiff
lazy from symdiff_jax.benchmarking.nist import run_nist
lazy from symdiff_jax.benchmarking.running import read_records, run, summarise
lazy from symdiff_jax.benchmarking.throughput import measure
lazy from symdiff_jax.plotting.recovery import plot_recovery
lazy from symdiff_jax.plotting.style import save_figure
lazy from symdiff_jax.problems.options import Options

SUITES = ["feynman", "fastsrb", "phybench", "classic", "livermore2", "fields"]
SUITES += ["feynman_units", "experiments", "lab", "class_sr", "groups", "odebench"]
SUITES += ["blackbox", "first_principles", "nist", "throughput"]
COMMAND = Command(__doc__)
COMMAND.flag("suite", "fields", "One of " + ", ".join(SUITES) + ".", choices=SUITES)
COMMAND.flag("data", "data", "The folder of the public suites: see docs/results.md.")
COMMAND.flag("method", "symdiff", "Any of symdiff, operon, rilsrols and pysindy, with commas.")
COMMAND.flag("operon_python", ".operon/bin/python", "A Python 3.14 that has the peers.")
COMMAND.flag("checkpoint", "", "Another model for symdiff than its default, or prior for none.")
COMMAND.flag("laws", True, "Whether symdiff has its named laws.")
COMMAND.flag("time_limit", 10.0, "Seconds for each problem, or 0 for the default budget.", least=0)
COMMAND.flag("noise", 0.0, "Gaussian noise, as a share of a law's root mean square.", least=0)
COMMAND.flag("rows", 512, "For odebench: the rows of each trajectory.", least=8)
COMMAND.flag("shard", "0/1", "i/n runs every nth problem, from the ith, counted from 0.")
COMMAND.flag("presets", ",".join(PRESETS), "For throughput: which presets to time.")
COMMAND.flag(
    "batch_size", None, "For throughput: in place of each preset's own.", kind=int, least=1
)
COMMAND.flag("seed", 0, "Fixes the points, the noise and the searches.", least=0)
COMMAND.flag("output", "", "A JSON Lines file with a line for each problem.")
COMMAND.flag("plot", "", "An image of recovery against time. By default, beside --output.")


def main(flags: FlagValues) -> None:
    if flags.output:
        check_text_output(flags.output)
    if flags.suite == "nist":
        _report(run_nist(Path(flags.data), flags.seed), flags.output)
    elif flags.suite == "throughput":
        _report(_throughputs(flags), flags.output)
    else:
        _search(flags)


def _throughputs(flags: FlagValues) -> Iterable[dict[str, Any]]:
    if not set(names := flags.presets.split(",")) <= set(PRESETS):
        raise InputError(f"--presets must be among {', '.join(PRESETS)}")
    for name in names:
        size = flags.batch_size or PRESETS[name].batch_size
        config = dataclasses.replace(PRESETS[name], batch_size=size)
        yield {"preset": name} | measure(config, flags.time_limit / 5)


def _report(rows: Iterable[dict[str, Any]], output: str) -> None:
    rows = list(rows)
    print(pd.DataFrame(rows).to_string(index=False))
    if output:
        with text_output(output) as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def _method(name: str, flags: FlagValues) -> tuple[str, Method]:
    """A method, and its label in the results."""
    match name:
        case "symdiff":
            label = name + f" ({flags.checkpoint})" * bool(flags.checkpoint)
            return label + " (no laws)" * (not flags.laws), symdiff
        case "operon" | "rilsrols":
            return name, functools.partial(peer, name, flags.operon_python)
    raise InputError("--method must be among symdiff, operon and rilsrols")


def _search(flags: FlagValues) -> None:
    shard = re.fullmatch(r"(\d+)/(\d+)", flags.shard)
    if not shard or int(shard[1]) >= int(shard[2]):
        raise InputError("--shard must be i/n, with i from 0 to n - 1")
    image = flags.plot or (flags.output and flags.output.removesuffix(".jsonl") + ".png")
    if image:
        check_image_path(image)
    options = Options(
        time_limit=flags.time_limit or None,
        checkpoint=flags.checkpoint or ("prior" if flags.suite == "odebench" else "general"),
        seed=flags.seed,
        laws=flags.laws,
    )
    records = read_records(Path(flags.output)) if flags.output else []
    share = int(shard[1]), int(shard[2])
    names, data = flags.method.split(","), Path(flags.data)
    if flags.suite == "odebench":
        new = odebench.run(
            data, names, options, flags.noise, flags.rows, slice(share[0], None, share[1]), records
        )
    else:
        methods = dict(_method(name, flags) for name in names)
        new = run(flags.suite, data, methods, options, flags.noise, share, records)
    for record in new:
        records.append(record)
        shown = (
            key for key in ("problem", "method", "law", "laws", "r2", "error") if key in record
        )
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
