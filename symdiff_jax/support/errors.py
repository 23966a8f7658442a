"""The one exception that users are meant to see, and help with its messages."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad input, described in one line. Commands print it without a traceback."""


def listed(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
