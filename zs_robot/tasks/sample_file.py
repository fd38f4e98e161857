"""Reward samples from a CSV file, as people and spreadsheets write it."""

import csv
import itertools
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zs_robot.errors import InputError
from zs_robot.tasks.types import MAX_SAMPLES, RewardSamples

_COLUMNS = ("x", "y", "z", "reward")
_SEPARATORS = ";\t,| "
_MAX_BYTES = 100 * MAX_SAMPLES
_MAX_TITLE_LINES = 20
_ERROR_VALUE = re.compile(r"\s*#(N/[AD]|NV|#{2,}|[^\s,;|]+[!?])[,;|\t]")  # such as #DIV/0!
_NUMBER = re.compile(r"[-+−]?[.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")

Lines = list[tuple[int, str]]
Rows = list[tuple[int, list[str]]]
"""The line number and the required cells of each sample."""
Names = tuple[str, ...]


class _Layout(NamedTuple):
    first: int
    """The index of the first line of data."""
    separator: str
    columns: list[int]
    """The indices of the required columns."""
    width: int
    """The count of all columns."""

    def pick(self, cells: list[str]) -> list[str]:
        """The required cells of a line, which are empty where it ends early."""
        return [cells[column] if column < len(cells) else "" for column in self.columns]


class ColumnError(InputError):
    """The header lacks a column, which a robot with other features may not need."""


class NoHeightError(ColumnError):
    """The header lacks only z, which a robot on the floor does not need."""


def read_samples(path: Path, flat: bool = False, features: Collection[str] = ()) -> RewardSamples:
    """Read the columns x, y, z and reward. With no header, there must be just those, in order.

    Args:
        path: The CSV file.
        flat: Do not read z, and take it to be zero.
        features: The robot's features. Unless they are only a position, the header must name
            some of them, `reward` and nothing else.
    """
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"the file is larger than {_MAX_BYTES // 10**6} MB")
        lines = _lines(path.read_text("utf-8-sig", errors="replace"))
        if named := not set(features) <= set(_COLUMNS):
            required = (*_named_features(lines, features), "reward")
        else:
            required = tuple(name for name in _COLUMNS if name != "z" or not flat)
        layout = _layout(lines, tuple(map(str.lower, required)))
        table = _numbers(_rows(lines[layout.first :], layout), required, layout.separator)
        if named:
            return RewardSamples(dict(zip(required[:-1], table.T, strict=False)), table[:, -1])
        return RewardSamples(np.pad(table[:, :-1], [(0, 0), (0, int(flat))]), table[:, -1])
    except ColumnError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _lines(text: str) -> Lines:
    """The lines that are not blank, with their numbers."""
    if "\0" in text:
        raise InputError("this is not UTF-8 text: save it as CSV (UTF-8)")
    if text.count("\n") > MAX_SAMPLES + _MAX_TITLE_LINES:
        raise InputError(f"there are more than {MAX_SAMPLES:,} lines")
    numbered = enumerate(text.split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip(_SEPARATORS + '"\xa0')]
    if not lines:
        raise InputError("the file is empty")
    return lines


def _named_features(lines: Lines, features: Collection[str]) -> Names:
    """The features in the header. Another column is refused, since it may be a misspelt one."""
    known = {name.lower(): name for name in features}
    valid = f"the header must have reward and some of {', '.join(features)}"
    headers = [
        cells
        for (_, line), separator in itertools.product(lines[:_MAX_TITLE_LINES], _SEPARATORS)
        if "reward" in (cells := [_name(cell) for cell in _cells(line.lstrip("# "), separator)])
    ]
    if not headers:
        raise InputError(f"no column is named 'reward': {valid}")
    header = max(headers, key=lambda cells: len(known.keys() & cells))
    names = [name for name in header if name and name != "reward"]
    for name in set(names) - known.keys():
        raise InputError(f"the column '{name[:20]}' is no feature of this robot: {valid}")
    if not names:
        raise InputError(f"no column is named after a feature: {valid}")
    return tuple(known[name] for name in names)


def _layout(lines: Lines, required: Names) -> _Layout:
    names: list[str] = []
    flat = False
    for index, (_, line) in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            cells = [_name(cell) for cell in _cells(line.lstrip("# "), separator)]
            if set(required) <= set(cells):
                for name in required:
                    if cells.count(name) > 1:
                        raise InputError(f"there are two columns named '{name}'")
                layout = _Layout(index + 1, separator, list(map(cells.index, required)), len(cells))
                for number, title in lines[:index]:
                    if all(map(_is_number, layout.pick(_cells(title, separator)))):
                        raise InputError(f"line {number} is a sample, but is above the header")
                return layout
            flat = flat or set(_COLUMNS) - set(cells) == {"z"}
            separated = separator != " " and not line.lstrip().startswith("#")
            if len(cells) >= 3 and (set(cells) & set(_COLUMNS) or separated):
                names = names or cells
    if flat:
        raise NoHeightError("no column is named 'z': an arm's samples need a height, in metres")
    if all(map(_is_number, names)) or not names:
        rows = [(n, line) for n, (_, line) in enumerate(lines[:_MAX_TITLE_LINES]) if _is_row(line)]
        for (_, line), separator in itertools.product(rows, _SEPARATORS):
            cells = _cells(line, separator)
            if len(cells) == len(_COLUMNS) and any(map(_is_number, cells[:3])):
                return _Layout(
                    rows[0][0], separator, list(map(_COLUMNS.index, required)), len(cells)
                )
    missing = ", ".join(f"'{name}'" for name in required if name not in names)
    raise ColumnError(f"no column is named {missing}: the header must have x, y, z (m) and reward")


def _is_row(line: str) -> bool:
    """Whether a line of a file with no header is a sample, however malformed, and not a title."""
    numbers = [_is_number(word) for word in re.findall(f'[^{_SEPARATORS}"]+', line)]
    if line.lstrip().startswith("#"):
        return bool(_ERROR_VALUE.match(line))
    return numbers[0] or sum(numbers) >= 2


def _rows(lines: Lines, layout: _Layout) -> Rows:
    rows, kept, may_shift = [], [], False
    after = max(layout.columns) + 1
    hash_ids = 0 not in layout.columns and all(line.startswith("#") for _, line in lines)
    for number, line in lines:
        if line.lstrip().startswith("#") and not hash_ids and not _ERROR_VALUE.match(line):
            _check_comment(number, line, layout)
            continue
        cells = _cells(line, layout.separator)
        if len(cells) > layout.width:
            raise InputError(f"line {number} has {len(cells)} values for {layout.width} columns")
        rows.append((number, layout.pick(cells)))
        kept.append((number, line))
        may_shift = may_shift or (len(cells) > after and _is_number(cells[after]))
    if may_shift:
        _check_widths(kept, layout.separator)
    return rows


def _check_widths(lines: Lines, separator: str) -> None:
    """Refuse ragged rows, in which a stray or lost separator may have shifted the columns."""
    widths = {len(_split(line.strip(" "), separator)): number for number, line in lines[::-1]}
    if len(widths) > 1:
        first, second, *_ = sorted(widths.values())
        raise InputError(f"lines {first} and {second} have different numbers of values")


def _check_comment(number: int, line: str, layout: _Layout) -> None:
    """Refuse a line whose `#` may be part of its first cell, such as the id `#1`."""
    cells = _cells(line.lstrip("# "), layout.separator)
    commented_out = 0 in layout.columns and cells and _is_number(cells[0])
    if not commented_out and sum(map(_is_number, layout.pick(cells))) >= 2:
        raise InputError(
            f"line {number} begins with '#', and may be a sample or a comment: "
            "take out the '#' to keep it, or else delete the line"
        )


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a line, without any empty ones at its end."""
    cells = [cell.strip() for cell in _split(line.rstrip(), separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name(cell: str) -> str:
    return re.sub(r"\s*[(\[](m|rad)(/s)?[)\]]$", "", cell.lower())


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _numbers(rows: Rows, names: Names, separator: str) -> np.ndarray:
    """The table of values. A mark that may separate thousands is never guessed to be decimal."""
    mark = _decimal_mark(rows, separator)
    values = []
    for number, cells in rows:
        for name, cell in zip(names, cells, strict=True):
            if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] != mark:
                raise InputError(
                    f"line {number}: {name} is {cell!r}, where '{grouped[1]}' may separate "
                    "thousands: write numbers with no such separator, or with a fourth decimal"
                )
            text = cell.replace(",", ".") if mark == "," else cell
            try:
                value = float(text.replace("−", "-").replace("_", "?"))
            except ValueError:
                found = f"is {cell[:20]!r}, not a number" if cell else "is missing"
                raise InputError(f"line {number}: {name} {found}") from None
            if not math.isfinite(value):
                raise InputError(f"line {number}: {name} is {cell[:20]!r}, which is not finite")
            values.append(value)
    return np.reshape(values, (-1, len(names)))


def _decimal_mark(rows: Rows, separator: str) -> str:
    """The decimal mark that some cell proves, such as 0.5 and unlike 1.250, or none."""
    for mark in ".,":
        cells = (cell for _, row in rows for cell in row if cell.count(mark) == 1)
        if any(not _THOUSANDS.fullmatch(cell) for cell in cells):
            return mark
    return "." if separator == "," else ""
