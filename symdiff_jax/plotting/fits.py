"""A fit, its residuals and the front that it was chosen from."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from symdiff_jax.fitting.formula import Formula
from symdiff_jax.fitting.result import Result
from symdiff_jax.plotting.style import BLUE, GREY, ORANGE, literal, new_figure, scale_for

_MOST_POINTS = 5000


def plot_fit(
    result: Result,
    table: np.ndarray,
    y: np.ndarray,
    sigma: np.ndarray | None = None,
    index: int | None = None,
) -> Figure:
    """`table` is (rows, features). A formula in one input gets its curve and a 95% band."""
    formula = result.formula(index)
    shown = slice(None, None, -(-len(y) // _MOST_POINTS))
    x = result.inputs(formula, table[shown])
    y = y[shown]
    sigma = None if sigma is None else sigma[shown]
    predicted, target = formula.predict(x), literal(result.target)
    figure, (fit, residuals, front) = new_figure(1, 3, (12, 3.9))
    figure.suptitle(f"{target} = {literal(str(formula), 100)}")
    dots = {"fmt": "o", "color": BLUE, "markersize": 5 if len(y) < 100 else 2, "elinewidth": 0.8}

    if len(formula.columns) <= 1:
        name = (formula.columns or result.features)[0]
        along, label = table[shown, result.features.index(name)], literal(name)
        _draw_curve(fit, formula, along)
        fit.errorbar(along, y, sigma, label="data", zorder=1.5, **dots)
        fit.legend(frameon=False)
    else:
        along, label = predicted, f"predicted {target}"
        fit.errorbar(along, y, sigma, **dots)
        fit.plot(*[[y.min(), y.max()]] * 2, color=ORANGE, linewidth=1, zorder=3)
    fit.set(xlabel=label, ylabel=target, xscale=scale_for(along), yscale=scale_for(y), title="Fit")

    relative = formula.uncertainty.knee < np.inf and (predicted * y > 0).all()
    units = 0.01 * np.abs(predicted) if relative else 1.0
    residuals.axhline(0, color=GREY, linewidth=0.8)
    residuals.errorbar(
        along, (y - predicted) / units, None if sigma is None else sigma / units, **dots
    )
    kind = "observed − predicted" + (" (%)" if relative else "")
    residuals.set(xlabel=label, ylabel=kind, xscale=scale_for(along), title="Residuals")
    _draw_front(front, result, formula)
    return figure


def _draw_curve(panel: Axes, formula: Formula, along: np.ndarray) -> None:
    spaced = np.geomspace if scale_for(along) == "log" else np.linspace
    grid = spaced(along.min(), along.max(), 500)
    x = np.tile(grid, (len(formula.columns), 1))
    panel.plot(grid, formula.predict(x), color=ORANGE, label="formula")
    panel.fill_between(
        grid, *formula.interval(x), color=ORANGE, alpha=0.18, linewidth=0, label="95% interval"
    )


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
