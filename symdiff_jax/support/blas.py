"""Holds BLAS to one thread. A search's matrices are small, and idle threads spin on its cores."""

import contextlib
import os
import threading
from collections.abc import Iterator

import threadpoolctl


class _Limit:
    """The setting belongs to the process, so the last of any overlapping searches restores it."""

    def __init__(self) -> None:
        self.lock, self.holders, self.undo = threading.Lock(), 0, contextlib.ExitStack()

    def after_fork(self) -> None:
        self.undo.close()
        self.lock, self.holders = threading.Lock(), 0


_LIMIT, _BLAS = _Limit(), threadpoolctl.ThreadpoolController().select(user_api="blas")
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.after_fork)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _LIMIT.lock:
        if not _LIMIT.holders:
            _LIMIT.undo.enter_context(_BLAS.limit(limits=1))
        _LIMIT.holders += 1
    try:
        yield
    finally:
        with _LIMIT.lock:
            _LIMIT.holders -= 1
            if not _LIMIT.holders:
                _LIMIT.undo.close()
