"""A search's formula as plain data, which can cross to another process or wait in a file."""

from typing import Any, NamedTuple

from symdiff_jax.formulas.postfix import Skeleton


class Snapshot(NamedTuple):
    """Its numbers are in the natural units of the table that was searched.

    Attributes:
        holes: For each, its skeleton, its numbers and which of those are free.
        own: The template's own parameters.
        noise: The place of its noise model among the problem's.
    """

    holes: tuple[tuple[Skeleton, tuple[float, ...], tuple[bool, ...]], ...]
    own: tuple[float, ...]
    noise: int

    @classmethod
    def read(cls, holes: Any, own: Any, noise: Any) -> Snapshot:
        """From JSON."""
        parts = (
            (tuple(map(str, tokens)), tuple(map(float, numbers)), tuple(map(bool, free)))
            for tokens, numbers, free in holes
        )
        return cls(tuple(parts), tuple(map(float, own)), int(noise))
