"""The rows that meet a condition such as `T > 300 and state == treated`. It is never executed."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

lazy import pandas as pd

from symdiff_jax.support.errors import InputError

_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_WORD = re.compile(
    r"""`([^`]*)`|"([^"]*)"|'([^']*)'|([<>!=]=|[<>=(),\[\]])|([^\s<>!=(),\[\]`"']+)|(\S)"""
)
_MOST_WORDS = 300


def rows_where(
    condition: str,
    column: Callable[[str], pd.Series | None],
    value: Callable[[pd.Series, str], Any],
) -> pd.Series:
    """A mask, which is false wherever a cell that it compares is missing.

    Args:
        condition: Comparisons and `in` lists, joined by `and`, `or` and `not`.
        column: Gives a name's cells, or None if it is no column.
        value: Reads text as what is to be compared with these cells.
    """
    words: list[pd.Series | str] = []  # Python sees only their indices.

    def stand_in(match: re.Match[str]) -> str:
        name, double, single, symbol, bare, stray = match.groups()
        if symbol or stray or bare in ("and", "or", "not", "in"):
            return " == " if symbol == "=" else f" {match[0]} "
        found = column(name or bare) if name or bare else None
        words.append(name or bare or double or single or "" if found is None else found)
        return f" {len(words) - 1} "

    def compare(test: ast.cmpop, left: ast.expr, right: ast.expr) -> pd.Series:
        match test, left, right:
            case ast.In() | ast.NotIn(), _, ast.Tuple([_, *_] as items) | ast.List(
                [_, *_] as items
            ):
                found = functools.reduce(
                    operator.or_, (compare(ast.Eq(), left, item) for item in items)
                )
                return found if isinstance(test, ast.In) else ~found
            case _, ast.Constant(int(i)), ast.Constant(int(j)) if type(test) in _COMPARISONS:
                pair = words[i], words[j]
                if not (columns := [word for word in pair if isinstance(word, pd.Series)]):
                    raise InputError(
                        f"--where compares {pair[0]!r} with {pair[1]!r}, and neither is a column"
                    )
                sides = (
                    value(columns[0], word) if isinstance(word, str) else word for word in pair
                )
                known = columns[0].notna() & columns[-1].notna()
                return _COMPARISONS[type(test)](*sides).astype("boolean").where(known)
        raise SyntaxError

    def visit(node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(joint, parts):
                return functools.reduce(
                    operator.and_ if isinstance(joint, ast.And) else operator.or_, map(visit, parts)
                )
            case ast.UnaryOp(ast.Not(), part):
                return ~visit(part)
            case ast.Compare(first, tests, others):
                return functools.reduce(
                    operator.and_, map(compare, tests, [first, *others[:-1]], others, strict=True)
                )
        raise SyntaxError

    if len(_WORD.findall(condition)) > _MOST_WORDS:
        raise InputError(f"--where may have at most {_MOST_WORDS} words")
    try:
        return visit(ast.parse(_WORD.sub(stand_in, condition).strip(), mode="eval").body).fillna(
            False
        )
    except (SyntaxError, TypeError) as error:
        raise InputError(
            "cannot read --where: write it as in \"T > 300 and `cell line` == 'HeLa'\""
        ) from error
