"""A search's progress and its result, for people."""

import contextlib
from collections.abc import Callable, Iterator

import tqdm

from symdiff_jax.fitting.formula import rounded
from symdiff_jax.fitting.result import Result
from symdiff_jax.search.finding import Progress


@contextlib.contextmanager
def progress_bar(shown: bool | None) -> Iterator[Callable[[Progress], None]]:
    """A callback for `find_law`. With None, the bar shows only on a terminal."""
    layout = "{percentage:3.0f}%|{bar:30}| {elapsed}{postfix}"
    with tqdm.tqdm(
        total=1,
        bar_format=layout,
        leave=False,
        delay=0.3,
        disable=shown if shown is None else not shown,
    ) as bar:

        def update(progress: Progress) -> None:
            bar.set_postfix_str(
                f"{progress.candidates:,} formulas (Ctrl-C keeps the best so far)", refresh=False
            )
            bar.update(progress.share_done - bar.n)

        yield update


def describe(result: Result) -> str:
    """The front with the choice marked, then the choice and its constants."""
    lines, chosen = [], result.formula()
    if len(result.front) > 1:
        lines.append(f"  size  {'R2':>12}  {'RSS':>10}  formula")
        for formula in result.front:
            mark = ">" if formula is chosen else " "
            lines.append(
                f"{mark} {formula.size:4}  {formula.r2:12.9f}  {formula.rss:10.4g}  {formula}"
            )
        lines.append("")
    lines += [f"{result.target} = {chosen}", f"R2 = {chosen.r2:.9f}, RSS = {chosen.rss:.6g}"]
    if chosen.constants:
        lines.append("fitted constants, with standard errors:")
    for name, value, error in chosen.constants:
        spread = f"+/- {error:.2g}" if error < float("inf") else "(not determined by the data)"
        lines.append(f"  {name} = {rounded(value, error)} {spread}")
    return "\n".join(lines)
