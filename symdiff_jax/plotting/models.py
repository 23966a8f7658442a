"""How a model learnt, and where it fails."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from symdiff_jax.evaluation.exam import Marks
from symdiff_jax.evaluation.metrics import METRICS
from symdiff_jax.formulas.postfix import ARITIES
from symdiff_jax.plotting.style import BLUE, COLOURS, ORANGE, literal, new_figure
from symdiff_jax.support.files import PathLike
from symdiff_jax.training.workdir import read_metrics

_LENGTH_EDGES = (0, 5, 10, 15, 20, 28)


def plot_training(run: PathLike) -> Figure:
    """The losses and the learning rate of a training directory, or of its `metrics.jsonl`."""
    metrics = pd.DataFrame(read_metrics(run)).set_index("step")
    figure, (losses, rates) = new_figure(1, 2, (9, 3.2))
    losses.plot(metrics.loss.dropna(), color=BLUE, linewidth=0.8, label="training")
    losses.plot(metrics.validation_loss.dropna(), "o-", color=ORANGE, label="validation")
    losses.set(xlabel="step", ylabel="loss")
    losses.legend(frameon=False)
    rates.plot(metrics.learning_rate.dropna(), color=BLUE)
    rates.set(xlabel="step", ylabel="learning rate")
    return figure


def plot_failures(marks: Mapping[str, Marks]) -> Figure:
    """The share of problems that each model misses, by the true formula's length and operators."""
    truths = [answer.truth for answer in next(iter(marks.values())).answers]
    lengths = np.array([len(truth) for truth in truths])
    edges = zip(_LENGTH_EDGES, _LENGTH_EDGES[1:], strict=False)
    operators = sorted(
        {token for truth in truths for token in truth if ARITIES[token]} - {"+", "*"}
    )
    groupings = {
        "true tokens": {f"{a + 1}–{b}": (a < lengths) & (lengths <= b) for a, b in edges},
        "true formula holds": {op: np.array([op in truth for truth in truths]) for op in operators},
    }
    figure, panels = new_figure(1, 2, (9, 3.2), sharey=True)
    for panel, (label, groups) in zip(panels, groupings.items(), strict=True):
        groups = {name: rows for name, rows in groups.items() if rows.any()}
        width = 0.8 / len(marks)
        for k, (name, own) in enumerate(marks.items()):
            misses = [
                1 - own.fitted[rows, METRICS.index("acc_0.001")].mean() for rows in groups.values()
            ]
            places = np.arange(len(groups)) + (k + 0.5) * width - 0.4
            panel.bar(places, misses, width, color=COLOURS[k % len(COLOURS)], label=literal(name))
        panel.set(xticks=range(len(groups)), xticklabels=list(groups), xlabel=label)
    panels[0].set_ylabel("share missed at tolerance 0.001")
    panels[0].legend(frameon=False)
    return figure
