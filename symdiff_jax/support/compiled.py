"""Numba kernels with a cache that notices edits, and threads to run them on."""

import contextlib
import functools
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
import platformdirs
from numba.core import caching, codegen, compiler, event, runtime
from numba.core.types import int64, unliteral
from numba.extending import intrinsic

CACHE_DIR = platformdirs.user_cache_path("symdiff_jax")
NUM_CORES: int = numba.config.NUMBA_NUM_THREADS
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function that Python calls, and caches the machine code for this user."""
    compiled = numba.njit(function, fastmath={"contract"}, **_OPTIONS)
    compiled._cache = _Cache(function)
    return compiled


def is_ready(function: Any) -> bool:
    """Whether a kernel has been compiled, by this process or by an earlier one."""
    return bool(function.signatures) or any(Path(function._cache.cache_path).glob("*.nbi"))


class _Locator(caching.UserProvidedCacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        # Numba checks only a kernel's own file, so the folder's name covers what that imports.
        self._cache_path = str(CACHE_DIR / "numba" / _source_digest(function.__module__))

    @classmethod
    def from_function(cls, function: Any, file: str) -> _Locator:
        return cls(function, file)


class _Cache(caching.FunctionCache):
    """One that is damaged, missing or read-only only costs a compilation."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_Locator,)

        def reduce(self, result: Any) -> Any:
            """Without the Python side of its callees, which would load much of Numba and SciPy."""
            return *super().reduce(result)[:-1], ()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own would first import all of its compiler, which takes half a second.
            runtime.rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # Unpickling may raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)


class _Linked(compiler.Compiler):
    """Stops at LLVM's intermediate form, which is then optimised once, within each kernel.

    Numba would optimise every helper and make machine code for it, with all that it calls.
    """

    class Library(codegen.JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            self._ensure_finalized()
            return 0

        @property
        def codegen(self) -> Any:
            """With no machine code, there is no environment to point at."""
            return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def __init__(self, typing: Any, target: Any, _: Any, *arguments: Any) -> None:
        super().__init__(typing, target, self.Library(target.codegen(), "helper"), *arguments)


def helper[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compiles a function that only kernels call."""
    defaults = {"fastmath": {"contract"}, "no_cpython_wrapper": True, "pipeline_class": _Linked}
    compiled = numba.njit(function, **(_OPTIONS | defaults | options))
    # Numba would compile it anew for each literal integer that a caller passes.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return compiled


def hot[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """A helper that allocates nothing, and so skips reference counting on its arrays."""
    return helper(function, _nrt=False, **options)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A scalar helper that melts into its caller's loop, so that the loop can vectorise."""
    return hot(function, forceinline=True)


def reduction[F: Callable[..., Any]](function: F) -> F:
    """A hot helper whose sums may be reordered, which lets them vectorise."""
    return hot(function, fastmath={"contract", "reassoc", "nsz"})


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Adds 1 to an array's first integer, atomically, and returns what it held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(counter)(context, builder, arguments[0])
        return builder.atomic_rmw("add", array.data, context.get_constant(int64, 1), "monotonic")

    return int64(counter), generate


def thread_map[T, R](
    function: Callable[[T], R], items: Iterable[T], threads: int = NUM_CORES
) -> list[R]:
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
            with contextlib.suppress(OSError):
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
