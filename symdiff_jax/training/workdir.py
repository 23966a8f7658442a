"""A training directory: its lock, its Orbax checkpoints and its logs."""

import contextlib
import dataclasses
import json
import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock
import orbax.checkpoint as ocp
import tensorboardX

from symdiff_jax.config import Config
from symdiff_jax.generative import storage
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike, replacing
from symdiff_jax.training.devices import is_leader
from symdiff_jax.training.step import TrainState


@dataclasses.dataclass
class Progress:
    """Where a run stands. The step also fixes its random state and its place in the data.

    Attributes:
        best_epoch_loss: The lowest validation loss at an epoch's end. Patience counts from it.
        best_saved_loss: That of the best checkpoint, which may date from a stop in mid-epoch.
    """

    step: int = 0
    seconds: float = 0.0
    idle_epochs: int = 0
    halvings: int = 0
    best_epoch_loss: float = math.inf
    best_saved_loss: float = math.inf

    def end_epoch(self, loss: float, patience: int) -> None:
        self.idle_epochs = 0 if loss < self.best_epoch_loss else self.idle_epochs + 1
        self.best_epoch_loss = min(loss, self.best_epoch_loss)
        if patience and self.idle_epochs and self.idle_epochs % patience == 0:
            self.halvings += 1

    def has_stalled(self, patience: int) -> bool:
        return 0 < patience <= self.idle_epochs


class Workdir:
    """Holds `latest/STEP`, `best/STEP`, `metrics.jsonl` and `tensorboard/`."""

    def __init__(self, path: Path, config: Config) -> None:
        self.path, self._metrics = path.resolve(), path / "metrics.jsonl"
        self._latest = next(reversed(storage.saved_steps(self.path / "latest")), None)
        self.progress = self._read_progress(self._latest, config) if self._latest else Progress()
        self._forget_after(self.progress.step)
        self.board = tensorboardX.SummaryWriter(
            str(path / "tensorboard"), purge_step=self.progress.step + 1, write_to_disk=is_leader()
        )

    def restore(self, fresh: TrainState) -> TrainState:
        """The latest state, or `fresh` in a new directory."""
        if not self._latest:
            return fresh
        with storage.reading(self._latest):
            variables = storage.read_arrays(self._latest / "variables", fresh.model.variables)
            optimizer_state = storage.read_arrays(self._latest / "optimizer", fresh.optimizer_state)
        return TrainState(dataclasses.replace(fresh.model, variables=variables), optimizer_state)

    def save(self, state: TrainState, validation_loss: float) -> None:
        if validation_loss < self.progress.best_saved_loss:
            self.progress.best_saved_loss = validation_loss
            self._write("best", state)
        self._write("latest", state, optimizer=ocp.args.PyTreeSave(state.optimizer_state))

    def log(self, **metrics: float) -> None:
        step = self.progress.step
        if not is_leader():
            return
        with self._metrics.open("a") as file:
            print(json.dumps({"step": step, "seconds": self.progress.seconds} | metrics), file=file)
        for name, value in metrics.items():
            self.board.add_scalar(name, value, step)

    def _write(self, kind: str, state: TrainState, **items: ocp.args.CheckpointArgs) -> None:
        """The older checkpoint goes only once the new one is whole."""
        folder, name = self.path / kind, str(self.progress.step)
        header = storage.header_of(state.model) | {"progress": dataclasses.asdict(self.progress)}
        variables = ocp.args.PyTreeSave(state.model.variables)
        contents = ocp.args.Composite(
            header=ocp.args.JsonSave(header), variables=variables, **items
        )
        if not (folder / name).exists():  # A run killed between its two saves wrote this already.
            with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as writer:
                writer.save(folder / name, contents)
        for old in storage.saved_steps(folder):
            if old.name != name and is_leader():
                shutil.rmtree(old.rename(old.with_suffix(".old")))

    def _read_progress(self, step_dir: Path, config: Config) -> Progress:
        with storage.reading(step_dir):
            header = storage.read_header(step_dir)
            saved, wanted = map(dataclasses.asdict, (storage.config_of(header), config))
        changes = [f"--{name}={value}" for name, value in saved.items() if wanted[name] != value]
        if changes:
            raise InputError(f"{self.path} holds another run, made with {' '.join(changes)}")
        return Progress(**header["progress"])

    def _forget_after(self, step: int) -> None:
        """Drops what a killed run logged after its last checkpoint, since those steps run again."""
        if self._metrics.exists() and is_leader():
            kept = [
                json.dumps(row) + "\n" for row in read_metrics(self.path) if row["step"] <= step
            ]
            with replacing(self._metrics) as draft:
                draft.write_text("".join(kept))


@contextlib.contextmanager
def open_workdir(path: Path, config: Config) -> Iterator[Workdir]:
    """Claims a directory for one run. With several hosts it must be on storage that they share."""
    ours = any((path / name).exists() for name in ("tensorboard", "latest"))
    if (path / "metrics.jsonl").exists() and not ours:
        raise InputError(f"{path} holds a metrics.jsonl that is not from a training run")
    path.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            if is_leader():
                stack.enter_context(filelock.FileLock(path / "run.lock", blocking=False))
        except filelock.Timeout as error:
            raise InputError(f"another run is using {path}") from error
        workdir = Workdir(path, config)
        stack.callback(workdir.board.close)
        yield workdir


def read_metrics(path: PathLike) -> list[dict[str, float]]:
    """The lines of a `metrics.jsonl`, or of a training directory's, but for one cut short."""
    file = Path(path) / "metrics.jsonl" if Path(path).is_dir() else Path(path)
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]]
