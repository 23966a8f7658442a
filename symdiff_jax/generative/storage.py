"""Models on disk: exported files, shipped ones and the checkpoints of a training directory."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util
lazy import orbax.checkpoint as ocp
lazy from etils import epath

from symdiff_jax.config import Config
from symdiff_jax.formulas.postfix import Vocabulary
from symdiff_jax.generative.model import Model, Variables
from symdiff_jax.pretrained import find_checkpoint
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike, replacing

FORMAT_VERSION = 1


def load_model(checkpoint: PathLike) -> Model:
    """Opens a shipped model's name, an exported file, or a training directory at its best."""
    path = find_checkpoint(checkpoint)
    with reading(path):
        return _from_header(*(_read_directory(path) if path.is_dir() else _read_file(path)))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports damage in one line. Orbax raises a bare Exception for it, so none is too broad."""
    try:
        yield
    except InputError, PermissionError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not a model") from error


def export_model(model: Model, path: PathLike) -> None:
    """Writes one NumPy archive: a JSON header, weights in float16 and statistics in float32."""
    arrays: dict[str, Any] = {
        name: np.asarray(array, np.float16 if name.startswith("params/") else np.float32)
        for name, array in traverse_util.flatten_dict(model.variables, sep="/").items()
    }
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=json.dumps(header_of(model)), **arrays)


def header_of(model: Model) -> dict[str, Any]:
    """Everything but the weights."""
    return {
        "format_version": FORMAT_VERSION,
        "config": dataclasses.asdict(model.config),
        "vocabulary": dataclasses.asdict(model.vocabulary),
    }


def config_of(header: dict[str, Any]) -> Config:
    if header["format_version"] > FORMAT_VERSION:
        raise InputError("this model was saved by a newer symdiff_jax: upgrade to open it")
    return Config(**header["config"])


def saved_steps(folder: Path) -> list[Path]:
    """Finished Orbax checkpoints, oldest first. One still being written has a longer name."""
    return sorted((p for p in folder.glob("*") if p.name.isdigit()), key=lambda p: int(p.name))


def read_header(step_dir: Path) -> dict[str, Any]:
    return json.loads((step_dir / "header" / "metadata").read_text())


def read_arrays(folder: Path, like: Any = None) -> Any:
    """An Orbax item as NumPy arrays, whichever devices saved it, in the structure of `like`."""
    folder, reader = epath.Path(folder.resolve()), ocp.PyTreeCheckpointHandler()
    structure = reader.metadata(folder).tree if like is None else like
    as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), structure)
    return reader.restore(folder, args=ocp.args.PyTreeRestore(like, restore_args=as_numpy))


def _read_directory(workdir: Path) -> tuple[dict[str, Any], Variables]:
    steps = saved_steps(workdir / "best") or saved_steps(workdir / "latest")
    if not steps:
        raise InputError(f"{workdir} holds no checkpoint")
    return read_header(steps[-1]), read_arrays(steps[-1] / "variables")


def _read_file(path: Path) -> tuple[dict[str, Any], Variables]:
    with path.open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    return json.loads(str(arrays.pop("header"))), traverse_util.unflatten_dict(arrays, sep="/")


def _from_header(header: dict[str, Any], variables: Variables) -> Model:
    config, words = config_of(header), header["vocabulary"]
    variables = jax.device_put(jax.tree.map(lambda array: array.astype(np.float32), variables))
    return Model(config, Vocabulary(tuple(words["tokens"]), words["length"]), variables)
