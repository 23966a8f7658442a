"""A system's trajectories beside the data, and its phase plane."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from symdiff_jax.odes.system import System
from symdiff_jax.plotting import report
from symdiff_jax.plotting.style import COLOURS, GREY, literal, new_figure
from symdiff_jax.problems.series import Run

_MOST_RUNS, _MOST_POINTS, _CURVE_POINTS = 6, 2000, 800


def plot_system(system: System, runs: Sequence[Run]) -> Figure:
    """Each run is simulated from its fitted start. One state has its rate in place of a plane."""
    figure, (along, plane) = new_figure(1, 2, (12, 4.4), width_ratios=(1.7, 1))
    starts, count, paths = {start.label: start for start in system.starts}, len(system.states), []
    for place, run in enumerate(runs[:_MOST_RUNS]):
        times = np.linspace(run.times[0], run.times[-1], _CURVE_POINTS)
        paths.append(
            path := system.simulate(np.array(starts[run.label].state), times, run.forcing).T
        )
        shown = slice(None, None, -(-len(run.times) // _MOST_POINTS))
        dots = {
            "marker": "o",
            "linestyle": "",
            "markersize": 4 if len(run.times) < 100 else 1.6,
            "alpha": 0.6,
        }
        for k, name in enumerate(system.states):
            colour = COLOURS[k % len(COLOURS)]
            along.plot(run.times[shown], run.states[k, shown], color=colour, **dots)
            along.plot(
                times, path[k], color=colour, linewidth=1.2, label=literal(name) * (not place)
            )
        if count > 1:
            plane.plot(*run.states[:2, shown], color=COLOURS[place], **dots)
        rate = path[1] if len(path) > 1 else np.gradient(path[0], times)
        plane.plot(path[0], rate, color=COLOURS[place], linewidth=1.2)
    values = np.concatenate([run.states.ravel() for run in runs])
    low, high = np.nanmin(values), np.nanmax(values)
    along.set(xlabel=literal(system.time), title="Trajectories")
    along.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    along.legend(frameon=False)
    names = *system.states, f"{system.states[0]}'"
    plane.set(xlabel=literal(names[0]), ylabel=literal(names[1]), title="Phase plane")
    if len(system.whole.columns) == 2 and not system.inputs:
        grid = np.array(
            np.meshgrid(*(np.linspace(a, b, 30) for a, b in (plane.get_xlim(), plane.get_ylim())))
        )
        rates = [
            side.predict(grid.reshape(2, -1)).reshape(30, 30) for side in system.sides.values()
        ]
        limits = {"xlim": plane.get_xlim(), "ylim": plane.get_ylim()}
        plane.streamplot(
            *grid, *[grid[1], *rates][-2:], color=GREY + "55", linewidth=0.6, density=0.7, zorder=0
        )
        plane.set(**limits)
    return figure


def system_sections(system: System, runs: Sequence[Run], remarks: Sequence[str]) -> Iterator[str]:
    """For `write_report`."""
    yield report.heading("Differential equations", 1)
    for k, (name, latex) in enumerate(system.latex().items()):
        yield report.typeset(latex, text := f"{system.left_side(name)} = {system.symbolic(k)}")
        yield report.paragraph(text)
    yield report.constants_table(system.whole.constant_records())
    yield report.picture(plot_system(system, runs), "The trajectories and the phase plane")
    for name, rivals in zip(system.states, system.rivals, strict=True):
        yield from (
            report.heading(f"Rivals for {system.left_side(name)}"),
            *report.rivals_table(rivals),
        )
    yield from (report.heading("Remarks"), *map(report.paragraph, [*remarks, *system.remarks]))
