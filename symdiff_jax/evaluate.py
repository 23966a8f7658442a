"""Scores a checkpoint by the paper's Table 2, on fitted and on fresh points.

symdiff evaluate --checkpoint=bivariate-masked --compare=bivariate-autoregressive
"""

import json
import sys

from absl.flags import FlagValues

from symdiff_jax.pretrained import find_checkpoint
from symdiff_jax.support.cli import Command, note
from symdiff_jax.support.files import check_text_output, text_output
lazy from symdiff_jax.evaluation.exam import Exam
lazy from symdiff_jax.evaluation.solving import Solver
lazy from symdiff_jax.evaluation.tables import table_2
lazy from symdiff_jax.generative.sampling import Sampler
lazy from symdiff_jax.generative.storage import load_model

COMMAND = Command(__doc__)
COMMAND.flag(
    "checkpoint",
    "bivariate-masked",
    "A training directory, an exported or shipped model, or prior.",
)
COMMAND.flag("compare", "", "A second checkpoint, for paired t-tests on the same problems.")
COMMAND.flag("data", "", "A SymbolicGPT file to score, whole. By default, the model's test split.")
COMMAND.flag(
    "num_problems", None, "How many. By default 1000, or all of --data.", kind=int, least=1
)
COMMAND.flag("candidates", 1, "Samples for each problem. The best fit counts.", least=1)
COMMAND.flag(
    "steps",
    None,
    "Denoising steps. By default the checkpoint's own, and for later candidates one a token.",
    kind=int,
    least=1,
)
COMMAND.flag(
    "temperature",
    None,
    "By default 0 for the first candidate and 1 for the rest.",
    kind=float,
    least=0,
)
COMMAND.flag("grammar", True, "Sample valid postfix only.")
COMMAND.flag(
    "refine_rounds",
    None,
    "Further rounds of 8 infills of the best candidate. By default none, but a diffusion spends"
    " candidates past 32 on infills, up to half of them.",
    kind=int,
    least=0,
)
COMMAND.flag(
    "fitter", "lm", "How constants are fitted: lm, or the paper's scipy.", choices=("lm", "scipy")
)
COMMAND.flag("seed", 0, "Fixes the samples, the fits and the fresh points.", least=0)
COMMAND.flag("output", "", "Write a JSON line for each record to this file.")


def main(flags: FlagValues) -> None:
    names = [flags.checkpoint, *filter(None, [flags.compare])]
    paths = [find_checkpoint(name) for name in names if name != "prior"]
    if flags.output:
        check_text_output(flags.output, [flags.data, *paths])

    models = [None if name == "prior" else load_model(name) for name in names]
    exam = Exam.for_model(
        next(filter(None, models), None), flags.data, flags.num_problems, flags.seed
    )
    marks = []
    for name, model in zip(names, models, strict=True):
        sampler = Sampler(model, flags.steps, flags.temperature, flags.grammar) if model else None
        solver = Solver(sampler, flags.candidates, flags.refine_rounds, flags.fitter, flags.seed)
        marks.append(exam.mark(solver))
        milliseconds = 1e3 * marks[-1].seconds / exam.count
        note(f"{name}: {milliseconds:.2f} ms a problem, compilation included")
    print(table_2(names, marks, exam.seen(marks[0])))
    if flags.output:
        with text_output(flags.output) as file:
            file.writelines(json.dumps(record) + "\n" for record in exam.records(marks[0]))


if __name__ == "__main__":
    sys.exit(COMMAND.run(main))
