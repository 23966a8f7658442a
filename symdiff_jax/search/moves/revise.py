"""A good formula rewritten, in part or whole, by a network that sees its residuals."""

import numpy as np

from symdiff_jax.formulas.terms import to_postfix
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.synthetic.problems import Draft


def revise(state: State) -> Rounds:
    """Each draft is the best of the front that is short enough and has not been one."""
    settings, revised, due = state.settings, set[Entry](), 0.0
    while state.problem.template.is_open:
        is_due = state.fitted >= due and state.proposer.reads_drafts
        front = (e for e in state.archive.front() if e not in revised) if is_due else ()
        if not (drafts := [e for e in front if e.length <= settings.longest_draft]):
            yield []
            continue
        revised.add(parent := drafts[-1])
        due = state.fitted * settings.network_spacing
        (skeleton, numbers), data = to_postfix(parent.parts[0]), parent.likelihood.data
        draft = Draft(skeleton, np.array(numbers), np.inf if data.noise.counts else data.noise.knee)
        in_part = state.rng.random() < settings.infilled_share
        collect = state.proposer.revise(data.x, data.y, draft, in_part)
        yield from state.pause(state.budget.spent + settings.network_wait)
        yield [state.offspring(parent, 0, piece) for piece in collect()]
