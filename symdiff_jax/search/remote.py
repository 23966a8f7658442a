"""The network runs in a helper process, on the CPU, and serves every later search of this one.

JAX's settings belong to a whole process, it takes most of any GPU, and it cannot survive a fork. So
a search never imports it, and the caller's process stays as it was.
"""

import atexit
import contextlib
import functools
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_SERVER = "symdiff_jax.generative.serving"
# Its batches are too small to share out, and the fitter has use for the other cores.
_ONE_CORE = {"NPROC": "1", "OPENBLAS_NUM_THREADS": "1"}


class _Helper:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: Any = None

    def call(self, *request: Any) -> Any:
        with self.lock:
            if not self.process or self.process.poll() is not None:
                self._start()
            try:
                pickle.dump(request, self.process.stdin)
                self.process.stdin.flush()
                reply = pickle.load(self.process.stdout)
            except (EOFError, BrokenPipeError) as error:
                self.stop()
                raise ChildProcessError(
                    f"the network's process ended: run `python -m {_SERVER}` to see whether it can "
                    "start, or search without it, with the checkpoint prior"
                ) from error
            except BaseException:  # After Ctrl-C, its next reply would be to this call.
                self.stop()
                raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            with contextlib.suppress(OSError), process:
                pass

    def _start(self) -> None:
        folders = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", _SERVER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_CORE | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": folders},
            start_new_session=True,  # Ctrl-C is for the search to handle.
        )


@functools.cache
def _helper(pid: int) -> _Helper:
    """A forked child gets one of its own."""
    helper = _Helper()
    atexit.register(lambda: helper.stop() if os.getpid() == pid else None)
    return helper


class RemoteModel:
    """A checkpoint that the helper has loaded, and compiled for batches of one size."""

    def __init__(self, path: Path, batch: int) -> None:
        self._key = path.resolve(), max(p.stat().st_mtime for p in (path, *path.glob("*")))
        self.vocabulary, self.reads_drafts = self.call("prepare", batch)

    def call(self, method: str, *arguments: Any) -> Any:
        return _helper(os.getpid()).call(self._key, method, arguments)
