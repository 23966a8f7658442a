"""The leader under each noise model, and without the rows that it or a plainer formula shows up.

A flexible leader may have bent to a gross error, which a plain formula cannot do.
"""

from symdiff_jax.search.state import Rounds, State


def renoise(state: State) -> Rounds:
    problem, checked = state.problem, set[float]()
    while True:
        best = state.leader
        trials = [(best, noise, best.likelihood.outliers) for noise in problem.noises]
        trials.append((best, best.likelihood.noise, ()))
        for entry in (best, *state.archive.front()[: state.settings.plain_entries]):
            if entry.nats in checked:
                continue
            checked.add(entry.nats)
            if (gross := entry.gross_errors(problem.data)) != entry.likelihood.outliers:
                noises = problem.noises if entry is best else problem.noises[:1]
                trials += [(each, noise, gross) for noise in noises for each in (entry, best)]
        yield [
            entry.under(problem.likelihood(noise, outliers), holds)
            for entry, noise, outliers in trials
            for holds in {False, best.leaves_noise}
        ]
