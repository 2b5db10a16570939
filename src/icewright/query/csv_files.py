"""CSV files as people save them, made fit for DuckDB's reader."""

import codecs
import csv
import gzip
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

from icewright.errors import InvalidRequestError
from icewright.scan.engine import literal
from icewright.units import KIB, counted

_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'"[^"]*"')
_HEAD_BYTES = 256 * KIB


class Dialect(NamedTuple):
    delimiter: str
    encoding: str = "utf-8"
    lines_before_header: int = 0

    @classmethod
    def of(cls, path: str) -> "Dialect":
        """The first line is the header, and tells the delimiter. DuckDB's own guess may skip lines that do not fit."""
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(codecs.BOM_UTF16_BE):
            raise InvalidRequestError("it is in big-endian UTF-16; save it as UTF-8")
        encoding = "utf-16" if head.startswith(codecs.BOM_UTF16_LE) else "utf-8"
        lines = re.split(r"\r\n|\r|\n", head.decode(encoding, errors="replace").removeprefix("\ufeff"))
        declared = re.fullmatch(r"sep=(.)\s*", lines[0])
        skip = next((at for at, line in enumerate(lines) if line.strip() and not (declared and at == 0)), None)
        if skip is None:
            raise InvalidRequestError("it is empty")
        return cls(
            declared[1] if declared else max(_DELIMITERS, key=_QUOTED.sub("", lines[skip]).count), encoding, skip
        )

    @property
    def options(self) -> str:
        return (
            f", header = true, skip = {self.lines_before_header}, delim = {literal(self.delimiter)}, quote = '\"'"
            f", escape = '\"', comment = '', encoding = '{self.encoding}', allow_quoted_nulls = false"
        )


def tidied(path: str, dialect: Dialect, output: IO[str]) -> Dialect:
    """Copies the records, with one kind of line end and no blank line. One that does not fit is named by its line.

    This is slow, and so only for a file that DuckDB has refused, which it does without saying why.
    """
    encoding = "utf-8-sig" if dialect.encoding == "utf-8" else dialect.encoding
    width = 0
    try:
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rt", encoding=encoding, newline="") as file:
            for number, text, values in _records(file, dialect):
                if width != 1 and not text.strip(" \r\n"):
                    continue
                if (count := len(values) or 1) != (width := width or count):
                    raise InvalidRequestError(
                        f"line {number:,} has {counted(count, 'value')}, and the header, which must be first, {width}"
                    )
                output.write(text.rstrip("\r\n") + "\n")
    except UnicodeDecodeError:
        raise InvalidRequestError("it is not UTF-8 text; save it as UTF-8") from None
    output.flush()
    return Dialect(dialect.delimiter)


def _records(file: IO[str], dialect: Dialect) -> Iterator[tuple[int, str, list[str]]]:
    """The first line of each record, its text and its values. Only the text tells a null from an empty string."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(file, dialect.lines_before_header, None):
            taken.append(line)
            yield line

    number = dialect.lines_before_header + 1
    try:
        for values in csv.reader(lines(), delimiter=dialect.delimiter, strict=True):
            yield number, "".join(taken), values
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InvalidRequestError(f"the record that starts on line {number:,} is not valid CSV: {error}") from None
