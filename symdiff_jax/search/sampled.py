"""A search on a sample of a long table, which takes in the rows that its leader misses together."""

from collections.abc import Iterable

import numpy as np

from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.loop import search
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State
from symdiff_jax.statistics.gross_errors import find_misses

_SPACING = 4  # Added rows go among the first ones, which are the first that a fit sees.


class SampledSearch:
    """`sample` holds rows of the table. The first of them are those of the state's problem."""

    def __init__(self, measured: Measurements, sample: np.ndarray, state: State) -> None:
        self.measured, self.sample, self.state = measured, sample, state
        self._checked: Entry | None = None

    def run(self, earlier: Iterable[Candidate] = ()) -> None:
        candidates = [*seeds(self.state, self.measured.guess), *earlier]
        while True:
            missed, due, budget = np.empty(0, int), 0, self.state.budget
            for _ in search(self.state, candidates):
                if budget.spent >= due and len(missed := self._missed()):
                    break
                due = 2 * budget.spent if self._checked is self.state.archive.best else due
            self.state.settle()
            if budget.is_over or not (len(missed) or len(missed := self._missed())):
                return
            rest = self.sample[~np.isin(self.sample, missed)]
            sample = np.insert(rest, _SPACING * np.arange(len(missed)), missed)
            problem = self.measured.problem.take(sample[: self.state.settings.search_rows])
            state, likelihood = (
                self.state.spawn(problem),
                self.state.leader.likelihood,
            )
            likelihood = problem.likelihood(likelihood.noise)
            state.submit([entry.under(likelihood, True) for entry in self.state.archive.leaders()])
            state.settle()
            if not state.archive.best:
                return
            self.sample, self.state, candidates = sample, state, seeds(state)

    def _missed(self) -> np.ndarray:
        """Runs of rows that the sample hardly shows, once the leader seems to explain that."""
        best, whole, settings = (
            self.state.archive.best,
            self.measured.problem.data,
            self.state.settings,
        )
        is_long = len(whole.y) > settings.search_rows and not self.state.problem.grouped
        if not (
            is_long and best and best is not self._checked and (best.is_exact or best.leaves_noise)
        ):
            return np.empty(0, int)
        self._checked = best
        residuals = whole._replace(noise=best.likelihood.noise).residuals(
            best.predictor.values(whole.x)
        )
        runs = np.array(find_misses(whole.x, whole.y, residuals).runs, int)
        seen = np.isin(runs, self.sample[: settings.search_rows])
        return runs[~seen][: settings.added_rows * (seen.sum() < settings.added_rows / 4)]
