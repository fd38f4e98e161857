"""Reward samples from a CSV file, as people and spreadsheets write it."""

import csv
import itertools
import re
from collections.abc import Collection
from pathlib import Path

from zs_robot.errors import InputError
from zs_robot.robots.features import POSITION
from zs_robot.tasks.csv_table import (
    ERROR_VALUE,
    SEPARATORS,
    Layout,
    Line,
    Table,
    cells_of,
    is_number,
    lines_of,
)
from zs_robot.tasks.types import MAX_SAMPLES, RewardSamples

_COLUMNS = (*POSITION, "reward")
_MAX_BYTES = 100 * MAX_SAMPLES
_MAX_TITLE_LINES = 20

Names = tuple[str, ...]


class ColumnError(InputError):
    """The header lacks a column, which a robot with other features may not need."""


class NoHeightError(ColumnError):
    """The header lacks only z, which a robot on the floor does not need."""


class SampleFile:
    """A CSV file, whose columns are chosen once the robot's features are known."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: dict[Names, RewardSamples] = {}
        try:
            with path.open("rb") as file:
                self._content = content = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if len(content) > _MAX_BYTES:
            raise InputError(f"{path}: the file is larger than {_MAX_BYTES // 10**6} MB")
        if b"\0" in content:
            raise InputError(f"{path}: this is not UTF-8 text: save it as CSV (UTF-8)")
        if (content.count(b"\n") or content.count(b"\r")) > MAX_SAMPLES + _MAX_TITLE_LINES:
            raise InputError(f"{path}: there are more than {MAX_SAMPLES:,} lines")
        self._head = list(itertools.islice(lines_of(content), _MAX_TITLE_LINES))
        if not self._head:
            raise InputError(f"{path}: the file is empty")

    def samples(self, features: Collection[str] = POSITION) -> RewardSamples:
        """The column `reward` and those of `features`. With no header, x, y, z and reward."""
        try:
            names = _sampled_features(self._head, features)
            if names not in self._read:
                required = (*names, "reward")
                layout = _layout(self._head, tuple(map(str.lower, required)))
                *columns, rewards = Table(self._content, layout, required).values().T
                self._read[names] = RewardSamples(dict(zip(names, columns, strict=True)), rewards)
            return self._read[names]
        except ColumnError as error:
            raise type(error)(f"{self._path}: {error}") from None
        except (InputError, csv.Error) as error:
            raise InputError(f"{self._path}: {error}") from None


def _sampled_features(lines: list[Line], features: Collection[str]) -> Names:
    """The features in the header, or else the robot's position.

    Beside a whole position there may be any other columns. Otherwise one of numbers that is no
    feature is refused, since it may be a misspelt one.
    """
    position = tuple(axis for axis in POSITION if axis in features)
    known = {name.lower(): name for name in features}
    valid = f"the header must have reward and some of {', '.join(features)}"
    headers = [
        (cells, [cells_of(row, separator) for _, row in lines[index + 1 :]])
        for (index, (_, line)), separator in itertools.product(enumerate(lines), SEPARATORS)
        if "reward" in (cells := [_name(cell) for cell in cells_of(line.lstrip("# "), separator)])
    ]
    if position and (not headers or len(position) == len(features)):
        return position
    if not headers:
        raise InputError(f"no column is named 'reward': {valid}")
    header, rows = max(headers, key=lambda one: len(known.keys() & one[0]))
    names = [known[name] for name in header if name in known]
    if position and set(position) <= set(names):
        return (*position, *(name for name in names if name not in position))
    for column, name in enumerate(header):
        numeric = any(is_number(row[column]) for row in rows if column < len(row))
        if numeric and name not in (*known, "reward", ""):
            raise InputError(f"the column '{name[:20]}' is no feature of this robot: {valid}")
    if not names:
        raise InputError(f"no column is named after a feature: {valid}")
    return tuple(names)


def _layout(lines: list[Line], required: Names) -> Layout:
    names: list[str] = []
    flat = False
    for index, (_, line) in enumerate(lines):
        for separator in SEPARATORS:
            cells = [_name(cell) for cell in cells_of(line.lstrip("# "), separator)]
            if set(required) <= set(cells):
                for name in required:
                    if cells.count(name) > 1:
                        raise InputError(f"there are two columns named '{name}'")
                layout = Layout(index + 1, separator, list(map(cells.index, required)), len(cells))
                for number, title in lines[:index]:
                    if all(map(is_number, layout.pick(cells_of(title, separator)))):
                        raise InputError(f"line {number} is a sample, but is above the header")
                return layout
            flat = flat or set(_COLUMNS) - set(cells) == {"z"}
            separated = separator != " " and not line.lstrip().startswith("#")
            if len(cells) >= 3 and (set(cells) & set(_COLUMNS) or separated):
                names = names or cells
    if flat:
        raise NoHeightError("no column is named 'z': an arm's samples need a height, in metres")
    if all(map(is_number, names)) or not names:
        rows = [(n, line) for n, (_, line) in enumerate(lines) if _is_row(line)]
        for (_, line), separator in itertools.product(rows, SEPARATORS):
            cells = cells_of(line, separator)
            if len(cells) == len(_COLUMNS) and any(map(is_number, cells[:3])):
                return Layout(
                    rows[0][0], separator, list(map(_COLUMNS.index, required)), len(cells)
                )
    missing = ", ".join(f"'{name}'" for name in required if name not in names)
    raise ColumnError(f"no column is named {missing}: the header must have x, y, z (m) and reward")


def _is_row(line: str) -> bool:
    """Whether a line of a file with no header is a sample, however malformed, and not a title."""
    numbers = [is_number(word) for word in re.findall(f'[^{SEPARATORS}"]+', line)]
    if line.lstrip().startswith("#"):
        return bool(ERROR_VALUE.match(line))
    return numbers[0] or sum(numbers) >= 2


def _name(cell: str) -> str:
    return re.sub(r"\s*[(\[](m|rad)(/s)?[)\]]$", "", cell.lower())
