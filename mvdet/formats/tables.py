"""Tables of numbers, as spreadsheets and people save them, and as we write them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.files import atomic, read_text, reading

_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    stripped = (line.strip() for line in lines) if separator == " " else lines
    for row in csv.reader(stripped, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            names = next(_rows([line.lower().lstrip("# ")], separator), [])
            if set(required) <= set(names):
                return index, separator, names
    first = next((line for line in lines if line.strip()), "")
    found = f"it begins '{first[:60]}'" if first else "it is empty"
    raise InputError(f"no header with the columns {', '.join(required)}; {found}")


def _number(text: str, whole: bool) -> float:
    if not text:
        return math.nan
    if whole and _THOUSANDS.fullmatch(text):
        raise InputError(f"'{text}' is ambiguous; write it with no thousands separator")
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 2**53 or (whole and not value.is_integer()):
        raise InputError(f"'{text}' is not a {'whole ' if whole else ''}number")
    return value


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), whole: Sequence[str] = ()
) -> dict[str, Array]:
    """Columns by name, with NaN for an empty cell, and each row's number under "line"."""
    with reading(path, "a CSV table", csv.Error):
        lines = read_text(path).splitlines()
        start, separator, names = _find_header(lines, required)
        places = {name: names.index(name) for name in (*required, *optional) if name in names}
        for name in places:
            if names.count(name) > 1:
                raise InputError(f"two columns are named '{name}'")
        width = max(index for index, name in enumerate(names) if name) + 1
        table, marks = [], set[str]()
        for line, row in enumerate(_rows(lines[start + 1 :], separator), start + 2):
            if not any(row) or row[0].startswith("#") or [c.lower() for c in row] == names:
                continue
            if any(row[width:]):
                raise InputError(
                    f"line {line} has more cells than the header. "
                    "With decimal commas, separate the columns by semicolons"
                )
            row += [""] * (width - len(row))
            values: list[float] = [line]
            for name, place in places.items():
                try:
                    values.append(_number(row[place], name in whole))
                except InputError as error:
                    raise InputError(f"line {line}, column {name}: {error}") from None
                marks.update(mark for mark in ".," if mark in row[place])
            if len(marks) > 1:
                raise InputError(f"line {line}: both '.' and ',' serve as the decimal mark")
            table.append(values)
    columns = np.array(table).reshape(-1, len(places) + 1).T
    return dict(zip(("line", *places), columns, strict=True))


def refuse_rows(path: Path, table: dict[str, Array], bad: Array, cause: str) -> None:
    if bad.any():
        raise InputError(f"{path}: line {table['line'][bad][0]:.0f}: {cause}")


def read_numbers(path: Path, columns: int) -> Array:
    """A table with no header and at least `columns` columns, split by commas or blanks."""
    with reading(path, f"rows of {columns} or more numbers"):
        text = read_text(path).replace(",", " ")
        table = np.loadtxt(io.StringIO(text), ndmin=2) if text.strip() else np.empty((0, columns))
        if table.shape[1] < columns or not np.isfinite(table).all():
            raise InputError(f"expected {columns} or more finite numbers in each row")
    return table


def group_rows(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, in rising order, with the indices of its rows."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    for key, (start, stop) in zip(distinct, pairwise([*starts, len(keys)]), strict=True):
        yield int(key), order[start:stop]


def as_cell(value: object) -> object:
    if isinstance(value, float):
        return round(float(value), 4) if math.isfinite(value) else ""
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return value


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_cell, row) for row in rows)
    return text.getvalue()


def write_table(path: Path, rows: Sequence[dict[str, object]], header: Sequence[str] = ()) -> None:
    names = list(dict.fromkeys([*header, *(name for row in rows for name in row)]))
    with atomic(path) as temporary:
        text = format_rows([names, *([row.get(name) for name in names] for row in rows)])
        temporary.write_text(text, encoding="utf-8", newline="")
