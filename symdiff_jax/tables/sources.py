"""Opens a file as delimited text, or a Parquet file as a frame."""

import csv
import datetime
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from typing import Any, NamedTuple

from bs4.dammit import UnicodeDammit
lazy import pandas as pd
lazy import python_calamine
lazy from pyarrow import parquet

from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.files import PathLike
from symdiff_jax.support.sizes import check_size
from symdiff_jax.tables.options import Reading

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WRAPPED_CELL = re.compile(r'"(?<![^,;\t\n]")[^"\n]*\n[^"]{0,2000}"(?![^,;\t\n])')


class Text(NamedTuple):
    """A row is a line. The separator is empty where it is still to be found."""

    text: str
    separator: str = ""


def open_table(path: PathLike, reading: Reading) -> Text | pd.DataFrame:
    """Any kind may be gzipped. The path `-` is standard input."""
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        check_size(os.fstat(file.fileno()).st_size)
        content = _bounded(file)
    try:
        if content.startswith(b"\x1f\x8b"):
            content = _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)))
        if content.startswith(_WORKBOOKS):
            return _from_workbook(content, reading)
        if reading.sheet:
            raise InputError("it is no workbook, so it has no sheets")
        if content.startswith(b"PAR1"):
            shape = parquet.read_metadata(io.BytesIO(content))
            check_size(shape.num_rows * shape.num_columns, shape.num_rows, shape.num_columns - 3)
            frame = pd.read_parquet(io.BytesIO(content))
            return frame.reset_index(drop=not any(frame.index.names))
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        zlib.error,
        zipfile.BadZipFile,
        python_calamine.CalamineError,
    ) as error:
        raise InputError(
            f"it is damaged, or is not gzip, a workbook or Parquet ({error})"
        ) from error
    text = _decoded(content, reading.encoding).removeprefix("\ufeff")
    if not text or text.isspace() or "\0" in text:
        raise InputError("it is empty or is no table. If it is text, give its --encoding")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Text(_WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text))


def _bounded(file: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while block := file.read(2**24):
        content.write(block)
        check_size(content.tell())
    return content.getvalue()


def _decoded(content: bytes, encoding: str) -> str:
    if not encoding:
        return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    try:
        return content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding={encoding} does not fit it: {error}") from error


def _from_workbook(content: bytes, reading: Reading) -> Text:
    if zipfile.is_zipfile(file := io.BytesIO(content)):
        check_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names
    if reading.sheet:
        by_number = {str(k): name for k, name in enumerate(names, start=1)}
        if not (name := (by_number | {name: name for name in names}).get(reading.sheet)):
            raise InputError(f"no sheet is named {reading.sheet!r}; there are {listed(names)}")
        names = [name]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in names
    }
    tables = [
        name
        for name, rows in sheets.items()
        if sum(bool(re.match(r"[-+−]?[.,]?\d", str(cell))) for row in rows[:200] for cell in row)
        > 3
    ]
    if len(tables) > 1:
        raise InputError(f"several sheets hold numbers ({listed(tables)}): choose one with --sheet")
    text, mark = io.StringIO(), reading.decimal or "."
    rows = ([_written(cell, mark) for cell in row] for row in sheets[(tables or names)[0]])
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return Text(text.getvalue(), "\t")


def _written(cell: Any, mark: str) -> str:
    match cell:
        case float():  # A fourth decimal shows that the mark does not part thousands.
            return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell)).removesuffix(".0").replace(".", mark)
        case datetime.timedelta():
            minutes, seconds = divmod(cell.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return " ".join(str(cell).split())
