"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Bad input, described in one line. Commands print it without a traceback."""
