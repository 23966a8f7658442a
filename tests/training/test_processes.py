"""Training as a process: on several devices and hosts, and killed at any moment."""

import random
import signal
import socket
import time

import jax
import numpy as np
import pytest

from symdiff_jax.generative import storage
from symdiff_jax.training.loop import train
from symdiff_jax.training.workdir import read_metrics

pytestmark = pytest.mark.slow


def finish(process):
    _, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors


def losses(workdir):
    return [row.get("loss", row.get("validation_loss")) for row in read_metrics(workdir)]


def saved_step(workdir):
    return max((int(step.name) for step in storage.saved_steps(workdir / "latest")), default=0)


def wait_for(condition, *processes):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        for process in processes:
            assert process.poll() is None, process.communicate()[1]
        time.sleep(0.005)


def hosts(spawn, *flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num_hosts=2"
    return [spawn("train", *flags, *where, f"--host={host}") for host in range(2)]


@pytest.fixture(scope="module")
def reference(tiny, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("reference")
    train(tiny, workdir, max_steps=12)
    return losses(workdir)


def test_two_devices_give_one_devices_losses(tiny, tiny_flags, reference, spawn, tmp_path):
    flags = *tiny_flags, f"--workdir={tmp_path}", "--steps_per_dispatch=3", "--workers=1"
    finish(spawn("train", *flags, "--max_steps=8", JAX_NUM_CPU_DEVICES="2"))
    train(tiny, tmp_path, max_steps=12)
    np.testing.assert_allclose(losses(tmp_path), reference, rtol=1e-3)


def test_two_hosts_give_one_devices_losses_and_stop_together(
    tiny, tiny_flags, reference, spawn, tmp_path
):
    train(tiny, tmp_path, max_steps=4)
    both = hosts(spawn, *tiny_flags, f"--workdir={tmp_path}", f"--export={tmp_path}/model.npz")
    wait_for(lambda: saved_step(tmp_path) >= 12, *both)
    both[1].send_signal(signal.SIGTERM)
    for process in both:
        finish(process)
    np.testing.assert_allclose(losses(tmp_path)[:6], reference, rtol=1e-3)
    assert saved_step(tmp_path) == read_metrics(tmp_path)[-1]["step"]
    assert storage.load_model(tmp_path / "model.npz").config == tiny
    assert train(tiny, tmp_path, max_steps=saved_step(tmp_path) + 1).step == saved_step(tmp_path)


def test_a_run_killed_20_times_ends_with_the_unbroken_runs_weights(
    tiny, tiny_flags, spawn, tmp_path
):
    """Saves take most of this run's time, so most kills land in one."""
    workdir, rng = tmp_path / "killed", random.Random(0)
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    log = workdir / "metrics.jsonl"
    for _ in range(20):
        before = saved_step(workdir)
        process = spawn("train", *tiny_flags, f"--workdir={workdir}", **cache)
        wait_for(lambda n=before: log.exists() and f'"step": {n + 8},' in log.read_text(), process)
        time.sleep(rng.uniform(0, 0.3))
        process.kill()
        process.wait()
    steps, weights = saved_step(workdir) + 4, []
    for folder in (workdir, tmp_path / "unbroken"):
        train(tiny, folder, max_steps=steps)
        last = storage.read_arrays(folder / "latest" / str(steps) / "variables")
        weights.append((last, storage.load_model(folder).variables, losses(folder)))
    jax.tree.map(np.testing.assert_array_equal, *weights)
