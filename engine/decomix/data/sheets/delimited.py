"""Delimited text, read block by block so that memory follows the table and not the file."""

import csv
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from decomix.data import limits
from decomix.data.sheets import layout
from decomix.data.sheets.cells import clean_names, clean_text, decimal_mark, is_missing, refuse_undecoded, to_numbers
from decomix.data.sheets.layout import Row
from decomix.data.sheets.sheet import HEAD_ROWS, Cells, Sheet
from decomix.errors import InputError

# Small enough for the allocator to reuse its memory; wide tables need more to spread the cost of each column.
BLOCK_BYTES = 8 * 2**20
_BLOCK_BYTES_A_COLUMN = 2400
_HEAD_BYTES = 2**16
_HEAD_LINES = 12
_CHECKED_CELLS = 500_000
_DECIMAL_POINT = re.compile(rb'\.\d+"?(?:[;\t ][-\d"]|\r?$)', re.MULTILINE)
_LINE_END = re.compile(rb"\r\n?|\n")


def blocks(path: Path, size: int) -> Generator[tuple[bytes, float]]:
    """Whole lines of a plain or gzipped file, and the share of the file that has been read."""
    source, expanded = str(path), 0
    try:
        total = path.stat().st_size
        limits.check_size(source, total, total)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            while block := stream.read(size):
                # The rest of the line, and of a quoted field that spans a few lines.
                parts, quotes = [block], block.count(b'"') if b'"' in block else 0
                while len(parts) < 20 and (len(parts) == 1 or quotes % 2):
                    parts.append(stream.readline(limits.MAX_LINE_BYTES))
                    quotes += parts[-1].count(b'"')
                    if len(parts[-1]) == limits.MAX_LINE_BYTES:
                        raise InputError(f"{source}: a line is over the limit of {limits.MAX_LINE_BYTES >> 20} MiB")
                block = b"".join(parts)
                expanded += len(block)
                limits.check_size(source, file.tell(), expanded)
                if block.find(b"\n", 0, -1) < 0:  # Lines that end in a carriage return alone.
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block, file.tell() / total
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{source}: the gzip file is truncated or damaged; copy or download it again") from error
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}") from error


def lines_of(block: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(block), "utf-8-sig", errors="replace", newline="")


class TextSheet(Sheet):
    """polars parses each block. One that it refuses, or that may be ragged, is checked line by line."""

    def __init__(self, path: Path, decimal: str | None = None) -> None:
        self.path = path
        self.source = str(path)
        self._decimal = decimal
        self._missing_words = {"NA"}
        lines = self._first_lines()
        if not any(line.strip() for line in lines):
            raise InputError(f"{path}: the file is empty")
        refuse_undecoded(self.source, lines[0][:2])
        self.separator = layout.find_separator(lines)
        numbered = list(layout.split(lines, self.separator))
        self._last_lines = [line for line, _ in numbered]
        self._top = [clean_names(row) for _, row in numbered]
        if max(map(len, self._top)) > limits.MAX_COLUMNS:
            raise InputError(f"{path}: it has more columns than the limit of {limits.MAX_COLUMNS:,}")
        self.move_header(layout.find_header(self._top))

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        with closing(blocks(self.path, _HEAD_BYTES)) as stream:
            for block, _ in stream:
                lines += islice(lines_of(block), HEAD_ROWS - len(lines))
                if len(lines) >= _HEAD_LINES or sum(map(len, lines)) > limits.MAX_LINE_BYTES:
                    break
        if max(map(len, lines), default=0) > limits.MAX_LINE_BYTES:
            raise InputError(f"{self.path}: a line is over the limit of {limits.MAX_LINE_BYTES >> 20} MiB")
        return lines

    @property
    def top(self) -> list[Row]:
        return self._top

    @cached_property
    def body(self) -> list[Row]:
        return [row for row in self._top[self._header_row + 1 :] if any(row)]

    @cached_property
    def header(self) -> Row:
        return layout.column_names(self._top[self._header_row], self.body)

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), *, skip: int = 0, distinct: bool = False) -> Cells:
        for name in (self.header[column] for column in (*text, *numbers)):
            refuse_undecoded(self.source, name)
        first = [row[column] for row in self.body[skip:][:20] for column in numbers[:100] if column < len(row)]
        self._learn(pl.Series(first, dtype=pl.String))
        labels, values, rows = [], np.empty((0, len(numbers))), 0
        for cells, share in self._parts(text, numbers, self._last_lines[self._header_row] + skip, distinct):
            end = rows + len(cells.values)
            expected = int(end / share)
            limits.check_shape(self.source, expected, len(text) + len(numbers))
            if end > len(values):  # Rows that are never written take no memory.
                written, values = values[:rows], np.empty((expected + expected // 4, len(numbers)))
                values[:rows] = written
            values[rows:end], rows = cells.values, end
            labels.append(cells.text)
        if not rows:
            raise InputError(f"{self.source}: the table is empty: there are no rows below the header")
        joined = {column: clean_text(pl.concat([part[column] for part in labels], rechunk=True)) for column in text}
        return Cells(joined, values[:rows]).without_empty_rows()

    def _parts(
        self, text: Sequence[int], numbers: Sequence[int], line: int, distinct: bool
    ) -> Iterator[tuple[Cells, float]]:
        """The rows after `line` lines, in order. The next block is read and parsed while one is being stored."""
        schema: dict[str, type[pl.DataType]] = dict.fromkeys(map(str, range(len(self.header))), pl.String)
        schema.update(dict.fromkeys(map(str, numbers), pl.Float64))
        wanted = sorted({*text, *numbers})

        def as_cells(frame: pl.DataFrame) -> Cells:
            frame = frame.unique(maintain_order=True) if distinct else frame
            labels = {column: frame.drop_in_place(str(column)) for column in text}
            if list(numbers) != sorted(numbers):
                frame = frame[[str(column) for column in numbers]]
            return Cells(labels, frame.to_numpy() if numbers else np.empty((len(labels[text[0]]), 0)))

        def parse(block: bytes, share: float) -> tuple[bytes, float, int, Cells | None]:
            frame = self._parse(block, schema, wanted, has_numbers=bool(numbers))
            return (block, share, block.count(b"\n"), None) if frame is None else (b"", share, len(frame), as_cells(frame))

        with ThreadPoolExecutor(2) as pool:
            started = (pool.submit(parse, *block) for block in self._blocks_after(line))
            pending = deque(islice(started, 2))
            while pending:
                block, share, lines, cells = pending.popleft().result()
                pending.extend(islice(started, 1))
                parts = [cells] if cells else map(as_cells, self._parse_checked(block, line, text, numbers))
                yield from ((part, share) for part in parts)
                line += lines

    def _blocks_after(self, lines: int) -> Iterator[tuple[bytes, float]]:
        for block, share in blocks(self.path, max(BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * min(len(self.header), 20_000))):
            start = 0
            while lines and (end := _LINE_END.search(block, start)):
                start, lines = end.end(), lines - 1
            if not lines and start < len(block):
                yield block[start:], share

    def _learn(self, cells: pl.Series) -> None:
        """Note how this file writes decimals and gaps."""
        self._decimal = self._decimal or decimal_mark(cells, self.separator)
        words = cells.filter(cells.str.contains(r"^[#<A-Za-z]")).unique()
        self._missing_words = self._missing_words | {word for word in words if is_missing(word)}

    def _parse(
        self, block: bytes, schema: dict[str, type[pl.DataType]], wanted: list[int], *, has_numbers: bool
    ) -> pl.DataFrame | None:
        """The block as polars reads it, unless there is any doubt about it."""
        width = len(schema)
        points_are_suspect = self._decimal == "comma" or (self._decimal is None and self.separator == ";")
        if has_numbers and points_are_suspect and _DECIMAL_POINT.search(block):
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema=schema,
                columns=None if len(wanted) == width else wanted,
                null_values=sorted(self._missing_words) if has_numbers else None,
                decimal_comma=self._decimal == "comma",
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            return None
        # polars pads a short row with nulls, and does not look past the last column asked for.
        if len(wanted) == width and not frame.to_series(-1).has_nulls():
            return frame
        return frame if _has_separators(block, self.separator, frame.height * (width - 1)) else None

    def _parse_checked(
        self, block: bytes, line: int, text: Sequence[int], numbers: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        rows = self._checked_rows(block, line)
        while batch := list(islice(rows, 1 + _CHECKED_CELLS // len(self.header))):

            def place(cell: int, batch: list[tuple[int, Row]] = batch) -> str:
                (line, row), column = batch[cell // len(numbers)], numbers[cell % len(numbers)]
                return f"{self.source}, line {line} ({row[0][:30]}), column {self.header[column] or column + 1!r}"

            cells = pl.Series([row[column] for _, row in batch for column in numbers], dtype=pl.String)
            self._learn(cells)
            values = to_numbers(cells, self._decimal, place, percent=self.percent).to_numpy()
            columns = dict(zip(numbers, values.reshape(len(batch), -1).T, strict=True))
            labels = {column: [row[column] for _, row in batch] for column in text}
            yield pl.DataFrame({str(column): cells for column, cells in sorted((columns | labels).items())})

    def _checked_rows(self, block: bytes, above: int) -> Iterator[tuple[int, Row]]:
        width = len(self.header)
        named = max((index + 1 for index, name in enumerate(self.header) if name), default=1)
        line = above + 1
        try:
            for end, row in layout.split(lines_of(block), self.separator):
                if any(map(str.strip, row)) and not row[0].startswith("```"):
                    if len(row) < named or any(map(str.strip, row[width:])):
                        cause = "a quote is not closed" if above + end > line else "the table is ragged"
                        raise InputError(
                            f"{self.source}, line {line} ({row[0][:30]!r}): {cause}: "
                            f"this row has {len(row)} fields and the header has {named}"
                        )
                    yield line, row if len(row) >= width else row + [""] * (width - len(row))
                line = above + end + 1
        except csv.Error as error:
            raise InputError(f"{self.source}, line {line}: {error}") from error


def _has_separators(block: bytes, separator: str, expected: int) -> bool:
    characters = np.frombuffer(block, np.uint8)
    separators = characters == ord(separator)
    if b'"' in block:
        separators &= ~np.logical_xor.accumulate(characters == ord('"'))
    return int(np.count_nonzero(separators)) == expected
