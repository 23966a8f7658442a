"""Finds the grid of cells in a file, and its header, whatever surrounds them."""

import collections
import csv
import gzip
import io
import os
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable
from typing import NamedTuple

import charset_normalizer
import pandas as pd
from pyarrow import parquet

from symdiff_jax.errors import InputError
from symdiff_jax.files import PathLike
from symdiff_jax.sizes import check_size
from symdiff_jax.tables.numbers import MISSING, has_grouped_numbers, looks_numeric

_SNIFFED_LINES = 200
_SPACES, _GAPS = r"\s+", r"\s{2,}"
_COMMENT = re.compile(
    r"^[ \t]*#(?!N/A|DIV/0|VALUE!|NUM!|REF!|NAME\?).*$|[ \t]+# [^\n\"]*$", re.MULTILINE
)
_MARKED_MISSING = re.compile(rb'""$|[\s,;|"]*(NA|NaN|nan)')
_WRAPPED_CELL = re.compile(r'"(?<![^,;\t\n]")[^"\n]*\n[^"]{0,2000}"(?![^,;\t\n])')
_RULE = re.compile(r"[-=_+|:\s]{3,}")
_UNIT = re.compile(
    r"[(\[].*[)\]]|(([kmcnµuMG]?(g|m|s|N|J|W|V|A|Pa|Hz|L|mol|eV)|K|°[CF]?|%|-|h|min|AU|days?|yr)"
    r"(\^?-?\d)?[/*· ]?)+"
)


class Cells(NamedTuple):
    """A header, which is empty if there is none, and the rows that are not blank, by line."""

    header: list[str]
    body: pd.DataFrame
    separator: str = ""


def read_cells(path: PathLike) -> Cells:
    """Reads text, xlsx or Parquet, perhaps gzipped. The path `-` is standard input."""
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        check_size(os.fstat(file.fileno()).st_size)
        content = _bounded(file)
    try:
        if content.startswith(b"\x1f\x8b"):
            content = _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)))
        if content.startswith(b"PK\x03\x04"):
            return _from_workbook(content)
        if content.startswith(b"PAR1"):
            shape = parquet.read_metadata(io.BytesIO(content))
            check_size(shape.num_rows * shape.num_columns, shape.num_rows, shape.num_columns - 3)
            frame = pd.read_parquet(io.BytesIO(content))
            frame = frame.reset_index(drop=not any(frame.index.names))
            return Cells([str(name) for name in frame.columns], frame.set_axis(frame.index + 1))
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"it is damaged, or is not gzip, xlsx or Parquet ({error})") from error
    text = str(charset_normalizer.from_bytes(content).best() or "")
    del content
    if not text.strip() or "\0" in text:
        raise InputError("it is empty, or is not text, xlsx or Parquet")
    return _from_text(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _bounded(file: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while block := file.read(2**24):
        content.write(block)
        check_size(content.tell())
    return content.getvalue()


def _from_workbook(content: bytes) -> Cells:
    check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()))
    with warnings.catch_warnings(action="ignore"):
        sheets = pd.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            header=None,
            engine="openpyxl",
            keep_default_na=False,
        )
    tables = {
        name: sheet
        for name, sheet in sheets.items()
        if sheet.map(lambda c: looks_numeric(str(c))).sum(axis=None) > 3
    }
    if len(tables) > 1:
        raise InputError(f"several sheets hold numbers ({', '.join(tables)}): save one by itself")
    sheet = next(iter((tables or sheets).values()))
    sheet = sheet.set_axis(sheet.index + 1).loc[:, (sheet != "").any()]
    sheet = sheet[~sheet.iloc[:, 0].astype(str).str.match(_COMMENT)] if sheet.size else sheet
    rows = [[str(cell).strip() for cell in row] for row in sheet.head(_SNIFFED_LINES).to_numpy()]
    first = _first_data_row(rows, sheet.shape[1])
    body = sheet.iloc[first:]
    return Cells(_header(rows[:first], sheet.shape[1]), body[(body != "").any(axis=1)])


def _from_text(text: str) -> Cells:
    text = _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)  # A row is now a line.
    opening = text[: 2**22].split("\n", 20 * _SNIFFED_LINES)[: 20 * _SNIFFED_LINES]
    # A number may hold two thousands marks, and a few lines and columns may hold no data.
    marks = sorted(max(len(line.split()), *map(line.count, ",;|")) for line in opening if line)
    check_size(
        rows=text.count("\n") - len(opening), columns=marks[len(marks) // 2] // 3 if marks else 0
    )
    if "#" in text:
        text = _COMMENT.sub("", text)
    separator, width, header, first = _layout(opening)
    encoded = text.encode()
    del text

    def parse(**options: object) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore"):
                return pd.read_csv(
                    io.BytesIO(encoded),
                    sep=separator,
                    names=range(max(width, len(header)) + 1),  # One more shows overlong rows.
                    skiprows=first,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values=["", "NA", "NaN", "nan"],
                    **options,
                )
        except pd.errors.ParserError as error:
            raise InputError(str(error).rpartition("C error: ")[2]) from error

    body = parse(**({} if separator == _GAPS else {"float_precision": "round_trip"}))
    if has_grouped_numbers(body):  # Then even 1.234 needs a second look.
        body = parse(dtype=str)
    if not isinstance(body.index, pd.RangeIndex):
        raise InputError(f"line {first + 1} has more cells than the lines below it")
    body.index += first + 1
    if (extra := body.pop(body.columns[-1]).dropna()).size:
        raise InputError(
            f"line {extra.index[0]} has more cells than the table's {body.shape[1]} columns"
        )
    if len(empty := body.index[body.isna().all(axis=1)]):  # A line that says NA is not blank.
        lines = enumerate(io.BytesIO(encoded), start=1)
        body = body.drop(empty.difference([k for k, line in lines if _MARKED_MISSING.match(line)]))
    return Cells(header, body, separator)


def _layout(opening: list[str]) -> tuple[str, int, list[str], int]:
    """From a file's first lines: its separator, width and header, and its first line of data."""
    lines = [
        "" if _RULE.fullmatch(line) or line.startswith("sep=") else _COMMENT.sub("", line)
        for line in opening
    ]
    filled = [k for k, line in enumerate(lines) if line.strip()]
    if len(filled) > _SNIFFED_LINES:
        lines = lines[: filled[_SNIFFED_LINES]]
    separator, width = _separator(lines)
    rows = [_split(line, separator) for line in lines]
    first = _first_data_row(rows, width)
    above = rows[:first]
    if separator == _SPACES:
        above = [_names_with_spaces(line, width) for line in lines[:first]]
    comments = [line.lstrip("# \t") for line in opening[:first] if _COMMENT.match(line)]
    commented = [_split(line, separator) for line in comments[-1:]]
    return separator, width, _header(above, width) or _header(commented, width), first


def _split(line: str, separator: str) -> list[str]:
    if separator == _GAPS:
        return re.split(_GAPS, line.strip())
    if separator == _SPACES:
        line, separator = " ".join(line.split()), " "
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(str(error)) from error


def _names_with_spaces(line: str, width: int) -> list[str]:
    splits = _split(line, _SPACES), _split(line, _GAPS), re.findall(r"\S+(?: [(\[].*?[)\]])?", line)
    return next((names for names in splits if len(names) == width), splits[0])


def _separator(lines: list[str]) -> tuple[str, int]:
    """The one that gives most rows of numbers, of equal width, and that width."""

    def judge(separator: str) -> tuple[tuple[bool, int, int], str, int]:
        rows = [row for line in lines if any(map(looks_numeric, row := _split(line, separator)))]
        width, count = (collections.Counter(map(len, rows)).most_common(1) or [(1, 0)])[0]
        numbers = sum(looks_numeric(cell) for row in rows if len(row) == width for cell in row)
        text = sum(
            bool(re.search(r"\d[;\t|]|[;\t|]-?\d|\d +-?\d|\d, ", cell))
            for row in rows
            for cell in row
        )
        return (width > 1, count - text, numbers), separator, width

    verdicts = map(judge, ("\t", ";", "|", ",", _SPACES, _GAPS))
    return max(verdicts, key=lambda verdict: verdict[0])[1:]


def _first_data_row(rows: list[list[str]], width: int) -> int:
    """The first row with numbers, and no text, in the columns that hold numbers further down."""
    wide = [row for row in rows if len(row) >= width and any(map(looks_numeric, row))]
    later = wide[len(wide) // 3 :]
    numeric = [k for k in range(width) if _most(later, lambda row, k=k: looks_numeric(row[k]))]
    for index, row in enumerate(rows):
        cells = [row[k] for k in numeric if k < len(row)]
        numbers = sum(map(looks_numeric, cells))
        text = sum(not looks_numeric(cell) and cell.lower() not in MISSING for cell in cells)
        headed = any(sum(map(bool, above)) >= width for above in rows[:index])
        clean = not text and (len(row) >= width or headed)
        flawed = headed and numbers >= text and len(row) == width
        if numbers and (clean or (flawed and _header_is_over(rows, index, numeric))):
            return index
    raise InputError("it has no rows of numbers")


def _header_is_over(rows: list[list[str]], index: int, numeric: list[int]) -> bool:
    """Whether no line of names follows, which would make this one part of a preamble."""
    following = rows[index : index + 10]
    return not any(
        len(row) > numeric[-1] and all(row[k] and not looks_numeric(row[k]) for k in numeric)
        for row in following[:-1]
    )


def _most(rows: list[list[str]], test: Callable[..., bool]) -> bool:
    return 2 * sum(map(test, rows)) > len(rows)


def _header(rows: list[list[str]], width: int) -> list[str]:
    """The last line that can name the columns. A line of units below the names joins them."""

    def can_name(row: list[str]) -> bool:
        filled, after_index = sum(map(bool, row)), len(row) == 2 and not row[0]
        return (
            len(row) >= width - 1
            and 2 * filled >= width
            and (filled > 1 or width == 1 or after_index)
        )

    rows = [row for row in rows if any(row)]
    header = next(filter(can_name, reversed(rows)), [])
    if not header:
        return []
    if len(rows) > 1 and can_name(rows[-2]) and len(rows[-2]) == len(rows[-1]):
        names, units = rows[-2:]
        if all(_UNIT.fullmatch(unit[:30]) for unit in units if unit):
            labels = [f" ({unit.strip('()[]')})" if unit else "" for unit in units]
            header = [n.removesuffix(label) + label for n, label in zip(names, labels, strict=True)]
    while len(header) > width and not header[-1]:
        header = header[:-1]
    return [""] * (width - len(header)) + header  # R leaves out the name of the row labels.
