"""A fit as one part of somebody else's program, on a machine where things go wrong."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import threadpoolctl

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.search.selection import Selection
from symdiff_jax.search.state import State
from symdiff_jax.support.blas import one_blas_thread

KERNEL = """
import numpy as np
from symdiff_jax.statistics.noise import Data
print(Data.of(np.ones((1, 2)), np.ones(2)).weigh(np.zeros(2))[0])
"""
FORK = """
import os, sys
import numpy as np
from symdiff_jax import SymbolicDiffusionRegressor

def fit():
    x = np.random.default_rng(0).uniform(1, 3, (50, 2))
    model = SymbolicDiffusionRegressor(max_candidates=100).fit(x, np.sin(x.prod(axis=1)))
    print(model.sympy(), "jax" in sys.modules, flush=True)

fit()
if not os.fork():
    fit()
    sys.exit()
os.wait()
fit()
"""


def run(code, **environment):
    options = {"capture_output": True, "text": True, "timeout": 400}
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_a_cache_that_is_cut_off_or_cannot_be_written_only_costs_a_compilation(tmp_path):
    assert run(KERNEL, XDG_CACHE_HOME=str(tmp_path)).stdout == "2.0\n"
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
        assert run(KERNEL, XDG_CACHE_HOME=str(tmp_path)).stdout == "2.0\n"
    assert "compiling" not in run(KERNEL, XDG_CACHE_HOME=str(tmp_path)).stderr
    assert run(KERNEL, XDG_CACHE_HOME=str(path)).stdout == "2.0\n"  # A file is no folder.


@pytest.mark.slow
def test_a_search_leaves_jax_alone_and_works_in_a_forked_child():
    first, *others = run(FORK).stdout.splitlines()
    assert first.endswith(" False") and others == [first, first]


def test_overlapping_searches_give_blas_its_threads_back():
    with threadpoolctl.threadpool_limits(2):
        before, first, second = (
            threadpoolctl.threadpool_info(),
            one_blas_thread(),
            one_blas_thread(),
        )
        for step in (first.__enter__, second.__enter__):
            step()
        for each in (first, second):
            each.__exit__(None, None, None)
        assert threadpoolctl.threadpool_info() == before


def test_searches_in_several_threads_give_what_one_does(rng):
    x, found = rng.uniform(1, 3, (50, 2)), []

    def fit():
        model = SymbolicDiffusionRegressor(max_candidates=100).fit(x, np.sin(x.prod(axis=1)))
        found.append(model.sympy())

    fit()
    for thread in (threads := [threading.Thread(target=fit) for _ in range(2)]):
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [found[0]] * 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_end_the_search_and_the_result_is_saved(number, command, tmp_path, monkeypatch):
    def signalling(method):
        def wrapped(self, *arguments):
            if isinstance(self, Selection) or self.fitted:
                signal.raise_signal(number)
            return method(self, *arguments)

        return wrapped

    monkeypatch.setattr(State, "submit", signalling(State.submit))
    monkeypatch.setattr(Selection, "choose", signalling(Selection.choose))
    (tmp_path / "t.csv").write_text("".join(f"{k},{k * k % 17}\n" for k in range(40)))
    assert command("fit", tmp_path / "t.csv", f"--save={tmp_path / 'm.json'}")[0] == 0
    assert SymbolicDiffusionRegressor.load(tmp_path / "m.json").result_.candidates < 100


@pytest.mark.slow
@pytest.mark.parametrize("is_closed", [True, False])
def test_a_closed_pipe_or_a_plain_terminal_loses_nothing(is_closed, spawn, tmp_path):
    (tmp_path / "t.csv").write_text("θ,y\n1,2\n2,4\n3,6\n")
    process = spawn(
        "fit", tmp_path / "t.csv", f"--save={tmp_path / 'm.json'}", PYTHONIOENCODING="ascii"
    )
    for stream in (process.stdout, process.stderr) if is_closed else ():
        stream.close()
    assert is_closed or "2*\\u03b8" in process.stdout.read()
    process.wait()
    assert SymbolicDiffusionRegressor.load(tmp_path / "m.json").result_.features == ("θ",)
