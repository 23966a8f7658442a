"""Drops lognormal noise where no formula explains much, as its fits predict too low a mean."""

from symdiff_jax.search.archive import Archive
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.statistics.noise import LOGNORMAL


def trend(state: State) -> Rounds:
    def is_weak() -> bool:
        is_due = state.fitted >= state.settings.trend_after
        return (
            is_due and state.leader.unexplained > state.settings.weak and state.leader.leaves_noise
        )

    while not is_weak():
        yield []
    state.settle()
    noises = tuple(noise for noise in state.noises if noise.family != LOGNORMAL)
    if survivors := [entry for entry in state.archive.entries if entry.likelihood.noise in noises]:
        leaders, outliers = state.archive.leaders(), state.leader.likelihood.outliers
        state.noises, state.archive = noises, Archive(state.settings)
        state.record(survivors)
        likelihoods = [state.problem.likelihood(noise, outliers) for noise in noises]
        yield [entry.under(likelihood, True) for entry in leaders for likelihood in likelihoods]
