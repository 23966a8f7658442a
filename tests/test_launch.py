import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from symdiff_jax.benchmarking.throughput import product_flops
from symdiff_jax.networks.layers import dense
from symdiff_jax.training.devices import bind_address

RESULTS = {"check": "throughput.jsonl", "general": "general.npz", "paper": "table-2.md"}
RESULTS["bivariate"] = "bivariate-masked.npz"


def run(*line, folder=None, **environment):
    path = os.pathsep.join(
        map(str, filter(None, (folder, Path(sys.executable).parent, os.environ["PATH"])))
    )
    done = subprocess.run(
        line, env=os.environ | environment | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("stage", RESULTS)
def test_each_gpu_stage_rehearses_on_a_cpu(stage, root, tmp_path):
    run("bash", root / "launch" / "h100.sh", stage, tmp_path, REHEARSE="1")
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert (tmp_path / RESULTS[stage]).stat().st_size and len(sizes) <= 8 and max(sizes) < 16e6


def test_slurm_scripts_pass_on_their_place_in_the_job(root, tmp_path):
    for name, body in {
        "scontrol": r"printf 'n1\nn2\n'",
        "srun": 'echo "$@"',
        "python": 'echo "$@"',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_ID": "7", "folder": tmp_path}
    assert "--coordinator=n1:20007 --seed=1" in run(
        "bash", root / "launch/train.slurm", "--seed=1", **job
    )
    job |= {"SLURM_ARRAY_TASK_ID": "2", "SLURM_ARRAY_TASK_COUNT": "8"}
    assert "--shard=2/8" in run("bash", root / "launch/benchmark.slurm", tmp_path, **job)


@pytest.mark.parametrize(
    ("name", "address", "bound"),
    [
        ("n1", "127.0.1.1", "[::]"),
        ("n1", "10.0.0.1", "n1"),
        ("localhost", "127.0.0.1", "localhost"),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
    ],
)
def test_the_coordinator_listens_where_other_hosts_can_reach_it(name, address, bound, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 7))])
    assert bind_address(f"{name}:7") == f"{bound}:7"


def test_float32_products_ask_for_full_precision_and_their_arithmetic_is_counted():
    layer, x = dense(5, "float32"), np.ones((7, 3), np.float32)
    loss = jax.jit(jax.grad(lambda weights, x: layer.apply(weights, x).sum(), argnums=(0, 1)))
    traced = loss.trace(layer.init(jax.random.key(0), x), x)
    products = [line for line in traced.lower().as_text().splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)
    assert product_flops(traced.jaxpr) == 3 * 2 * 7 * 3 * 5
