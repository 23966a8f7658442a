"""A user's formula over named columns, with constants to fit and holes to fill."""

import ast
import dataclasses
import math
import re
from collections.abc import Mapping, Sequence

from symdiff_jax.errors import InputError
from symdiff_jax.expressions.operators import OPERATORS
from symdiff_jax.expressions.parsing import MAX_CHARACTERS, parse
from symdiff_jax.expressions.postfix import HOLE, MAX_VARIABLES, VARIABLES, Skeleton

# Users' `log` is the natural one. An operator answers to its token and to its spelling.
FUNCTIONS: dict[str, tuple[str | float, ...]] = {
    name: (op.token,)
    for op in OPERATORS
    if op.arity == 1 and op.token != "log"
    for name in (op.token, op.spelling.removesuffix("(a)"))
} | {"log10": ("ln", math.log(10), "/"), "log2": ("ln", math.log(2), "/"), "neg": (-1.0, "*")}
_WORD = re.compile(r"`([^`]*)`|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|([^\W\d]\w*|\?)")


@dataclasses.dataclass(frozen=True)
class Template:
    """Postfix in which `?` is a hole and `x1` the first of some list of columns.

    Attributes:
        skeleton: The tokens.
        entries: For each `C`, its number or its name.
        holes: For each hole, the variables that it may use.
        names: The named constants, in order of first use.
        start: A starting value for each of them, or NaN.
        bounds: The least and the greatest value of each.
    """

    skeleton: Skeleton
    entries: tuple[float | str, ...] = ()
    holes: tuple[tuple[int, ...], ...] = ()
    names: tuple[str, ...] = ()
    start: tuple[float, ...] = ()
    bounds: tuple[tuple[float, float], ...] = ()

    @classmethod
    def open(cls, num_variables: int) -> "Template":
        return cls((HOLE,), holes=(tuple(range(num_variables)),))

    def without_start(self) -> "Template":
        return dataclasses.replace(self, start=(math.nan,) * len(self.names))

    @property
    def is_open(self) -> bool:
        return self.skeleton == (HOLE,)


def columns_named(text: str, columns: Sequence[str]) -> list[str]:
    """The columns that a formula mentions."""
    words = {match[1] or match[4] for match in _WORD.finditer(text[:MAX_CHARACTERS])}
    return [column for column in columns if column in words]


def may_use_any_column(text: str) -> bool:
    """Whether a template has a hole that lists no columns."""
    holes = (match for match in _WORD.finditer(text[:MAX_CHARACTERS]) if match[4] == HOLE)
    return any(not text[hole.end() :].lstrip().startswith("(") for hole in holes)


def parse_template(
    text: str,
    columns: Sequence[str],
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> Template:
    """Reads text such as ``a*exp(-k*t)*? + ?(`mass (kg)`)``."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula may have at most {MAX_CHARACTERS} characters")
    words: dict[str, str] = {}  # Python sees only stand-ins, so a column may be called `lambda`.
    entries: list[float | str] = []
    holes: list[tuple[int, ...]] = []

    def stand_in(match: re.Match[str]) -> str:
        if match[2] or (match[4] in FUNCTIONS and text[match.end() :].lstrip().startswith("(")):
            return match[0]
        if match[1] is not None and match[1] not in columns:
            raise InputError(f"the formula names `{match[1]}`, which is not an input column")
        words[f"_{len(words)}"] = match[4] or match[1]
        return f" _{len(words) - 1} "

    def constant(entry: float | str) -> Skeleton:
        entries.append(entry)
        return ("C",)

    def variable(node: ast.expr) -> int:
        if not (isinstance(node, ast.Name) and words.get(node.id) in columns):
            raise InputError("a hole's brackets must list input columns, as in ?(x, y)")
        return columns.index(words[node.id])

    def other(node: ast.expr) -> Skeleton | None:
        match node:
            case ast.Name(key) if key in words and words[key] in columns:
                return (VARIABLES[variable(node)],)
            case ast.Name(key) if words.get(key) == HOLE:
                holes.append(tuple(range(len(columns))))
                return (HOLE,)
            case ast.Name(key) if key in words:
                return constant(math.pi if words[key] == "pi" else words[key])
            case ast.Call(ast.Name(key), [*arguments], []) if words.get(key) == HOLE and arguments:
                holes.append(tuple(map(variable, arguments)))
                return (HOLE,)
            case ast.Call(ast.Name(key)) if key in words:
                raise InputError(
                    f"{words[key]} is not a function: write * for a product, "
                    f"or use {', '.join(FUNCTIONS)}"
                )
        raise InputError(
            "a formula may hold only numbers, names, ?, + - * / ^ and functions of one argument"
        )

    if len(columns) > MAX_VARIABLES:
        raise InputError(f"a formula may use at most {MAX_VARIABLES} columns")
    source = _WORD.sub(stand_in, text).replace("^", "**").replace("\N{MINUS SIGN}", "-")
    if "#" in source:
        raise InputError("a formula cannot hold #: put such a column's name between backticks")
    skeleton = parse(source, FUNCTIONS, constant, other)
    names = tuple(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))
    first, limits = _settings(names, start or {}, bounds or {})
    return Template(skeleton, tuple(entries), tuple(holes), names, first, limits)


def _settings(
    names: Sequence[str], start: Mapping[str, float], bounds: Mapping[str, tuple[float, float]]
) -> tuple[tuple[float, ...], tuple[tuple[float, float], ...]]:
    for name in (*start, *bounds):
        if name not in names:
            raise InputError(f"{name} is not among the template's constants ({', '.join(names)})")
    first = tuple(float(start.get(name, math.nan)) for name in names)
    limits = tuple(bounds.get(name, (-math.inf, math.inf)) for name in names)
    for name, value, (low, high) in zip(names, first, limits, strict=True):
        if not low <= high:
            raise InputError(f"the bounds of {name} are the wrong way round")
        if value < low or value > high or math.isinf(value):
            raise InputError(f"{name} cannot start at {value}: its bounds are {low} and {high}")
    return first, limits
