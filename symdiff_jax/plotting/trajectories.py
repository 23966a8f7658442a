"""Pictures of a formula denoising."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from symdiff_jax.evaluation.trajectory import Sequences, Trajectory
from symdiff_jax.plotting.style import BLUE, COLOURS, ORANGE, data_uri, literal, new_figure
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike, replacing

_MOST_ROWS = 29  # A long trajectory shows this many of its steps, evenly spaced.
_MARKERS = "os^Dv"


def plot_tokens(panels: Sequences | Mapping[str, Sequences]) -> Figure:
    """Tokens by step and position, shaded by confidence. Several go side by side."""
    named = _named(panels)
    widths = [_width(sequences) for sequences in named.values()]
    rows = max(len(_shown_steps(sequences)) for sequences in named.values())
    size = 0.3 * sum(widths) + 0.7 * len(named) + 0.9, 0.27 * rows + 1.1
    figure, (axes,) = new_figure(1, len(named), size, squeeze=False, width_ratios=widths)
    for panel, (name, sequences) in zip(axes, named.items(), strict=True):
        _draw_tokens(panel, sequences)
        panel.set_title(literal(name))
    if any(isinstance(sequences, Trajectory) for sequences in named.values()):
        figure.colorbar(axes[-1].images[0], ax=axes, label="confidence", pad=0.02)
    return figure


def plot_progress(trajectories: Trajectory | Mapping[str, Trajectory]) -> Figure:
    """The prediction's entropy, and the best guess's R2, over the steps."""
    figure, (doubt, fit) = new_figure(1, 2, (9, 3.2))
    for k, (name, trajectory) in enumerate(_named(trajectories).items()):
        table = trajectory.table()
        look = {"color": COLOURS[k % 5], "marker": _MARKERS[k % 5], "markersize": 4}
        doubt.plot(table.index, table.entropy, label=literal(name), **look)
        fit.plot(table.index, table.r2.clip(lower=0), **look)
    doubt.set(xlabel="step", ylabel="entropy of the prediction (nats)")
    fit.set(xlabel="step", ylabel="R² of the best guess", ylim=(-0.03, 1.03))
    for panel in (doubt, fit):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    if isinstance(trajectories, Mapping):
        doubt.legend(frameon=False)
    return figure


def plot_guesses(trajectory: Trajectory, count: int = 4) -> Figure:
    """The best guess over the data at a few steps."""
    steps = np.unique(np.linspace(1, len(trajectory.guesses), count).round().astype(int))
    figure, (panels,) = new_figure(1, len(steps), (3.1 * len(steps), 3.3), squeeze=False)
    for panel, step in zip(panels, steps.tolist(), strict=True):
        _draw_guess(panel, trajectory, step)
    return figure


_PLAYER = """<div>{frames}<br>
<input type="range" aria-label="step" min="0" max="{last}" value="0" style="width: 24em" oninput="
this.parentNode.querySelectorAll('img').forEach((frame, k) => frame.hidden = k != this.value)">
</div>"""


class Film:
    """The tokens and the best guess, step by step. A notebook shows it with a slider."""

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.steps = _shown_steps(trajectory)[1:].tolist()

    def save(self, path: PathLike) -> None:
        """Writes an animated GIF."""
        if Path(path).suffix.lower() != ".gif":
            raise InputError(f"an animation is a GIF: end {path} in .gif")
        with replacing(path) as draft:
            steps = self.steps + self.steps[-1:] * 3
            FuncAnimation(*self._stage(), steps).save(draft, PillowWriter(fps=1), dpi=90)

    def _repr_html_(self) -> str:
        """Matplotlib's own player would fetch its icons from the network."""
        (figure, draw), frames = self._stage(), list[str]()
        for step in self.steps:
            draw(step)
            figure.savefig(buffer := io.BytesIO(), format="jpeg", dpi=64)
            source = data_uri(buffer.getvalue(), "jpeg")
            frames.append(f'<img alt="step {step}" src="{source}"{" hidden" * bool(frames)}>')
        return _PLAYER.format(frames="".join(frames), last=len(frames) - 1)

    def _stage(self) -> tuple[Figure, Callable[[int], list[Axes]]]:
        widths = 0.3 * _width(self.trajectory) + 0.6, 3.8
        size = sum(widths), max(0.22 * len(self.steps) + 1.2, 3.8)
        figure, (tokens, fit) = new_figure(1, 2, size, width_ratios=widths)

        def draw(step: int) -> list[Axes]:
            for panel in (tokens, fit):
                panel.clear()
            _draw_tokens(tokens, self.trajectory, step)
            _draw_guess(fit, self.trajectory, step)
            tokens.set_title("postfix tokens, darker where surer", fontsize=10)
            figure.suptitle("y = " + literal(self.trajectory.guesses[step - 1].formula, 85))
            return [tokens, fit]

        return figure, draw


def _named(panels: Sequences | Mapping[str, Sequences]) -> dict:
    return dict(panels) if isinstance(panels, Mapping) else {"": panels}


def _shown_steps(sequences: Sequences) -> np.ndarray:
    """Left-to-right writing is cut where only padding remains to be written."""
    last = len(sequences.ids) - 1
    if isinstance(sequences, Trajectory) and np.isnan(sequences.probabilities).any():
        last = min(last, int(np.count_nonzero(sequences.ids[-1])) + 1)
    return np.unique(np.linspace(0, last, _MOST_ROWS).round().astype(int))


def _width(sequences: Sequences) -> int:
    """The positions to show: the formula's, and a little of the padding."""
    clean = sequences.ids[-1 if isinstance(sequences, Trajectory) else 0]
    return min(int(np.flatnonzero(clean).max(initial=0)) + 3, len(clean))


def _draw_tokens(panel: Axes, sequences: Sequences, until: float = np.inf) -> None:
    """With no prediction to shade by, the tokens that noise has spared are dark."""
    steps, width = _shown_steps(sequences), _width(sequences)
    shades = np.where(sequences.ids == sequences.ids[0], 1.0, np.nan)
    if isinstance(sequences, Trajectory):
        shades = np.vstack([np.full(shades.shape[1], np.nan), sequences.confidence])
    shades = np.where(steps[:, None] <= until, shades[steps, :width], np.nan)
    panel.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, place), shade in np.ndenumerate(shades[steps <= until]):
        token = sequences.tokens[steps[row], place] if sequences.ids[steps[row], place] else "·"
        colour = "white" if shade > 0.6 else "#888888" if token == "?" else "black"
        size = 8 if len(token) < 4 else 5
        panel.text(place, row, token, ha="center", va="center", color=colour, fontsize=size)
    panel.set_yticks(range(len(steps)), steps, fontsize=8)
    panel.set_xticks(range(0, width, 2), map(str, range(1, width + 1, 2)), fontsize=8)
    panel.set(xlabel="position", ylabel="step")


def _draw_guess(panel: Axes, trajectory: Trajectory, step: int) -> None:
    """A curve for one input, a map for two, and for more the data against the prediction."""
    x, y, guess = trajectory.x, trajectory.y, trajectory.guesses[step - 1]
    final, low, high = trajectory.guesses[-1].skeleton, *np.quantile(y, (0.01, 0.99))
    used = [k for k in range(len(x)) if "M" in final or f"x{k + 1}" in final] or [0]
    panel.set_title(f"step {step}: R² = {max(guess.r2, 0):.4f}", fontsize=10)
    if len(used) > 2:
        panel.plot(guess.predict(x), y, "o", color=BLUE, markersize=3)
        panel.set(xlabel="predicted y", ylabel="y")
        return
    axes = np.meshgrid(*(np.linspace(x[k].min(), x[k].max(), 300 // len(used) ** 2) for k in used))
    grid = np.repeat(np.median(x, axis=1, keepdims=True), axes[0].size, axis=1)
    grid[used] = np.reshape(axes, (len(used), -1))
    values = guess.predict(grid).reshape(axes[0].shape)
    if len(used) == 1:
        margin = 0.15 * (high - low) + 1e-9
        panel.plot(x[used[0]], y, "o", color=BLUE, markersize=3, label="data")
        panel.plot(axes[0], values, color=ORANGE, label="best guess")
        panel.set(xlabel=f"x{used[0] + 1}", ylabel="y", ylim=(low - margin, high + margin))
    else:  # A point that fits vanishes into the map, but for its outline.
        colours = {"cmap": "viridis", "vmin": low, "vmax": high}
        panel.pcolormesh(*axes, values, **colours)
        panel.scatter(
            x[used[0]], x[used[1]], c=y, s=22, edgecolors="white", linewidths=0.5, **colours
        )
        panel.set(xlabel=f"x{used[0] + 1}", ylabel=f"x{used[1] + 1}")
