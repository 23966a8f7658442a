"""Trains a model. The same command resumes it.

  symdiff train --preset=small --noise=masked --workdir=runs/masked

Every hyperparameter is a flag too: see --helpfull.
"""

import dataclasses
import math
import sys
from pathlib import Path

from absl.flags import FlagValues

from symdiff_jax.config import PRESETS, Config
from symdiff_jax.support.cli import Command
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import WEIGHTS, check_output
lazy from symdiff_jax.generative.storage import export_model, load_model
lazy from symdiff_jax.training.devices import is_leader, join_hosts
lazy from symdiff_jax.training.loop import train

COMMAND = Command(__doc__)
COMMAND.flag("preset", "small", "The values of all the hyperparameters.", choices=list(PRESETS))
COMMAND.flag("workdir", "", "Where checkpoints and logs go. Required.")
COMMAND.flag("max_steps", None, "Stop at this step of the run.", kind=int, least=1)
COMMAND.flag("max_minutes", None, "Stop after this much time.", kind=float, least=0)
COMMAND.flag("anneal", False, "Lower the learning rate to 0 as --max_minutes run out.")
COMMAND.flag(
    "replay", 0, "Dispatches kept to train on while no new one is ready.", least=0, rare=True
)
COMMAND.flag("init_from", "", "A checkpoint whose weights start a new run.")
COMMAND.flag("export", "", "Keep the best weights so far in this one small file.")
COMMAND.flag(
    "steps_per_dispatch", None, "By default 1 on a CPU, else 5.", kind=int, least=1, rare=True
)
COMMAND.flag(
    "workers", None, "Processes that make batches for an accelerator.", kind=int, least=0, rare=True
)
COMMAND.flag("coordinator", "", "To train on several hosts: the first one's address and a port.")
COMMAND.flag(
    "num_hosts", None, "How many there are, if Slurm cannot say.", kind=int, least=1, rare=True
)
COMMAND.flag(
    "host", None, "Which this is, from 0, if Slurm cannot say.", kind=int, least=0, rare=True
)
for _field in dataclasses.fields(Config):
    COMMAND.flag(
        _field.name,
        None,
        _field.metadata["help"],
        kind=type(_field.default),
        choices=_field.metadata["choices"],
        rare=_field.name not in ("model", "noise", "data", "seed"),
    )


def main(flags: FlagValues) -> None:
    if not flags.workdir:
        raise InputError("--workdir is required")
    given = {field.name: flags[field.name].value for field in dataclasses.fields(Config)}
    changes = {name: value for name, value in given.items() if value is not None}
    config = dataclasses.replace(PRESETS[flags.preset], **changes)
    if flags.export and Path(flags.export).resolve().parent != Path(flags.workdir).resolve():
        check_output(flags.export, WEIGHTS, [config.data, flags.init_from])

    if flags.coordinator:
        join_hosts(flags.coordinator, flags.num_hosts, flags.host)

    def export() -> None:
        if flags.export and is_leader():
            export_model(load_model(flags.workdir), flags.export)

    minutes = math.inf if flags.max_minutes is None else flags.max_minutes
    progress = train(
        config,
        flags.workdir,
        max_steps=flags.max_steps or math.inf,
        max_minutes=minutes,
        init_from=flags.init_from,
        steps_per_dispatch=flags.steps_per_dispatch,
        workers=flags.workers,
        anneal=flags.anneal,
        replay=flags.replay,
        after_save=export,
    )
    print(f"step {progress.step}, best validation loss {progress.best_saved_loss:.4f}")
    export()  # A run that was over already saves nothing.


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
