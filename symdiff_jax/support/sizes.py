"""The largest tables that are accepted."""

from symdiff_jax.support.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 2**30, 20_000_000, 2000


def check_size(num_bytes: int = 0, rows: int = 0, columns: int = 0) -> None:
    """Each may be a lower bound, so that a table can be refused before it is read."""
    if num_bytes > MAX_BYTES:
        raise InputError(f"a table may have at most {MAX_BYTES >> 20} MB")
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(f"a table may have at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} inputs")
