"""Predictions, in the format that their file's name asks for."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
lazy import pandas as pd

from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import Kind, PathLike, check_output, replacing, text_output
from symdiff_jax.tables.table import read_table

_PREDICTIONS = Kind("predictions", rb"prediction([,\t]lower[,\t]upper)?\r?\n")
_WRITERS = {
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False, na_rep="nan", engine="openpyxl"),
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".gz": lambda frame, path: frame.to_csv(path, index=False, na_rep="nan", compression="gzip"),
}
_OTHER_FORMATS = r"\.(xls[mb]?|ods|jsonl?|zip|bz2|xz|np[yz]|h5|feather|pkl|html|png|pdf|svg)"


def check_predictions_path(path: PathLike, inputs: Iterable[PathLike]) -> None:
    suffix = Path(path).suffix.lower()
    if re.fullmatch(_OTHER_FORMATS, suffix):
        raise InputError(
            f"cannot write {suffix}: end the output in .csv, .tsv, .gz, .xlsx or .parquet"
        )
    check_output(path, None if suffix in _WRITERS else _PREDICTIONS, inputs)
    if suffix in _WRITERS and Path(path).is_file() and Path(path).stat().st_size:
        with contextlib.suppress(InputError):
            if read_table(path).names in (["prediction"], ["prediction", "lower", "upper"]):
                return
        raise InputError(f"cannot write {path}: it holds something other than predictions")


def write_predictions(columns: dict[str, np.ndarray], path: PathLike) -> None:
    """An empty path is standard output."""
    if (suffix := Path(path).suffix.lower()) in _WRITERS:
        if suffix == ".xlsx" and len(columns["prediction"]) >= 2**20:
            raise InputError("a sheet cannot hold so many rows: end the output in .csv or .parquet")
        with replacing(path) as draft, draft.open("wb") as binary:
            _WRITERS[suffix](pd.DataFrame(columns), binary)
        return
    separator = "\t" if suffix == ".tsv" else ","
    with text_output(path) as file:
        file.write(separator.join(columns) + "\n")
        texts = (map(repr, column.tolist()) for column in columns.values())
        file.writelines(separator.join(row) + "\n" for row in zip(*texts, strict=True))
