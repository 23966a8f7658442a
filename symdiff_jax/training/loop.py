"""The training loop, for every model, noise and distribution."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tqdm

from symdiff_jax.config import Config
from symdiff_jax.data.datasets import Dataset
from symdiff_jax.errors import InputError
from symdiff_jax.files import PathLike
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.storage import load_model
from symdiff_jax.training.step import TrainState, learning_rate, train_step, validation_step
from symdiff_jax.training.workdir import Progress, open_workdir

_LOG_STEPS = 20
_SAVE_SECONDS = 600  # An epoch of the paper's model takes hours on a CPU.
_SCALING_PROBLEMS = 2048


def train(
    config: Config,
    workdir: PathLike,
    max_steps: float = math.inf,
    max_minutes: float = math.inf,
    init_from: PathLike | None = None,
) -> Progress:
    """Starts or resumes a run. Ctrl-C and SIGTERM save before it stops.

    Args:
        config: The run's definition.
        workdir: Where its checkpoints and logs go.
        max_steps: Stops at this step, counted from the start of the run.
        max_minutes: Stops after this much time in this call.
        init_from: A checkpoint whose weights start a new run.
    """
    deadline = time.monotonic() + 60 * max_minutes
    max_steps = min(max_steps, config.decay_steps or math.inf)
    dataset = Dataset.from_config(config)
    epoch_steps = config.epoch_steps or math.ceil(dataset.num_training / config.batch_size)
    model = _first_model(config, dataset, init_from)

    with open_workdir(Path(workdir), config) as run, _stop_request() as stop:
        state, progress = run.restore(TrainState.create(model)), run.progress
        validation = _validation_batches(model, dataset)
        total = None if max_steps == math.inf else max_steps
        bar = tqdm.tqdm(total=total, initial=progress.step, unit="step", disable=None)

        def finished() -> bool:
            return progress.step >= max_steps or 0 < config.stop_patience <= progress.idle_epochs

        losses, stopping = [], finished()
        logged_at = saved_at = time.monotonic()
        batches = _prefetch(model, dataset, progress.step)
        while not stopping:
            rate = learning_rate(config, progress.step, progress.halvings)
            state, loss = train_step(state, next(batches), progress.step, rate)
            losses.append(loss)
            progress.step += 1
            bar.update()
            now, epoch_ended = time.monotonic(), progress.step % epoch_steps == 0
            stopping = finished() or stop.is_set() or now > deadline
            saving = stopping or epoch_ended or now > saved_at + _SAVE_SECONDS
            if saving or progress.step % _LOG_STEPS == 0:
                mean_loss = _finite(float(np.mean(losses)), progress)
                seconds, logged_at = time.monotonic() - logged_at, time.monotonic()
                progress.seconds += seconds
                speed = len(losses) * config.batch_size / seconds
                run.log(loss=mean_loss, learning_rate=rate, problems_per_second=speed)
                bar.set_postfix(loss=mean_loss)
                losses.clear()
            if saving:
                validation_loss = _finite(_validate(state.model, validation), progress)
                if epoch_ended:
                    progress.end_epoch(validation_loss, config.plateau_patience)
                run.log(validation_loss=validation_loss)
                run.save(state, validation_loss)
                stopping, saved_at = stopping or finished(), time.monotonic()
        bar.close()
    return progress


def _first_model(config: Config, dataset: Dataset, init_from: PathLike | None) -> Model:
    donor = load_model(init_from) if init_from else None
    model = Model.create(config, dataset.vocabulary, dataset.training(0, _SCALING_PROBLEMS))
    if not donor:
        return model
    if jax.tree.map(np.shape, donor.variables) != jax.tree.map(np.shape, model.variables):
        raise InputError(f"the weights in {init_from} do not fit this configuration")
    return dataclasses.replace(model, variables=donor.variables)


def _prefetch(model: Model, dataset: Dataset, step: int) -> Iterator[Any]:
    """The batches from `step` on, each made while the one before it trains."""
    size = model.config.batch_size

    def make(step: int) -> Any:
        return model.batch(dataset.training(step * size, size))

    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(make, step)
        while True:
            step += 1
            batch, upcoming = upcoming.result(), thread.submit(make, step)
            yield batch


def _validation_batches(model: Model, dataset: Dataset) -> list[Any]:
    problems = dataset.validation(model.config.validation_problems)
    edges = range(model.config.batch_size, len(problems), model.config.batch_size)
    return [model.batch(problems.take(rows)) for rows in np.split(np.arange(len(problems)), edges)]


def _validate(model: Model, batches: list[Any]) -> float:
    total = sum(validation_step(model, batch, index) for index, batch in enumerate(batches))
    return float(total) / sum(len(batch["tokens"]) for batch in batches)


def _finite(loss: float, progress: Progress) -> float:
    if not math.isfinite(loss):
        raise InputError(
            f"the loss is {loss} at step {progress.step}, so nothing more was saved: "
            "try a lower learning rate"
        )
    return loss


@contextlib.contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """An event that Ctrl-C and SIGTERM set. Only the main thread can hear them."""
    stop, listening = threading.Event(), threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if listening else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
