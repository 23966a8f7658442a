"""A good formula rewritten, in part or whole, by a network that sees its residuals."""

import numpy as np

from symdiff_jax.formulas.terms import to_postfix
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.synthetic.problems import Draft


def revise(state: State) -> Rounds:
    children, due = list[Candidate](), 0.0
    while state.problem.template.is_open:
        if state.fitted < due or not state.proposer.reads_drafts:
            yield children
            children = []
            continue
        due = state.fitted * state.settings.network_spacing
        parent = state.rng.choice([state.leader, *state.parents(2)])
        (skeleton, numbers), data = to_postfix(parent.parts[0]), parent.likelihood.data
        draft = Draft(skeleton, np.array(numbers), np.inf if data.noise.counts else data.noise.knee)
        in_part = state.rng.random() < state.settings.infilled_share
        collect = state.proposer.revise(data.x, data.y, draft, in_part)
        yield children  # Those of the last order, while the network works on this one.
        children = [state.offspring(parent, 0, piece) for piece in collect()]
