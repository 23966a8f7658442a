"""Large approximations crowd out the steps to the law, so a brief sub-search goes without them."""

from symdiff_jax.search.loop import search
from symdiff_jax.search.state import Rounds, State


def restart(state: State) -> Rounds:
    settings, due = state.settings, state.settings.restart_after
    while True:
        best = state.leader
        if state.fitted >= due and best.size > settings.compact_size and not best.leaves_noise:
            state.settle()
            if not state.is_solved:
                _start_afresh(state)
            due = state.fitted + settings.restart_length
        yield []


def _start_afresh(state: State) -> None:
    scout = state.spawn(
        state.problem, state.settings.without("restart").without("reduce").without("laws")
    )
    scout.tried, scout.noises = state.tried, state.noises
    scout.horizon = min(state.horizon, state.budget.spent + state.settings.restart_length)
    scout.record(
        entry for entry in state.archive.entries if entry.size < state.settings.restart_size
    )
    for _ in search(scout):
        if scout.is_solved or state.budget.spent >= scout.horizon:
            break
    scout.settle()
    state.record(entry.through("restart") for entry in scout.archive.leaders())
