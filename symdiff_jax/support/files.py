"""Output files that appear whole or not at all, and replace only files of their own kind."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

lazy from matplotlib import backend_bases

from symdiff_jax.support.errors import InputError

PathLike = str | os.PathLike[str]


class Kind(NamedTuple):
    """A kind of file, and a pattern that its first bytes match."""

    name: str
    start: bytes


SAVED_MODEL = Kind("a saved model", rb'\s*{\s*"format_version"')
WEIGHTS = Kind("an exported model", rb"PK.{28}header\.npy")
JSON_LINES = Kind("JSON Lines", rb'{"(?!format_version)')
REPORT = Kind("a report", rb"<!doctype html>\n<meta name=\"generator\" content=\"symdiff_jax")
IMAGE = Kind(
    "an image",
    rb"\x89PNG|\xff\xd8|GIF8|RIFF|II\*|MM\0\*|....ftyp|"
    rb"%PDF-1.4\n%\xac\xdc|%!PS|%% Creator: Matplotlib|.*<svg|\x1f\x8b.*\.svg",
)


def check_output(path: PathLike, kind: Kind | None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuses, before any work is done, an output that cannot be written or would destroy data."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"cannot write {path}: it is also an input")
    if path.exists() and not path.is_file():  # A pipe or a device.
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    if kind and path.exists():
        with path.open("rb") as file:
            start = file.read(1024)
        if start and not re.match(kind.start, start, re.DOTALL):
            raise InputError(f"cannot write {path}: it holds something other than {kind.name}")
    try:
        _draft_of(path).touch()
        _draft_of(path).unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path, which replaces `path`, with its permissions, only if the block succeeds."""
    path = Path(path)
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    draft = _draft_of(path)
    try:
        if path.exists():
            draft.touch(0o600)
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def text_output(path: PathLike) -> Iterator[TextIO]:
    """A file to write, or standard output for an empty path."""
    if not path:
        yield sys.stdout
        return
    with replacing(path) as draft, draft.open("w") as file:
        yield file


def check_text_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """For JSON Lines, which must not pass for a table or an image."""
    if re.fullmatch(
        r"\.(xlsx?|ods|parquet|gz|zip|npz|png|pdf|svg)", Path(path).suffix, re.IGNORECASE
    ):
        raise InputError(f"cannot write {path}: this output is JSON Lines, so end it in .jsonl")
    check_output(path, JSON_LINES, inputs)


def check_image_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    check_output(path, IMAGE, inputs)
    if (
        Path(path).suffix[1:].lower()
        not in backend_bases.FigureCanvasBase.get_supported_filetypes()
    ):
        raise InputError(f"cannot tell the image format of {path}: end it in .png, .svg or .pdf")


def _draft_of(path: Path) -> Path:
    path = path.resolve()
    return path.with_name(f".{os.getpid()}.{path.name}")
