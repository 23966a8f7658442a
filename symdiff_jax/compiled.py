"""Numba kernels with a cache that notices edits, and threads to run them on."""

import functools
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event
from numba.core.types import unliteral

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

CACHE_DIR = platformdirs.user_cache_path("symdiff_jax")
NUM_CORES: int = numba.config.NUMBA_NUM_THREADS
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compiles a function that Python calls, and caches the machine code for this user."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder(function.__module__))
    try:
        return numba.njit(function, cache=True, fastmath={"contract"}, **_OPTIONS)
    finally:
        numba.config.CACHE_DIR = previous


def cache_folder(module_name: str) -> Path:
    """Numba checks only a kernel's own file, so the folder's name covers what that imports."""
    return CACHE_DIR / "numba" / _source_digest(module_name)


def helper(function: F, **options: Any) -> F:
    """Compiles a function that only kernels call."""
    defaults = {"fastmath": {"contract"}, "no_cpython_wrapper": True}
    compiled = numba.njit(function, **(_OPTIONS | defaults | options))
    # Numba would compile it anew for each literal integer that a caller passes.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return compiled


def hot(function: F, **options: Any) -> F:
    """A helper that allocates nothing, and so skips reference counting on its arrays."""
    return helper(function, _nrt=False, **options)


def inline(function: F) -> F:
    """A scalar helper that melts into its caller's loop, so that the loop can vectorise."""
    return hot(function, forceinline=True)


def reduction(function: F) -> F:
    """A hot helper whose sums may be reordered, which lets them vectorise."""
    return hot(function, fastmath={"contract", "reassoc", "nsz"})


def thread_map(function: Callable[[T], R], items: Iterable[T], threads: int = NUM_CORES) -> list[R]:
    """Maps in order over threads. Kernels release the GIL, so these use every core."""
    if threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def clock() -> float:
    """Seconds for time limits. It stands still while Numba compiles, so a first run loses none."""
    return time.monotonic() - (_COMPILING.duration if _COMPILING.done else 0.0)


class _Compiling(event.TimingListener):
    """Adds up the time spent compiling, and says once why the first run on a machine is slow."""

    told = False

    def on_start(self, started: event.Event) -> None:
        super().on_start(started)
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("symdiff_jax")
        if is_ours and not self.told:
            self.told = True
            print("compiling for this machine, which is needed only once", file=sys.stderr)


_COMPILING = _Compiling()
event.register("numba:compile", _COMPILING)


@functools.cache
def _source_digest(module_name: str) -> str:
    """Hashes a module's source with that of every module of this package that it draws on."""
    module = sys.modules[module_name]
    owners = {getattr(inspect.getmodule(value), "__name__", "") for value in vars(module).values()}
    imported = sorted(name for name in owners - {module_name} if name.startswith("symdiff_jax."))
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for name in imported:
        digest.update(_source_digest(name).encode())
    return digest.hexdigest()[:16]
