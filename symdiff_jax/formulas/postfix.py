"""Postfix skeletons: their tokens, validity and structure.

Besides operators, a skeleton holds four kinds of leaf: `C`, a constant to fit; `M`, a power
product `c * x1**a1 * ... * xd**ad`, whose 1 + d constants are `c` and the exponents; the digits
`0` to `9`; and the variables `x1`, `x2` and so on.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from symdiff_jax.formulas.operators import OPERATOR_BY_TOKEN, OPERATORS

Skeleton = tuple[str, ...]

PAD = "<pad>"
HOLE = "?"  # In a pattern or a template, what is yet to be written.
MAX_VARIABLES = 24
MODEL_VARIABLES = 10  # The most that a network reads.
VARIABLES = tuple(f"x{i + 1}" for i in range(MAX_VARIABLES))
DIGITS = tuple("0123456789")
TOKENS = (*OPERATOR_BY_TOKEN, "C", "M", *DIGITS, *VARIABLES, PAD)
OPCODES = {token: opcode for opcode, token in enumerate(TOKENS)}
ARITIES = dict.fromkeys(TOKENS[:-1], 0) | {op.token: op.arity for op in OPERATORS}


def is_valid(skeleton: Sequence[str], num_variables: int = MAX_VARIABLES) -> bool:
    """Whether every operator finds its operands, every variable exists, and one value is left."""
    depth, absent = 0, VARIABLES[num_variables:]
    for token in skeleton:
        if token not in ARITIES or token in absent or depth < ARITIES[token]:
            return False
        depth += 1 - ARITIES[token]
    return depth == 1


def fold[T](skeleton: Sequence[str], combine: Callable[..., T]) -> T:
    """Reduces a valid skeleton with `combine(token, *operands)`, from left to right."""
    stack: list[T] = []
    for token in skeleton:
        first = len(stack) - ARITIES[token]
        stack[first:] = [combine(token, *stack[first:])]
    return stack[0]


def subtree_start(skeleton: Sequence[str], end: int) -> int:
    """The first position of the subtree whose root is at `end`."""
    missing = ARITIES[skeleton[end]]
    while missing:
        end -= 1
        missing += ARITIES[skeleton[end]] - 1
    return end


def to_opcodes(skeletons: Sequence[Skeleton]) -> np.ndarray:
    """The evaluator's programs: a row of opcodes for each skeleton, padded to the longest."""
    programs = np.full((len(skeletons), max(map(len, skeletons))), OPCODES[PAD], np.int32)
    for program, skeleton in zip(programs, skeletons, strict=True):
        program[: len(skeleton)] = [OPCODES[token] for token in skeleton]
    return programs


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The tokens that a model writes, padding first, and the length of its sequences."""

    tokens: tuple[str, ...]
    length: int

    def __len__(self) -> int:
        return len(self.tokens)

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    def covers(self, skeleton: Skeleton) -> bool:
        return len(skeleton) <= self.length and all(token in self.ids for token in skeleton)

    def encode(self, skeleton: Skeleton) -> list[int]:
        return [self.ids[token] for token in skeleton] + [0] * (self.length - len(skeleton))

    def decode(self, ids: Iterable[int]) -> Skeleton:
        """Drops padding wherever it stands. The result may be invalid."""
        return tuple(self.tokens[index] for index in ids if index)
