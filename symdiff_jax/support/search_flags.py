"""The flags that `fit` and `dynamics` share."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from absl.flags import FlagValues

from symdiff_jax.support.cli import Command
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import REPORT, SAVED_MODEL, check_image_path, check_output


def add_search_flags(command: Command, checkpoint: str = "general") -> None:
    flag = command.flag
    flag("start", "", "Starting values of a template's constants: a=500,k=1e-4.")
    flag("bounds", "", "Their limits: k=0:inf,a=1:10.")
    flag("operators", None, "The only operators to use: +,-,*,/,**,sqrt,exp,log,sin.", kind=str)
    flag("max_size", None, "The most nodes in a formula.", kind=int, least=1)
    flag("max_candidates", None, "The most formulas to fit.", kind=int, least=1)
    flag("time_limit", None, "Seconds to search for, in place of that budget.", kind=float)
    flag(
        "checkpoint", checkpoint, "The model that proposes formulas, or prior for none.", rare=True
    )
    flag("seed", 0, "Fixes the answer, unless time is the limit.", least=0)
    flag("json", False, "Print one JSON object.")
    flag("latex", False, "Print the result as LaTeX.")
    flag("plot", "", "Draw the fit into this image file.")
    flag("report", "", "Write everything into this one HTML file.")
    flag("save", "", "Write the model to this file.")


def check_outputs(flags: FlagValues, inputs: Iterable[str]) -> None:
    """Before any work is done."""
    inputs = [*inputs, flags.checkpoint]
    if flags.json and flags.latex:
        raise InputError("give --json or --latex, not both")
    for a, b in itertools.combinations(filter(None, [flags.save, flags.plot, flags.report]), 2):
        if Path(a).resolve() == Path(b).resolve():
            raise InputError(f"cannot write two outputs to {a}")
    for path, kind in ((flags.save, SAVED_MODEL), (flags.report, REPORT)):
        if path:
            check_output(path, kind, inputs)
    if flags.plot:
        check_image_path(flags.plot, inputs)
