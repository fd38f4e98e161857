"""The numbers in the lines of a CSV file, once its header is known."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zs_robot.errors import InputError

SEPARATORS = ";\t,| "
ERROR_VALUE = re.compile(r"\s*#(N/[AD]|NV|#{2,}|[^\s,;|]+[!?])[,;|\t]")  # such as #DIV/0!
_NUMBER = re.compile(r"[-+−]?[.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_BLOCK = 1000  # lines that are parsed at once
_SWAP_MARKS = str.maketrans(".,", ",.")

Line = tuple[int, str]
"""A line's number and text."""


class Layout(NamedTuple):
    """The place of the required columns in a file."""

    first: int
    """The count of the lines before the data, without the blank ones."""
    separator: str
    columns: list[int]
    """The indices of the required columns."""
    width: int
    """The count of all columns."""

    def pick(self, cells: list[str]) -> list[str]:
        """The required cells of a line, which are empty where it ends early."""
        return [cells[column] if column < len(cells) else "" for column in self.columns]


class Table:
    """The required columns of a file, read a block of lines at a time.

    NumPy parses a regular block. Any other is read cell by cell, to name what is wrong in it.
    """

    def __init__(self, content: bytes, layout: Layout, names: tuple[str, ...]) -> None:
        self._content, self._layout, self._names = content, layout, names
        hashed = (line.startswith("#") for _, line in self._lines())
        self._hash_ids = 0 not in layout.columns and all(hashed)
        self._mark = self._decimal_mark()

    def values(self) -> np.ndarray:
        """The table (n, len(names))."""
        blocks, widths, lines = [np.empty((0, len(self._names)))], dict[int, int](), self._lines()
        while block := list(itertools.islice(lines, _BLOCK)):
            values = self._parse_regular([line for _, line in block])
            if values is None:
                samples = list(self._samples(block))
                values = np.reshape([*map(self._parse, samples)], (-1, len(self._names)))
            else:
                samples = block[:1]
            for number, line in samples:
                widths.setdefault(len(_split(line.strip(" "), self._layout.separator)), number)
            blocks.append(values)
        if len(widths) > 1 and self._may_be_shifted():
            first, second, *_ = widths.values()
            raise InputError(f"lines {first} and {second} have different numbers of values")
        return np.concatenate(blocks)

    def _lines(self) -> Iterator[Line]:
        return itertools.islice(lines_of(self._content), self._layout.first, None)

    def _samples(self, lines: Iterable[Line]) -> Iterator[Line]:
        """The lines that are not comments. A `#` that may be part of a first cell is refused."""
        layout = self._layout
        for number, line in lines:
            if self._hash_ids or not line.lstrip().startswith("#") or ERROR_VALUE.match(line):
                yield number, line
                continue
            cells = cells_of(line.lstrip("# "), layout.separator)
            commented_out = 0 in layout.columns and cells and is_number(cells[0])
            if not commented_out and sum(map(is_number, layout.pick(cells))) >= 2:
                raise InputError(
                    f"line {number} begins with '#', and may be a sample or a comment: "
                    "take out the '#' to keep it, or else delete the line"
                )

    def _decimal_mark(self) -> str:
        """The decimal mark that some cell proves, such as 0.5 and unlike 1.250, or none."""
        separator = self._layout.separator
        if separator == "," and b'"' not in self._content:
            return "."
        marked = (one for one in self._lines() if "." in one[1] or "," in one[1])
        for _, line in self._samples(marked):
            cells = self._layout.pick(cells_of(line, separator))
            for mark, cell in itertools.product(".,", cells):
                if cell.count(mark) == 1 and not _THOUSANDS.fullmatch(cell):
                    return mark
        return "." if separator == "," else ""

    def _parse_regular(self, lines: list[str]) -> np.ndarray | None:
        """The values, if all lines have as many cells, and finite numbers where they are needed."""
        layout, separator, text = self._layout, self._layout.separator, "\n".join(lines)
        if not self._mark and ("." in text or "," in text):
            return None
        if "#" in text and not self._hash_ids and re.search(r"^\s*#", text, re.MULTILINE):
            return None
        count = len(_split(lines[0].strip(" "), separator))
        if count <= max(layout.columns) or (separator == " " and "\t" in text):
            return None
        if self._mark == ",":
            text, separator = text.translate(_SWAP_MARKS), separator.translate(_SWAP_MARKS)
        dtype = np.dtype([(str(n), "f8" if n in layout.columns else "U1") for n in range(count)])
        try:
            delimiter = separator.strip(" ") or None
            table = np.loadtxt(text.split("\n"), dtype, None, delimiter, ndmin=1, quotechar='"')
        except ValueError:
            return None
        values = np.column_stack([table[str(column)] for column in layout.columns])
        excess = any((table[str(n)] != "").any() for n in range(layout.width, count))
        complete = len(values) == len(lines) and np.isfinite(values).all()
        return values if complete and not excess else None

    def _parse(self, sample: Line) -> list[float]:
        """A line's values. A mark that may separate thousands is never guessed to be decimal."""
        (number, line), layout, values = sample, self._layout, []
        cells = cells_of(line, layout.separator)
        if len(cells) > layout.width:
            raise InputError(f"line {number} has {len(cells)} values for {layout.width} columns")
        for name, cell in zip(self._names, layout.pick(cells), strict=True):
            if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] != self._mark:
                raise InputError(
                    f"line {number}: {name} is {cell!r}, where '{grouped[1]}' may separate "
                    "thousands: write numbers with no such separator, or with a fourth decimal"
                )
            text = cell.translate(_SWAP_MARKS) if self._mark == "," else cell
            try:
                value = float(text.replace("−", "-").replace("_", "?"))
            except ValueError:
                found = f"is {cell[:20]!r}, not a number" if cell else "is missing"
                raise InputError(f"line {number}: {name} {found}") from None
            if not math.isfinite(value):
                raise InputError(f"line {number}: {name} is {cell[:20]!r}, which is not finite")
            values.append(value)
        return values

    def _may_be_shifted(self) -> bool:
        """Whether a number follows the required columns, as after a stray or a lost separator."""
        after, separator = max(self._layout.columns) + 1, self._layout.separator
        following = (cells_of(line, separator)[after:] for _, line in self._samples(self._lines()))
        return after < self._layout.width and any(is_number(rest[0]) for rest in following if rest)


def lines_of(content: bytes) -> Iterator[Line]:
    """The lines that are not blank."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace")
    blank = SEPARATORS + '"\xa0\n'
    return ((number, line.rstrip("\n")) for number, line in enumerate(text, 1) if line.strip(blank))


def cells_of(line: str, separator: str) -> list[str]:
    """The cells of a line, without any empty ones at its end."""
    cells = [cell.strip() for cell in _split(line.rstrip(), separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, with any decimal mark and separators of thousands."""
    return _NUMBER.fullmatch(cell) is not None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
