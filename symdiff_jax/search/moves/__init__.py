"""The moves. Each file holds a generator of rounds with the file's name: see `state.Move`."""

import importlib

from symdiff_jax.search.state import Move
from symdiff_jax.settings import Settings


def moves_of(settings: Settings) -> dict[str, Move]:
    names = *settings.shares, *settings.reactions
    return {name: getattr(importlib.import_module(f"{__name__}.{name}"), name) for name in names}
