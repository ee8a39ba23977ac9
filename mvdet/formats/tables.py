"""Tables of numbers, as spreadsheets and people save them, and as we write them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.formats.cells import METRES, column_name, identities, is_number, number
from mvdet.formats.files import atomic, read_text, reading

DECIMALS = 4
"""Of the numbers that we write: a tenth of a millimetre, or of a millisecond."""
_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
"""The most that may stand above a table."""
_COMMENT = re.compile(r"#(?![A-Z/0!?]+[,;\t])")
"""Not a spreadsheet's error value, such as #N/A, in a row's first cell."""


def _rows(lines: Sequence[str], separator: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that has any, with the number of the line on which it begins."""
    ended = (f"{line.strip() if separator == ' ' else line.rstrip(' ')}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(_stray_quote(line, str(error))) from None


def _stray_quote(line: int, effect: str) -> str:
    return f'line {line}: a quote (") is not closed at the end of its cell ({effect}); remove it'


def _cells(line: str, separator: str) -> list[str]:
    """Of a line that may be no row at all."""
    try:
        return next(_rows([line], separator), (0, []))[1]
    except InputError:
        return line.split(separator)


class _Header(NamedTuple):
    line: int
    """Counted from 1."""
    separator: str
    titles: list[str]
    places: dict[str, int]
    required: Sequence[str]

    def holds_data(self, row: list[str], first: int = 0) -> bool:
        """Whether the required cells, from the `first` on, are those of a row of the table."""
        places = [self.places[name] for name in self.required]
        filled = [row[place] for place in places if first <= place < len(row) and row[place]]
        return len(row) > max(places) and bool(filled) and all(map(is_number, filled))


def _find_header(lines: list[str], required: Sequence[str], optional: Sequence[str]) -> _Header:
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            titles = _cells(line.lstrip("# ") if separator == " " else line, separator)
            names = [column_name(title)[0] for title in titles]
            if set(required) <= set(names):
                wanted = [name for name in (*required, *optional) if name in names]
                places = {name: _place(name, names, titles) for name in wanted}
                return _Header(index + 1, separator, titles, places, required)
    first = next((line for line in lines if line.strip()), "")
    found = f"it begins {first[:60]!r}" if first else "it is empty"
    raise InputError(f"no header with the columns {', '.join(required)}; {found}")


def _place(name: str, names: list[str], titles: list[str]) -> int:
    """A column with exactly that title goes before any with another word for it."""
    exact = [place for place, title in enumerate(titles) if title.lower() == name]
    found = exact or [place for place, other in enumerate(names) if other == name]
    if len(found) > 1:
        first, second = (titles[place] for place in found[:2])
        raise InputError(f"two columns could be '{name}': '{first}' and '{second}'; rename one")
    return found[0]


def _data_rows(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Every row below the header, but for comments and repeats of the header."""
    for line, text in enumerate(lines[: header.line - 1], 1):
        if header.holds_data(_cells(text, header.separator)):
            raise InputError(f"line {line} is a row of data above the header; move it below")
    width = max(place for place, title in enumerate(header.titles) if title) + 1
    titles = [title.lower() for title in header.titles]
    for line, row in _rows(lines[header.line :], header.separator, header.line + 1):
        quoted_lines = [text for cell in row for text in cell.split("\n")[1:]]
        if any(header.holds_data(text.split(header.separator)) for text in quoted_lines):
            raise InputError(_stray_quote(line, "it takes in the next rows"))
        padded = row + [""] * (width - len(row))
        is_comment = row[0].startswith("#") and not header.holds_data(padded, first=1)
        if is_comment or [cell.lower() for cell in row] == titles:
            continue
        if any(row[width:]):
            raise InputError(
                f"line {line} has more cells than the header. "
                "With decimal commas, separate the columns by semicolons"
            )
        yield line, padded


def _unit_factor(name: str, title: str) -> float:
    """x and y come out in metres; u and v are pixels."""
    unit = column_name(title)[1]
    factors = {"x": METRES, "y": METRES, "u": {"px": 1.0}, "v": {"px": 1.0}}.get(name)
    if not unit or factors is None:
        return 1.0
    if unit not in factors:
        raise InputError(f"column '{title}' must be in {', '.join(factors)}, not '{unit}'")
    return factors[unit]


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Array]:
    """Columns by name, with NaN for an empty cell, and each row's number under "line".

    "frame" holds whole numbers, and "id" holds `identities`.
    """
    with reading(path, "a CSV table"):
        lines = read_text(path).split("\n")
        header = _find_header(lines, required, optional)
        rows = list(_data_rows(lines, header))
        table = {"line": np.array([line for line, _ in rows], int)}
        marks: set[str] = set()
        for name, place in header.places.items():
            if name == "id":
                table[name] = identities([row[place] for _, row in rows])
                continue
            values = []
            for line, row in rows:
                try:
                    values.append(number(row[place], whole=name == "frame"))
                except InputError as error:
                    raise InputError(f"line {line}, column {name}: {error}") from None
                marks.update(mark for mark in ".," if mark in row[place])
                if len(marks) > 1:
                    raise InputError(f"line {line}: both '.' and ',' serve as the decimal mark")
            table[name] = np.array(values, float) * _unit_factor(name, header.titles[place])
    return table


def refuse_rows(path: Path, table: dict[str, Array], bad: Array, cause: str) -> None:
    if bad.any():
        raise InputError(f"{path}: line {table['line'][bad][0]:.0f}: {cause}")


class Numbers(NamedTuple):
    values: Array
    titles: list[str]
    """The header's cells, if there is one."""


def _numbers_begin(lines: list[str], columns: int) -> tuple[int, str] | None:
    """The index of the first line of at least `columns` numbers, and its separator."""
    for index, line in enumerate(lines[:_TITLE_LINES]):
        splits = {separator: _filled(_cells(line, separator)) for separator in _SEPARATORS}
        for separator, cells in splits.items():
            if len(cells) >= columns and all(map(is_number, cells)):
                return index, separator
        for cells in splits.values():
            if 2 * sum(map(is_number, cells)) > max(len(cells), 2):  # Too many for a title.
                odd = next((f"'{cell[:40]}' is none" for cell in cells if not is_number(cell)), "")
                cause = odd or f"it has {len(cells)}"
                raise InputError(f"line {index + 1}: expected {columns} or more numbers; {cause}")
    return None


def _filled(row: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet leaves at the end."""
    while row and not row[-1]:
        row.pop()
    return row


def read_numbers(path: Path, columns: int) -> Numbers:
    """A table of at least `columns` columns that go by their order. It needs no header."""
    with reading(path, f"rows of {columns} or more numbers"):
        lines = ["" if _COMMENT.match(text) else text for text in read_text(path).split("\n")]
        begin = _numbers_begin(lines, columns)
        if begin is None:
            written = [text for text in lines if text.strip(_SEPARATORS)]
            if len(written) > 1 or any(character.isdigit() for character in "".join(written)):
                raise InputError(f"expected {columns} or more numbers in each row")
            return Numbers(np.empty((0, columns)), [])
        start, separator = begin
        above = [cells for text in lines[:start] if (cells := _filled(_cells(text, separator)))]
        titles = above[-1] if above and len(above[-1]) >= columns else []
        values: list[list[float]] = []
        for line, row in _rows(lines[start:], separator, start + 1):
            if _filled(row) == titles:
                continue
            if not all(row) or (values and len(row) != len(values[0])):
                raise InputError(f"line {line} does not have as many numbers as line {start + 1}")
            try:
                values.append([number(cell) for cell in row])
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
    return Numbers(np.array(values), titles)


def group_rows(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, in rising order, with the indices of its rows."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    for key, (start, stop) in zip(distinct, pairwise([*starts, len(keys)]), strict=True):
        yield int(key), order[start:stop]


def as_cell(value: object) -> object:
    if isinstance(value, float):
        return round(float(value), DECIMALS) if math.isfinite(value) else ""
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return value


def from_cell(text: str) -> str:
    """The name that `as_cell` made this of."""
    return text[1:] if text and as_cell(text[1:]) == text else text


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_cell, row) for row in rows)
    return text.getvalue()


def write_table(path: Path, rows: Sequence[dict[str, object]], header: Sequence[str] = ()) -> None:
    names = list(dict.fromkeys([*header, *(name for row in rows for name in row)]))
    with atomic(path) as temporary:
        text = format_rows([names, *([row.get(name) for name in names] for row in rows)])
        temporary.write_text(text, encoding="utf-8", newline="")
