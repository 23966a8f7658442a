"""The user's limits on formulas: which operators they may hold, and how large they may be."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable

from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.parsing import EXTREMES
from symdiff_jax.formulas.postfix import DIGITS, Skeleton
from symdiff_jax.formulas.template import FUNCTIONS
from symdiff_jax.formulas.terms import Sum, walk
from symdiff_jax.support.errors import InputError

# Constants have signs, so either of + and - allows both.
_TOKENS = {name: tokens[0] for name, tokens in FUNCTIONS.items() if len(tokens) == 1}
_TOKENS |= {"+": "+", "-": "+", "*": "*", "/": "/", "**": "**", "^": "**", "pow": "**"}
_TOKENS |= EXTREMES
_TOKENS |= {"add": "+", "sub": "+", "mul": "*", "div": "/"}


@dataclasses.dataclass(frozen=True)
class Limits:
    """The paper's protected `log` is always banned: no user asked for it."""

    banned: tuple[str, ...] = ("log",)
    max_size: float = math.inf

    @classmethod
    def of(cls, operators: str | Iterable[str] | None, max_size: int | None) -> Limits:
        if max_size is not None and max_size < 1:
            raise InputError("max_size must be at least 1")
        limits = cls(max_size=max_size or math.inf)
        if operators is None:
            return limits
        names = re.findall(r"[^\s,]+", operators) if isinstance(operators, str) else list(operators)
        if unknown := [name for name in names if name not in _TOKENS]:
            raise InputError(
                f"{unknown[0]!r} is not an operator; choose from {' '.join(map(str, _TOKENS))}"
            )
        allowed = {_TOKENS[name] for name in names}
        if "*" not in allowed:
            raise InputError("the operators must include *, which every coefficient needs")
        banned = tuple(op.token for op in OPERATORS if op.token not in {"-", *allowed})
        return dataclasses.replace(limits, banned=banned)

    @property
    def bind(self) -> bool:
        return self != Limits()

    def check(self, template: Skeleton) -> None:
        """Refuses a template that could only give formulas beyond the limits."""
        if token := self.first_banned(template):
            raise InputError(f"the template uses {token}, which is not among the operators")

    def first_banned(self, template: Skeleton) -> str:
        pairs = itertools.pairwise(template)
        return next(
            (b for a, b in pairs if b in self.banned and (b != "**" or a not in DIGITS)), ""
        )

    def allow_exponent(self, exponent: float) -> bool:
        """Whole powers are products, so they need no `**`."""
        needs = ["/"] * (exponent < 0)
        if exponent % 1:
            is_root = abs(exponent) == 0.5 and "sqrt" not in self.banned
            needs.append("sqrt" if is_root else "**")
        return not any(token in self.banned for token in needs)

    def allow(self, formula: Sum) -> bool:
        """The size is only bounded from below here. `Formula.size` has the last word."""
        sums, size = [formula], 0
        for _, exponents, factors in walk(formula):
            powers = [*filter(None, exponents), *(factor.power for factor in factors)]
            calls_banned = any(factor.function in self.banned for factor in factors)
            if calls_banned or not all(map(self.allow_exponent, powers)):
                return False
            sums += [factor.argument for factor in factors]
            nodes = len(powers) + 2 * sum(power != 1 for power in powers) + (len(powers) > 1)
            size += max(nodes, 1)
        adds = any(len(terms) != 1 for terms in sums)
        return size <= self.max_size and not (adds and "+" in self.banned)
