"""A fit, its residuals and the front that it was chosen from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from symdiff_jax.plotting.style import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    Picture,
    literal,
    panels_in,
    scale_for,
)
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.result import Points, Result

_MOST_POINTS, _MOST_CURVES, _RIVALS_DRAWN = 5000, 12, 3
_BEYOND = 0.15  # Of the data's range. The band goes on so far, to show how it widens.


def plot_fits(
    fits: Sequence[tuple[Result, Points, np.ndarray]], index: int | None = None
) -> Figure:
    """A row for each target. A formula in one input gets its curve, a 95% band and its rivals."""
    figure = Picture(figsize=(12, 3.9 * len(fits)), layout="constrained")
    for row, fit in zip(figure.subfigures(len(fits), squeeze=False)[:, 0], fits, strict=True):
        _draw_fit(row, *fit, index)
    return figure


def _draw_fit(
    row: SubFigure, result: Result, points: Points, y: np.ndarray, index: int | None
) -> None:
    formula, shown = result.formula(index), slice(None, None, -(-len(y) // _MOST_POINTS))
    points, y, target = points.take(shown), y[shown], literal(result.target)
    y = y if points.trials is None else y / points.trials
    predicted, (fit, residuals, front) = result.predict(points, index), panels_in(row, 1, 3)
    law = f"{literal(formula.law)}:  " * bool(formula.law)
    row.suptitle(f"{law}{target} = {literal(str(formula), 90)}")
    column = result.features.index((formula.columns or result.features)[0])
    is_curve = len(formula.columns) <= 1
    along = points.table[:, column] if is_curve else predicted
    label = literal(result.features[column]) if is_curve else f"predicted {target}"
    noise = formula.uncertainty.noise
    relative = noise.knee < np.inf and not noise.counts and (predicted * y > 0).all()
    units = 0.01 * np.abs(predicted) if relative else np.ones(len(y))

    for k, group in enumerate(formula.groups or [None]):
        rows = np.flatnonzero(points.labels == group) if group else np.arange(len(y))
        colour, sigma = COLOURS[k % len(COLOURS)], points.take(rows).sigma
        dots: dict[str, Any] = {
            "fmt": "osD^"[k // len(COLOURS) % 4],
            "markersize": 5 if len(y) < 100 else 2,
        }
        dots |= {"color": colour, "elinewidth": 0.8}
        name = literal(group or "data") if k < _MOST_CURVES else None
        fit.errorbar(along[rows], y[rows], sigma, label=name, zorder=1.5, **dots)
        errors = None if sigma is None else sigma / units[rows]
        residuals.errorbar(along[rows], ((y - predicted) / units)[rows], errors, **dots)
        if is_curve and k < _MOST_CURVES and len(rows):
            grid = _grid(points.take(rows), column, along)
            _draw_curve(fit, result, grid, column, index, colour if group else ORANGE)
    if is_curve or formula.groups:
        fit.legend(frameon=False, fontsize="small")
    if not is_curve:
        fit.plot(*[[y.min(), y.max()]] * 2, color=GREY, linewidth=1, zorder=3)
    scales = {"xscale": scale_for(along), "xlabel": label}
    fit.set(ylabel=target, yscale=scale_for(y), title="Fit", **scales)
    if scale_for(y) == "linear" and np.ptp(y):
        fit.set_ylim(np.clip(fit.get_ylim(), y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2))
    residuals.axhline(0, color=GREY, linewidth=0.8)
    residuals.set(
        ylabel="observed − predicted" + " (%)" * bool(relative), title="Residuals", **scales
    )
    _draw_front(front, result, formula)


def _grid(points: Points, column: int, along: np.ndarray) -> Points:
    """Along one column, with the others at their medians."""
    low, high = along.min(), along.max()
    grid = points.take(np.zeros(400, int))._replace(sigma=None)
    grid.table[:] = np.median(points.table, axis=0)
    if scale_for(along) == "log":
        grid.table[:, column] = np.geomspace(low, high * (high / low) ** _BEYOND, 400)
    else:
        grid.table[:, column] = np.linspace(low, high + _BEYOND * (high - low), 400)
    return grid._replace(trials=None)


def _draw_curve(
    panel: Axes, result: Result, grid: Points, column: int, index: int | None, colour: str
) -> None:
    along, is_alone = grid.table[:, column], grid.labels is None
    panel.plot(along, result.predict(grid, index), color=colour, label="formula" * is_alone)
    if len(result.formula(index).groups) <= 4:
        band: dict[str, Any] = {
            "color": colour,
            "alpha": 0.18,
            "linewidth": 0,
            "label": "95% interval" * is_alone,
        }
        panel.fill_between(along, *result.interval(grid, 0.95, index), **band)
    for k, rival in enumerate(result.rivals[1 : 1 + _RIVALS_DRAWN * (is_alone and index is None)]):
        values = rival.formula.predict(result.inputs(rival.formula, grid.table))
        panel.plot(along, values, ":", color=GREY, linewidth=0.9, label="rivals" * (not k))


def _draw_front(panel: Axes, result: Result, shown: Formula) -> None:
    def unexplained(formula: Formula) -> float:
        return max(1 - formula.r2, 1e-16)

    sizes = [formula.size for formula in result.front]
    panel.step(sizes, list(map(unexplained, result.front)), "o-", where="post", color=BLUE)
    panel.plot(
        shown.size, unexplained(shown), "*", color=ORANGE, markersize=16, label="this formula"
    )
    panel.set(xlabel="size (nodes)", ylabel="1 − R²", yscale="log", title="Front")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.legend(frameon=False)
