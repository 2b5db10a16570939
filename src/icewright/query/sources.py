"""Rows from outside any table, offered to DuckDB: Arrow data, or a Parquet, CSV or JSON Lines file."""

import os
import re
from contextlib import ExitStack
from tempfile import NamedTemporaryFile
from typing import Any

from icewright.errors import InvalidRequestError
from icewright.format.types import Field, Primitive, Struct
from icewright.query.csv_files import Dialect, tidied
from icewright.query.fitting import fitted_sql, require_fit
from icewright.scan.engine import Engine, literal, quoted

_KINDS = {".parquet": "parquet", ".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_KINDS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")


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


def _exactly(path: str) -> str:
    """DuckDB's readers take a pattern, and would make columns of directories such as `a=1`."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", os.path.abspath(path))) + ", hive_partitioning = false"


def _register_file(engine: Engine, name: str, path: str, known: dict[str, Field]) -> None:
    kind = _kind_of(path)
    if kind == "parquet":
        engine.execute(f"CREATE TEMP VIEW {name} AS FROM read_parquet({_exactly(path)})")
        return
    with ExitStack() as stack:
        dialect = Dialect.of(path) if kind == "csv" else None
        options = f"{_exactly(path)}, sample_size = -1{dialect.options if dialect else ''}"
        try:
            found = engine.check(f"FROM read_{kind}({options})")
        except InvalidRequestError:
            if dialect is None:
                raise
            copy = stack.enter_context(NamedTemporaryFile("w", encoding="utf-8", newline="", dir=engine.temp_dir))
            options = f"{_exactly(copy.name)}, sample_size = -1{tidied(path, dialect, copy).options}"
            found = engine.check(f"FROM read_csv({options})")
        _load_text(engine, name, kind, options, dict(found), known)


def _load_text(
    engine: Engine, name: str, kind: str | None, options: str, found: dict[str, str], known: dict[str, Field]
) -> None:
    """`found` has the type that DuckDB guesses for each column."""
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
