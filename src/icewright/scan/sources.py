"""Rows from outside any table, offered to DuckDB: Arrow data, or a Parquet, CSV or JSON Lines file."""

import os
from typing import Any

import pyarrow as pa

from icewright.errors import InvalidRequestError
from icewright.scan.engine import Engine, literal, quoted

_READERS = {
    ".parquet": "read_parquet",
    ".csv": "read_csv",
    ".tsv": "read_csv",
    ".txt": "read_csv",
    ".jsonl": "read_json",
    ".ndjson": "read_json",
    ".json": "read_json",
}


def _reader_of(path: str) -> str | None:
    name = path.lower().removesuffix(".gz")
    return None if name.endswith(".metadata.json") else _READERS.get(os.path.splitext(name)[1])


def is_data_file(value: Any) -> bool:
    return (
        isinstance(value, str | os.PathLike) and _reader_of(os.fspath(value)) is not None and not os.path.isdir(value)
    )


def register_source(engine: Engine, name: str, source: Any) -> None:
    if not is_data_file(source):
        if isinstance(source, pa.RecordBatchReader):
            source = source.read_all()  # A query may read its source twice.
        engine.connection.register(name, source)
        return
    path = os.path.expanduser(source)
    if not os.path.isfile(path):
        raise InvalidRequestError(f"There is no file {path}")
    engine.execute(f"CREATE TEMP VIEW {quoted(name)} AS FROM {_reader_of(path)}({literal(path)})")
