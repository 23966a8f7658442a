"""A user's formula over named columns, with constants to fit and holes to fill."""

import ast
import dataclasses
import functools
import math
import re
from collections.abc import Mapping, Sequence

from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.parsing import EXTREMES, MAX_CHARACTERS, parse
from symdiff_jax.formulas.postfix import HOLE, MAX_VARIABLES, VARIABLES, Skeleton
from symdiff_jax.support.errors import InputError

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
        numbers: For each `C`, an exact number or a named parameter. A parameter's value is the
            user's start for it, or NaN.
        holes: For each hole, the variables that it may use.
        law: Its name, if it is a named law.
        nats: -log p(form), if it competes with other formulas.
    """

    skeleton: Skeleton
    numbers: tuple[float, ...] = ()
    holes: tuple[tuple[int, ...], ...] = ()
    law: str = ""
    nats: float = 0.0

    @classmethod
    def open(cls, num_variables: int) -> Template:
        return cls((HOLE,), holes=(tuple(range(num_variables)),))

    @functools.cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In order of first use."""
        return tuple({p.name: p for p in self.numbers if isinstance(p, Parameter)}.values())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def is_open(self) -> bool:
        return self.skeleton == (HOLE,)


def columns_named(text: str, columns: Sequence[str]) -> list[str]:
    """The columns that a formula mentions."""
    words = {match[1] or match[4] for match in _WORD.finditer(text[:MAX_CHARACTERS])}
    return [column for column in columns if column in words]


def without_marks(text: str, group: str) -> tuple[str, dict[str, bool]]:
    """A template's text, and for each `K[group]` or `K[shared]` whether it differs by group."""
    marks = dict[str, bool]()

    def unmark(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        if not group:
            raise InputError(f"{match[0]} marks a constant for groups, so it needs a group column")
        if (mark := match[2].strip(" `")) not in (group, "group", "shared"):
            raise InputError(f"write {match[1]}[{group}] or {match[1]}[shared], not {match[0]}")
        if marks.setdefault(match[1], mark != "shared") != (mark != "shared"):
            raise InputError(f"{match[1]} is marked as shared and as each group's own")
        return match[1]

    return re.sub(r"`[^`]*`|\b([^\W\d]\w*)\[([^\]]*)\]", unmark, text), marks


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
        is_function = match[4] in FUNCTIONS or match[4] in EXTREMES
        if match[2] or (is_function and text[match.end() :].lstrip().startswith("(")):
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
                    f"or use {', '.join([*FUNCTIONS, *EXTREMES])}"
                )
        raise InputError(
            "a formula may hold only numbers, names, ?, + - * / ^, functions of one argument, "
            "and min and max of several"
        )

    if len(columns) > MAX_VARIABLES:
        raise InputError(f"a formula may use at most {MAX_VARIABLES} columns")
    source = _WORD.sub(stand_in, text).replace("^", "**").replace("\N{MINUS SIGN}", "-")
    if "#" in source:
        raise InputError("a formula cannot hold #: put such a column's name between backticks")
    skeleton = parse(source, FUNCTIONS, constant, other)
    names = tuple(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))
    parameters = _parameters(names, start or {}, bounds or {})
    numbers = (parameters[entry] if isinstance(entry, str) else entry for entry in entries)
    return Template(skeleton, tuple(numbers), tuple(holes))


def _parameters(
    names: Sequence[str], start: Mapping[str, float], bounds: Mapping[str, tuple[float, float]]
) -> dict[str, Parameter]:
    for name in (*start, *bounds):
        if name not in names:
            raise InputError(f"{name} is not among the template's constants ({', '.join(names)})")
    parameters = {}
    for name in names:
        value, (low, high) = start.get(name, math.nan), bounds.get(name, Parameter.bounds)
        if not low <= high:
            raise InputError(f"the bounds of {name} are the wrong way round")
        if value < low or value > high or math.isinf(value):
            raise InputError(f"{name} cannot start at {value}: its bounds are {low} and {high}")
        parameters[name] = Parameter.named(name, value, (low, high))
    return parameters
