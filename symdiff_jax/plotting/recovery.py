"""The share of laws recovered, against time and against fitted candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from symdiff_jax.plotting.style import COLOURS, literal, new_figure

_STYLES = ("-", "--", "-.", ":")


def plot_recovery(records: Sequence[dict[str, Any]]) -> Figure:
    """A column for each suite and noise, from each method's longest runs.

    A law counts from the moment that its `fit` call returned, and from the candidate that found it.
    """
    frame = pd.DataFrame(records).dropna(subset="law")
    frame = frame[
        frame.time_limit == frame.groupby(["suite", "noise", "method"]).time_limit.transform("max")
    ]
    groups = frame.groupby(["suite", "noise"])
    methods = list(dict.fromkeys(frame.method))
    figure, panels = new_figure(
        2, len(groups), (3.3 * len(groups) + 0.8, 6), squeeze=False, sharey=True
    )
    for column, ((suite, noise), runs) in zip(panels.T, groups, strict=True):
        column[0].set_title(literal(suite) + (f", {noise:.0%} noise" if noise else ""))
        axes = ("seconds", "seconds"), ("found_at_candidates", "fitted candidates")
        for panel, (field, label) in zip(column, axes, strict=True):
            panel.set(xscale="log", xlabel=label, ylim=(0, 1))
            for method, own in runs.groupby("method"):
                if field in own and own[field].notna().any():
                    costs, k = np.sort(own[field][own.law.astype(bool)]), methods.index(method)
                    shares = np.arange(len(costs) + 1) / len(own)
                    ends = [*costs[:1], *costs, 1.1 * runs[field].max()] if len(costs) else [1, 1]
                    look = {
                        "color": COLOURS[k % len(COLOURS)],
                        "linestyle": _STYLES[k % len(_STYLES)],
                    }
                    panel.step(
                        ends, [*shares, shares[-1]], where="post", label=literal(method), **look
                    )
        column[0].legend(frameon=False, loc="lower center", fontsize=8)
    for panel in panels[:, 0]:
        panel.set_ylabel("share of laws recovered")
    return figure
