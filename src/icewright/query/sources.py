"""Rows from outside any table, offered to DuckDB: Arrow data, or a Parquet, CSV or JSON Lines file."""

import codecs
import gzip
import os
import re
from typing import Any

from icewright.errors import InvalidRequestError
from icewright.format.types import Field, Primitive, Struct
from icewright.query.fitting import fitted_sql, require_fit
from icewright.scan.engine import Engine, literal, quoted
from icewright.units import KIB

_KINDS = {".parquet": "parquet", ".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_KINDS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")
_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'"[^"]*"')
_HEAD_BYTES = 256 * KIB


def _kind_of(path: str) -> str | None:
    name = path.lower().removesuffix(".gz")
    return None if name.endswith(".metadata.json") else _KINDS.get(os.path.splitext(name)[1])


def is_data_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and _kind_of(os.fspath(value)) is not None and not os.path.isdir(value)


def register_source(engine: Engine, name: str, source: Any, like: Struct | None = None) -> None:
    """In a text file, a column named as one of `like` is read in that one's type, so that nothing is guessed."""
    if not is_data_file(source):
        with engine.reporting():
            engine.connection.register(name, source)
        return
    path = os.path.expanduser(source)
    if not os.path.isfile(path):
        raise InvalidRequestError(f"There is no file {path}")
    try:
        _register_file(engine, quoted(name), path, {field.name.lower(): field for field in (like or Struct(())).fields})
    except (InvalidRequestError, OSError, EOFError) as error:
        raise InvalidRequestError(f"Cannot read {path}: {_short(error)}") from error


def _short(error: Exception) -> str:
    """DuckDB goes on to suggest options of its own reader, which nobody here can set."""
    return " ".join(re.split(r"\n\s*(?:Possible|The search space|Try |file = )", str(error))[0].split())


def _register_file(engine: Engine, name: str, path: str, known: dict[str, Field]) -> None:
    exact = literal(re.sub(r"[*?\[]", r"[\g<0>]", os.path.abspath(path)))  # The reader takes a pattern.
    kind = _kind_of(path)
    if kind == "parquet":
        engine.execute(f"CREATE TEMP VIEW {name} AS FROM read_parquet({exact}, hive_partitioning = false)")
        return
    options = f"{exact}, hive_partitioning = false, sample_size = -1" + (_csv_options(path) if kind == "csv" else "")
    found = dict(engine.check(f"FROM read_{kind}({options})"))
    matched = {column: field for column in found if (field := known.get(column.strip().lower()))}
    for column, field in matched.items():
        is_nested = not isinstance(field.type, Primitive) or field.type.kind == "variant"
        found[column] = "JSON" if is_nested else "VARCHAR"
    types = ", ".join(f"{literal(column)}: {literal(type_)}" for column, type_ in found.items())
    reader = f"read_{kind}({options}, {'types' if kind == 'csv' else 'columns'} = {{{types}}})"
    values = {column: fitted_sql(engine, quoted(column), found[column], field) for column, field in matched.items()}
    columns = ", ".join(f"{values.get(column, quoted(column))} AS {quoted(column.strip())}" for column in found)
    engine.execute(f"CREATE TEMP TABLE {name} AS FROM {reader}")
    require_fit(engine, {matched[column].name: value for column, value in values.items()}, name)
    engine.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT {columns} FROM {name}")


def _csv_options(path: str) -> str:
    """The first line is the header, and tells the delimiter. DuckDB's own guess may skip lines that do not fit it."""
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
    delimiter = declared[1] if declared else max(_DELIMITERS, key=_QUOTED.sub("", lines[skip]).count)
    return (
        f", header = true, skip = {skip}, delim = {literal(delimiter)}, quote = '\"', escape = '\"', comment = ''"
        f", encoding = '{encoding}', allow_quoted_nulls = false"
    )
