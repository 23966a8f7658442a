import dataclasses
import importlib
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import numpy as np
import pytest

from symdiff_jax.config import PRESETS

ROOT = Path(__file__).parent.parent
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

TINY = {
    "encoder": "tnet",
    "encoder_width": 8,
    "width": 32,
    "heads": 2,
    "layers": 1,
    "feed_forward": 32,
    "optimizer": "adamw",
    "batch_size": 8,
    "validation_problems": 8,
    "warmup_steps": 2,
    "epoch_steps": 4,
    "dropout": 0.1,
}


def pytest_configure(config):
    """The quick tests' networks would take longer to optimise than to run."""
    jax.config.update("jax_disable_most_optimizations", config.option.markexpr == "not slow")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def public_data():
    """The folder of the public suites, from SYMDIFF_DATA or beside the checkout."""
    folder = Path(os.environ.get("SYMDIFF_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public suites are absent")
    return folder


@pytest.fixture(scope="session")
def tiny():
    """A config that has BatchNorm and dropout, and compiles in seconds."""
    return dataclasses.replace(PRESETS["small"], **TINY)


@pytest.fixture(scope="session")
def tiny_flags():
    return [f"--{name}={value}" for name, value in TINY.items()]


@pytest.fixture
def command(capsys):
    """Runs a command in this process, and returns its status, output and remarks."""

    def run(name, *arguments):
        module = importlib.import_module(f"symdiff_jax.{name}")
        status = module.COMMAND.run(module.main, list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def spawn():
    """Starts a command in a process of its own, which ends with the test."""
    processes = []

    def start(name, *arguments, **environment):
        line = [sys.executable, "-m", f"symdiff_jax.{name}", *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(line, env=os.environ | environment, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
