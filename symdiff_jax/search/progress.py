"""How far a search has come."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

lazy import tqdm

from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.search.entries import Entry
from symdiff_jax.support.compiled import clock

_QUIET_SECONDS, _REFRESH_SECONDS = 0.3, 0.2


class Progress(NamedTuple):
    """A search after a round."""

    candidates: int
    share_done: float
    best: Entry | None
    measured: Measurements

    def formula(self) -> str:
        """The best so far in the user's units, to three digits."""
        with contextlib.suppress(ArithmeticError):
            if best := self.best:
                parts = self.measured.in_users_units(best.spelled)
                form = self.measured.form(self.measured.template, parts, best.own)
                names = self.measured.columns
                return to_infix(form.skeleton, form.numbers, names, lambda _, value: f"{value:.3g}")
        return ""


@contextlib.contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[Progress], None]]:
    """A callback for `find_law`, which shows the share that is done and the best formula so far."""
    if not shown:
        yield lambda _: None
        return
    layout, due = "{percentage:3.0f}% {elapsed}{postfix}", 0.0
    with tqdm.tqdm(total=1, bar_format=layout, leave=False, delay=_QUIET_SECONDS) as bar:

        def update(progress: Progress) -> None:
            nonlocal due
            if clock() > due:
                due = clock() + _REFRESH_SECONDS
                text = f"{progress.candidates:,} formulas, Ctrl-C keeps {progress.formula()}"
                bar.set_postfix_str(text, refresh=False)
                bar.update(progress.share_done - bar.n)

        yield update
