import dataclasses
import functools
import math

import filelock
import jax
import numpy as np
import pytest

from symdiff_jax.config import PRESETS
from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.generative import storage
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.support.errors import InputError
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.training import loop
from symdiff_jax.training.loop import train
from symdiff_jax.training.step import TrainState, train_steps
from symdiff_jax.training.workdir import Progress, read_metrics

KINDS = [{"noise": "uniform", "loss": "hybrid"}, {"noise": "masked"}, {"model": "autoregressive"}]


def latest(workdir):
    step = storage.saved_steps(workdir / "latest")[-1]
    return step.name, storage.read_arrays(step / "variables")


def start(config, stack):
    dataset = Dataset.from_config(config)
    problems = dataset.training(0, config.batch_size)
    model = Model.create(config, dataset.vocabulary, problems)
    batches = jax.tree.map(lambda array: np.stack([array] * stack), model.batch(problems))
    return problems, TrainState.create(model), batches


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.slow
def test_a_model_overfits_a_few_problems(tiny, kind):
    config = dataclasses.replace(tiny, dropout=0.0, batch_size=4, cross_entropy_weight=0.1, **kind)
    problems, state, batches = start(config, 600)
    model = train_steps(state, batches, np.linspace(0.01, 0, 600), 0, 600)[0].model
    sampler, allowed = Sampler(model), allowed_tokens(model.vocabulary)
    samples = sampler.sample(sampler.encode(problems), np.zeros((4, 1)), allowed)
    assert [sample for (sample,) in samples] == problems.skeletons


def test_a_resumed_run_equals_an_unbroken_one(tiny, tmp_path):
    whole = train(tiny, tmp_path / "whole", max_steps=10)
    for steps in (3, 4, 10, 10):
        parts = train(tiny, tmp_path / "parts", max_steps=steps)
    assert (parts.step, parts.best_epoch_loss) == (10, whole.best_epoch_loss)
    jax.tree.map(
        np.testing.assert_array_equal, latest(tmp_path / "whole"), latest(tmp_path / "parts")
    )
    assert read_metrics(tmp_path / "parts")[-1]["step"] == 10
    assert list((tmp_path / "parts" / "tensorboard").iterdir())


def test_exported_weights_start_a_new_run(tiny_flags, command, tmp_path):
    export = tmp_path / "weights.npz"
    flags = *tiny_flags, "--max_steps=1"
    assert command("train", *flags, f"--workdir={tmp_path}/a", f"--export={export}")[0] == 0
    status, _, error = command("train", *flags, f"--workdir={tmp_path}/b", "--init_from=general")
    assert status == 1 and "do not fit" in error and not (tmp_path / "b").exists()
    assert command("train", *flags, f"--workdir={tmp_path}/b", f"--init_from={export}")[0] == 0
    first, second = (read_metrics(tmp_path / name)[0]["loss"] for name in "ab")
    assert second < first


def test_a_run_that_fails_leaves_the_export_of_its_last_checkpoint(
    tiny_flags, command, tmp_path, monkeypatch
):
    losses, export = iter([1.0, math.nan]), tmp_path / "weights.npz"
    monkeypatch.setattr(loop, "_validate", lambda *_: next(losses))
    assert command("train", *tiny_flags, f"--workdir={tmp_path}/a", f"--export={export}")[0] == 1
    exported, saved = (storage.load_model(path).variables for path in (export, tmp_path / "a"))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-3), exported, saved)


@pytest.mark.slow
def test_a_good_run_is_never_overwritten(tiny, tmp_path, monkeypatch):
    train(tiny, tmp_path, max_steps=2)
    before = latest(tmp_path)
    with pytest.raises(InputError, match="another run, made with --seed=0"):
        train(dataclasses.replace(tiny, seed=1), tmp_path)
    with filelock.FileLock(tmp_path / "run.lock"), pytest.raises(InputError, match="is using"):
        train(tiny, tmp_path)
    monkeypatch.setattr(loop, "learning_rate", lambda *_: math.nan)
    with pytest.raises(InputError, match="the loss is nan"):
        train(tiny, tmp_path, max_steps=3)
    jax.tree.map(np.testing.assert_array_equal, before, latest(tmp_path))
    for file in filter(lambda path: path.is_file(), (tmp_path / "latest/2/variables").rglob("*")):
        file.write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        train(tiny, tmp_path, max_steps=3)


def test_the_rate_halves_after_5_idle_epochs_and_training_stops_after_15():
    progress, history = Progress(), []
    for loss in [3, 2, *[2.5] * 15]:
        progress.end_epoch(loss, patience=5)
        history.append((progress.halvings, progress.has_stalled(15)))
    assert history[5:7] == [(0, False), (1, False)] and history[-2:] == [(2, False), (3, True)]


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("model", ["diffusion", "autoregressive"])
def test_training_and_sampling_lower_for_cuda(preset, model):
    changes = {"model": model, "precision": "bfloat16", "batch_size": 4, "layers": 1}
    problems, state, batches = start(dataclasses.replace(PRESETS[preset], **changes), 2)
    leaves, structure = jax.tree.flatten(state)
    export = functools.partial(jax.export.export, platforms=["cuda"])

    def step(*leaves):
        return jax.tree.leaves(train_steps(structure.unflatten(leaves), batches, np.ones(2), 0, 2))

    def sample(*leaves):
        model = structure.unflatten(leaves).model
        allowed = np.stack([allowed_tokens(model.vocabulary)] * 4)
        context = model.encode(model.features(problems))
        return model.sample(context, np.arange(4), np.ones(4), allowed, steps=32)

    assert "bf16" in export(jax.jit(step))(*leaves).mlir_module()
    assert export(jax.jit(sample))(*leaves).platforms == ("cuda",)
