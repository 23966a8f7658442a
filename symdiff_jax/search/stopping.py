"""When a better formula has become too unlikely to wait for."""

import math

from symdiff_jax.search.state import State


def is_done(state: State) -> bool:
    """The larger the leader, the likelier that a smaller formula does as well."""
    best, settings, idle = state.leader, state.settings, state.budget.spent - state.improved_at
    if best.is_exact:
        return idle >= settings.exact_patience * (best.size - settings.compact_size)
    # A wrong formula is seldom precise, so precision shortens the wait, if rows are to spare.
    spare = 1 - len(best.predictor.places) / best.likelihood.rows
    doubt = min(1 - spare * math.log(settings.precise / best.unexplained) / best.size, 1)
    patience = settings.noisy_patience * doubt * (best.size + settings.least_size) ** 2
    return idle >= patience and best.leaves_noise
