"""Ctrl-C, SIGTERM and a closed terminal, for commands that have something to save."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Self

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextlib.contextmanager
def on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    """Within the block, each such signal calls `action` and does nothing else."""
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [
        number for number in _SIGNALS if is_main and signal.getsignal(number) != signal.SIG_IGN
    ]
    previous = [signal.signal(number, lambda *_: action()) for number in heeded]
    try:
        yield
    finally:
        for number, handler in zip(heeded, previous, strict=True):
            signal.signal(number, handler)


class Stop(contextlib.ExitStack):
    """Once there is a result, a signal only ends the search, so that the result is still saved."""

    has_result = is_requested = False

    def __enter__(self) -> Self:
        self.enter_context(on_interrupt(self._request))
        return self

    def check(self, has_result: bool) -> None:
        """For a search to call after each round. The command's later searches stop at once."""
        self.has_result |= has_result
        if self.is_requested and has_result:
            raise KeyboardInterrupt

    def _request(self) -> None:
        if not self.has_result:
            raise KeyboardInterrupt
        self.is_requested = True
