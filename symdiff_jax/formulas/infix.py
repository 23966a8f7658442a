"""Writes postfix as infix: text that SymPy reads, or SymbolicGPT's compact spelling."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symdiff_jax.formulas.operators import OPERATOR_BY_TOKEN
from symdiff_jax.formulas.postfix import ARITIES, DIGITS, VARIABLES, Skeleton, fold

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_BINDING = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "**": _POWER}


class _Text(NamedTuple):
    """`log_parts` holds a and b for `b*log(a)`, whose exponential reads better as `a**b`."""

    text: str
    binding: int = _ATOM
    log_parts: tuple[_Text, ...] = ()

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def to_infix(
    skeleton: Skeleton,
    constants: Sequence[float],
    names: Sequence[str] = VARIABLES,
    number: Callable[[int, float], str] = lambda _, value: repr(value),
) -> str:
    """What the formula computes, as SymPy would read it.

    Args:
        skeleton: Valid postfix.
        constants: Its constants.
        names: What to write for each variable.
        number: Writes a constant, given its index and value. By default it does so in full.
    """

    def call(token: str, *operands: _Text) -> _Text:
        spelling = OPERATOR_BY_TOKEN[token].spelling
        return _Text(re.sub(r"\b[ab]\b", lambda at: operands[at[0] == "b"].text, spelling))

    return _write(skeleton, constants, names, number, call, tidy=True)


def to_compact_infix(
    skeleton: Skeleton, constants: Sequence[float], num_variables: int, hide_constants: bool = False
) -> str:
    """SymbolicGPT's spelling, which `parse_infix` reads: functions keep their tokens' names."""

    def number(_: int, value: float) -> str:
        return "C" if hide_constants else repr(value)

    def call(token: str, *operands: _Text) -> _Text:
        return _Text(f"{token}({','.join(operand.text for operand in operands)})")

    return _write(skeleton, constants, VARIABLES[:num_variables], number, call, tidy=False)


def _write(
    skeleton: Skeleton,
    constants: Sequence[float],
    names: Sequence[str],
    number: Callable[[int, float], str],
    call: Callable[..., _Text],
    tidy: bool,
) -> str:
    """With `tidy`, sums have spaces, `a + -b` is `a - b` and a factor of 1 is left out."""
    numbered = iter(enumerate(map(float, constants)))

    def constant(index: int, value: float) -> _Text:
        text = number(index, value)
        return _Text(text, _PRODUCT if text.startswith("-") or re.search("[*/]", text) else _ATOM)

    def binary(token: str, left: _Text, right: _Text) -> _Text:
        binding = _BINDING[token]
        if tidy and token == "*" and left.text in ("1", "-1") and not right.text.startswith("-"):
            return right if left.text == "1" else _Text("-" + right.within(_PRODUCT), _PRODUCT)
        if (
            tidy
            and token == "*"
            and left.text == "-1"
            and re.fullmatch(r"-[\d.]+(e.\d+)?", right.text)
        ):
            return _Text(right.text[1:])
        is_reciprocal = left.binding == _PRODUCT and re.match(r"1/\D", left.text)
        if tidy and token == "*" and is_reciprocal:
            return _Text(right.within(_PRODUCT) + left.text[1:], _PRODUCT)
        if token == "**":
            return _Text(f"{left.within(_ATOM)}**{right.within(_ATOM)}", binding)
        a, b = left.within(binding), right.within(binding + 1)
        if tidy and binding == _SUM and b.startswith("-"):
            token, b = "+-"[token == "+"], b[1:]
        return _Text(f"{a} {token} {b}" if tidy and binding == _SUM else a + token + b, binding)

    def raised(name: str, index: int, exponent: float) -> _Text:
        if exponent == 1:
            return _Text(name)
        whole = f"{exponent:.17g}"
        power = _Text(whole) if whole in DIGITS else constant(index, exponent)
        return _Text(f"sqrt({name})") if power.text == "1/2" else binary("**", _Text(name), power)

    def power_product() -> _Text:
        above, below = [constant(*next(numbered))], list[_Text]()
        for name in names:
            index, exponent = next(numbered)
            if exponent:
                (above if exponent > 0 else below).append(raised(name, index, abs(exponent)))
        products = [
            functools.reduce(functools.partial(binary, "*"), side)
            for side in (above, below)
            if side
        ]
        return functools.reduce(functools.partial(binary, "/"), products)

    def combine(token: str, *operands: _Text) -> _Text:
        match token, operands[-1].log_parts if operands else ():
            case "ln", _ if tidy:
                return call(token, *operands)._replace(log_parts=operands)
            case "*", (base,):
                return binary(token, *operands)._replace(log_parts=(base, operands[0]))
            case "exp", (base, exponent):
                return binary("**", base, exponent)
        if ARITIES[token]:
            return binary(token, *operands) if token in _BINDING else call(token, *operands)
        if token in ("C", "M"):
            return constant(*next(numbered)) if token == "C" else power_product()
        return _Text(names[VARIABLES.index(token)] if token in VARIABLES else token)

    return fold(skeleton, combine).text
