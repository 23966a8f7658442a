"""The shipped models, and where to find any checkpoint."""

from pathlib import Path

from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike

_FOLDER = Path(__file__).parent


def find_checkpoint(checkpoint: PathLike) -> Path:
    """The path of a shipped model's name, of an exported file or of a training directory."""
    shipped = {path.stem: path for path in sorted(_FOLDER.glob("*.npz"))}
    path = shipped.get(str(checkpoint), Path(checkpoint))
    if not (str(checkpoint) and path.exists()):
        raise InputError(
            f"no checkpoint at {checkpoint}; the shipped ones are {', '.join(shipped)}"
        )
    return path
