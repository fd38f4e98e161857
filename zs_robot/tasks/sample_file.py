"""Reward samples from a CSV file, as people and spreadsheets write it."""

import csv
import re
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.tasks.kinds import MAX_SAMPLES, RewardSamples

_COLUMNS = ("x", "y", "z", "reward")
_SEPARATORS = ";\t,| "
_MAX_BYTES = 100 * MAX_SAMPLES
_MAX_TITLE_LINES = 20
_COMMENT = re.compile(r"\s*#(?![A-Z/]{2}|#)")  # and not a spreadsheet's #N/A or ###

Lines = list[tuple[int, str]]
Names = tuple[str, ...]


class NoHeightError(InputError):
    """The header lacks only z, which a robot on the floor does not need."""


def read_samples(path: Path, flat: bool = False) -> RewardSamples:
    """Read the columns x, y, z and reward. With no header, there must be just those, in order.

    If `flat`, z is not read, and is zero.
    """
    wanted = tuple(name for name in _COLUMNS if name != "z" or not flat)
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"the file is larger than {_MAX_BYTES // 10**6} MB")
        table = _parse(path.read_text("utf-8-sig", errors="replace"), wanted)
        return RewardSamples(np.pad(table[:, :-1], [(0, 0), (0, int(flat))]), table[:, -1])
    except NoHeightError as error:
        raise NoHeightError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, wanted: Names) -> np.ndarray:
    if "\0" in text:
        raise InputError("this is not UTF-8 text: save it as CSV (UTF-8)")
    if text.count("\n") > MAX_SAMPLES + _MAX_TITLE_LINES:
        raise InputError(f"there are more than {MAX_SAMPLES:,} lines")
    numbered = enumerate(text.split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip(_SEPARATORS + '"\xa0')]
    if not lines:
        raise InputError("the file is empty")
    first, separator, columns, width = _layout(lines, wanted)
    rows = []
    for number, line in lines[first:]:
        if not _COMMENT.match(line):
            cells = _cells(line, separator)
            if len(cells) > width:
                raise InputError(f"line {number} has {len(cells)} values for {width} columns")
            rows.append((number, [(cells + [""] * width)[column] for column in columns]))
    decimal_point = any("." in cell for _, cells in rows for cell in cells)
    return np.reshape([_numbers(*row, wanted, decimal_point) for row in rows], (-1, len(wanted)))


def _layout(lines: Lines, wanted: Names) -> tuple[int, str, list[int], int]:
    """The index of the first line of data, the separator, our columns, and the count of all."""
    names: list[str] = []
    flat = False
    for index, (_, line) in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            cells = [_name(cell) for cell in _cells(line.lstrip("# "), separator)]
            if set(wanted) <= set(cells):
                for name in wanted:
                    if cells.count(name) > 1:
                        raise InputError(f"there are two columns named '{name}'")
                return index + 1, separator, [cells.index(name) for name in wanted], len(cells)
            flat = flat or set(_COLUMNS) - set(cells) == {"z"}
            parted = separator != " " and not line.lstrip().startswith("#")
            if len(cells) >= 3 and (set(cells) & set(_COLUMNS) or parted):
                names = names or cells
    if flat:
        raise NoHeightError("no column is named 'z': an arm's samples need a height, in metres")
    if all(map(_is_number, names)) or not names:
        for index, (_, line) in enumerate(lines[:_MAX_TITLE_LINES]):
            for separator in _SEPARATORS:
                cells = _cells(line, separator)
                if len(cells) == len(_COLUMNS) and any(map(_is_number, cells[:3])):
                    return index, separator, list(map(_COLUMNS.index, wanted)), len(_COLUMNS)
    missing = ", ".join(f"'{name}'" for name in wanted if name not in names)
    raise InputError(f"no column is named {missing}: the header must have x, y, z (m) and reward")


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a line, without any empty ones at its end."""
    reader = csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name(cell: str) -> str:
    return re.sub(r"\s*[(\[]m[)\]]$", "", cell.lower())


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+−]?[\d.,]+(e[-+]?\d+)?", cell.lower()) is not None


def _numbers(number: int, cells: list[str], names: Names, decimal_point: bool) -> list[float]:
    """The values of a line. Commas are decimal ones only in a file with no decimal points."""
    values = []
    for name, cell in zip(names, cells, strict=True):
        try:
            values.append(
                float((cell if decimal_point else cell.replace(",", ".")).replace("−", "-"))
            )
        except ValueError:
            found = f"is {cell[:20]!r}, not a number" if cell else "is missing"
            raise InputError(f"line {number}: {name} {found}") from None
    return values
