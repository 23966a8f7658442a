"""Columns' names, as users give them."""

import re
from collections.abc import Iterable


def find_name(name: str, names: Iterable[str]) -> str | None:
    """This name or, failing that, the only one that has it before its unit."""
    name, names = str(name).strip().strip("`"), list(names)
    matches = [other for other in names if without_unit(other) == name]
    return name if name in names else matches[0] if len(matches) == 1 else None


def without_unit(name: str) -> str:
    return re.sub(r" ?[(\[].*[)\]]$", "", name)
