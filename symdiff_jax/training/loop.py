"""The training loop, for every model, noise and distribution, on any number of devices."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tqdm
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.storage import load_model
from symdiff_jax.support.compiled import NUM_CORES
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.training import devices
from symdiff_jax.training.feeding import Feeder
from symdiff_jax.training.step import TrainState, learning_rate, train_steps, validation_step
from symdiff_jax.training.workdir import Progress, Workdir, open_workdir

_LOG_STEPS = 20
_SAVE_SECONDS = 600  # An epoch of the paper's model takes hours on a CPU.
_SCALING_PROBLEMS = 2048


def train(
    config: Config,
    workdir: PathLike,
    max_steps: float = math.inf,
    max_minutes: float = math.inf,
    init_from: PathLike | None = None,
    steps_per_dispatch: int | None = None,
    workers: int | None = None,
    anneal: bool = False,
    replay: int = 0,
    after_save: Callable[[], None] = lambda: None,
) -> Progress:
    """Starts or resumes a run. Ctrl-C and SIGTERM save before it stops.

    Args:
        config: The run's definition.
        workdir: Where its checkpoints and logs go.
        max_steps: Stops at this step, counted from the start of the run.
        max_minutes: Stops after this much time in this call.
        init_from: A checkpoint whose weights start a new run.
        steps_per_dispatch: Steps in one call to the devices. By default 1 on a CPU, else 5.
        workers: Processes that make batches. By default none on a CPU, else most of the cores.
        anneal: Whether the learning rate also falls to 0 as `max_minutes` run out.
        replay: Dispatches to keep on the devices, and train on again while no new one is ready.
            Like `anneal`, it depends on the clock, so the run cannot be repeated exactly.
        after_save: Called after each checkpoint.
    """
    if (anneal or replay) and jax.process_count() > 1:
        raise InputError("anneal and replay follow one host's clock, so they need a single host")
    if anneal and not 0 < max_minutes < math.inf:
        raise InputError("anneal needs max_minutes")
    deadline = time.monotonic() + 60 * max_minutes
    on_cpu = jax.default_backend() == "cpu"
    max_steps = min(max_steps, config.decay_steps or math.inf)
    dataset = Dataset.from_config(config)
    share = devices.own_share(config.batch_size)
    epoch_steps = config.epoch_steps or math.ceil(dataset.num_training / config.batch_size)
    model = _first_model(config, dataset, init_from)
    stack = steps_per_dispatch or (1 if on_cpu else 5)
    feeder = Feeder(dataclasses.replace(model, variables={}), dataset, share, stack)
    workers = (0 if on_cpu else max(NUM_CORES - 2, 0)) if workers is None else workers

    with contextlib.ExitStack() as held:
        run = held.enter_context(open_workdir(Path(workdir), config))
        stop, progress = held.enter_context(_stop_request()), run.progress
        if progress.has_stalled(config.stop_patience):
            return progress
        state = devices.replicate(run.restore(TrainState.create(model)))
        validation = _validation_batches(model, dataset)
        dispatches = _dispatches(progress.step, max_steps, stack, epoch_steps)
        meter = held.enter_context(_Meter(run, config, max_steps))
        saved_at = time.monotonic()
        requests: Any = (False, False)
        stream = held.enter_context(feeder.ahead(dispatches, workers, devices.shard_steps, replay))
        for steps, batches in stream:
            left = max(deadline - time.monotonic(), 0) / (60 * max_minutes) if anneal else 1.0
            rates = [
                learning_rate(config, steps.start + k, progress.halvings, left)
                for k in range(stack)
            ]
            state, loss = train_steps(state, batches, np.array(rates), steps.start, steps.stop)
            # The host reads only the dispatch before this one, so the devices never run dry.
            stopping, overdue = jax.device_get(requests)
            now, progress.step = time.monotonic(), steps.stop
            requests = devices.on_any_host(
                stop.is_set() or now > deadline, not overdue and now > saved_at + _SAVE_SECONDS
            )
            epoch_ended = progress.step % epoch_steps == 0
            saving = stopping or overdue or epoch_ended or progress.step >= max_steps
            meter.add(loss, len(steps), rates[len(steps) - 1], flush=saving)
            if saving:
                validation_loss = _finite(_validate(state.model, validation), progress)
                if epoch_ended:
                    progress.end_epoch(validation_loss, config.plateau_patience)
                run.log(validation_loss=validation_loss)
                run.save(jax.device_get(state), validation_loss)
                after_save()
                saved_at = time.monotonic()
            if stopping or progress.has_stalled(config.stop_patience):
                break
    return progress


class _Meter(contextlib.AbstractContextManager["_Meter"]):
    """Logs the loss and the speed, and shows the progress bar."""

    def __init__(self, run: Workdir, config: Config, max_steps: float) -> None:
        self.run = run
        self.batch_size = config.batch_size
        self.logged_at = time.monotonic()
        total = None if max_steps == math.inf else max_steps
        hidden = not devices.is_leader() or None
        self.bar = tqdm.tqdm(total=total, initial=run.progress.step, unit="step", disable=hidden)
        self.pending: list[tuple[Array, int]] = []

    def add(self, summed_loss: Array, steps: int, rate: float, flush: bool) -> None:
        """The newest dispatch is still running, so only `flush` waits for its loss."""
        self.pending.append((summed_loss, steps))
        self.bar.update(steps)
        done = self.pending if flush else self.pending[:-1]
        if (count := sum(steps for _, steps in done)) >= (1 if flush else _LOG_STEPS):
            loss = _finite(sum(float(loss) for loss, _ in done) / count, self.run.progress)
            seconds = time.monotonic() - self.logged_at
            self.logged_at = time.monotonic()
            self.run.progress.seconds += seconds
            speed = count * self.batch_size / seconds
            self.run.log(loss=loss, learning_rate=rate, problems_per_second=speed)
            self.bar.set_postfix(loss=loss)
            self.pending = self.pending[len(done) :]

    def __exit__(self, *_: object) -> None:
        self.bar.close()


def _first_model(config: Config, dataset: Dataset, init_from: PathLike | None) -> Model:
    donor = load_model(init_from) if init_from else None
    model = Model.create(config, dataset.vocabulary, dataset.training(0, _SCALING_PROBLEMS))
    if not donor:
        return model
    if jax.tree.map(np.shape, donor.variables) != jax.tree.map(np.shape, model.variables):
        raise InputError(f"the weights in {init_from} do not fit this configuration")
    return dataclasses.replace(model, variables=donor.variables)


def _dispatches(step: int, max_steps: float, stack: int, epoch_steps: int) -> Iterator[range]:
    """Runs of steps, none of which passes the end of an epoch."""
    while step < max_steps:
        end = math.ceil(min(step + stack, max_steps, (step // epoch_steps + 1) * epoch_steps))
        yield range(step, end)
        step = end


def _validation_batches(model: Model, dataset: Dataset) -> list[Any]:
    """Every device scores all of them, so all hosts reach the same verdicts."""
    problems = dataset.validation(model.config.validation_problems)
    edges = range(model.config.batch_size, len(problems), model.config.batch_size)
    return [model.batch(problems.take(rows)) for rows in np.split(np.arange(len(problems)), edges)]


def _validate(model: Model, batches: list[Any]) -> float:
    losses = [validation_step(model, batch, index) for index, batch in enumerate(batches)]
    return sum(map(float, losses)) / sum(len(batch["tokens"]) for batch in batches)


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
    stop = threading.Event()
    listening = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if listening else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
