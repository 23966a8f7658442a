"""What a user may say about a table's file, to settle what the file leaves open."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any, Self

from symdiff_jax.support.cli import Command
from symdiff_jax.support.errors import InputError

_HELP = {
    "skip": "Lines to ignore at the top of the file.",
    "names": "The columns' names, with commas between, in place of any header.",
    "sheet": "The sheet of a workbook, by name or from 1.",
    "decimal": "The decimal mark, . or , where the file does not settle it.",
    "encoding": "The text's encoding. By default UTF-8, UTF-16 or Windows-1252.",
    "exclude": "Columns to leave out, with commas between.",
    "where": "The rows to use, such as 'T > 300 and state == treated'.",
}


@dataclasses.dataclass(frozen=True)
class Reading:
    """Each is a flag of every command that reads a table."""

    skip: int = 0
    names: str = ""
    sheet: str = ""
    decimal: str = ""
    encoding: str = ""
    exclude: str = ""
    where: str = ""

    def __post_init__(self) -> None:
        if self.decimal not in ("", ".", ","):
            raise InputError("--decimal must be . or ,")
        if self.skip < 0:
            raise InputError("--skip cannot be negative")

    @classmethod
    def add_flags(cls, command: Command) -> None:
        for name, text in _HELP.items():
            command.flag(name, getattr(cls, name), text, rare=name not in ("exclude", "where"))

    @classmethod
    def from_flags(cls, flags: Any) -> Self:
        return cls(**{name: getattr(flags, name) for name in _HELP})


def split_names(names: str, known: Collection[str] = ()) -> list[str]:
    """At commas, except within backticks or a column's own name."""
    parts = [names] if names in known else re.findall(r"\s*`[^`]*`|[^,]+", names)
    return [part.strip().strip("`") for part in parts]
