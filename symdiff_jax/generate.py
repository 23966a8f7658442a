"""Writes random problems as SymbolicGPT's JSON Lines.

symdiff generate --num_problems=1000 --output=problems.jsonl
"""

import sys

from absl.flags import FlagValues
lazy import numpy as np

from symdiff_jax.config import PRESETS
from symdiff_jax.support.cli import Command
from symdiff_jax.support.files import check_text_output, text_output
lazy from symdiff_jax.synthetic.bivariate import BivariateSource, read_skeletons
lazy from symdiff_jax.synthetic.general import GeneralSource
lazy from symdiff_jax.synthetic.problems import Source
lazy from symdiff_jax.synthetic.symbolicgpt import format_records

COMMAND = Command(__doc__)
COMMAND.flag("preset", "paper", "Whose distribution to draw from.", choices=list(PRESETS))
COMMAND.flag(
    "skeletons", "", "A file of postfix skeletons, one a line, to draw constants and points for."
)
COMMAND.flag(
    "num_problems", None, "How many. By default 1000, or one for each skeleton.", kind=int, least=1
)
COMMAND.flag("seed", 0, "Fixes the problems.", least=0)
COMMAND.flag("output", "", "Write to this file, not to standard output.")
_BATCH = 256


def main(flags: FlagValues) -> None:
    if flags.output:
        check_text_output(flags.output, [flags.skeletons])

    source: Source = BivariateSource.from_pool(flags.seed)
    count = 1000
    if flags.skeletons:
        skeletons = read_skeletons(flags.skeletons)
        source, count = BivariateSource(skeletons, None, flags.seed), len(skeletons)
    elif PRESETS[flags.preset].distribution == "general":
        source = GeneralSource(flags.seed, any_units=True)
    count = flags.num_problems or count
    with text_output(flags.output) as file:
        for start in range(0, count, _BATCH):
            problems = source.take(np.arange(start, min(start + _BATCH, count)))
            file.writelines(line + "\n" for line in format_records(problems))


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
