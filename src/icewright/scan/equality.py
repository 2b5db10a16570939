"""Equality deletes to dead positions, by one join for each set of key columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from icewright.errors import DamagedTableError
from icewright.format.arrow import arrow_type, as_integers, column_at, float_bits
from icewright.format.delete_scope import KeyReach, KeySet, key_paths
from icewright.format.files import Content, ContentFile
from icewright.format.metadata import TableMetadata
from icewright.format.types import dotted_name, schema_of_paths
from icewright.runtime.pool import runs_of
from icewright.runtime.progress import Stage
from icewright.scan.engine import Engine
from icewright.scan.reading import Reading
from icewright.scan.rows import POSITION_BITS, addresses, positions_by_file

_ROWS_PER_TASK = 1 << 18
_FILES_PER_TASK = 64


def comparable(array: pa.Array) -> pa.Array:
    """The keys in a type that DuckDB holds exactly, and that is equal where Java's keys are."""
    if pa.types.is_floating(array.type):
        return float_bits(array)
    if pa.types.is_temporal(array.type):
        return as_integers(array)
    if pa.types.is_null(array.type):
        return array.cast(pa.int8())
    return array.cast(pa.binary()) if pa.types.is_string(array.type) else array


def join_engine(reading: Reading) -> Engine:
    engine = Engine(reading.pool.resources)
    engine.keep_join_order()
    engine.ignore_row_order()
    return engine


class Keys:
    """Reads the key columns of data files and delete files alike, each in its widest type."""

    def __init__(self, metadata: TableMetadata, ids: Sequence[int]) -> None:
        # A key column that was dropped is missing from later files, even if it used to be required.
        self._paths = [tuple(replace(step, required=False) for step in path) for path in key_paths(metadata, ids)]
        self._schema = schema_of_paths(self._paths)
        self.names = [dotted_name(path) for path in self._paths]
        self.types = [comparable(pa.nulls(0, arrow_type(path[-1].type))).type for path in self._paths]

    def read(self, reading: Reading, file: ContentFile) -> Iterator[tuple[int, list[pa.Array]]]:
        """The position of each batch, and its keys."""
        is_delete = file.content != Content.DATA
        with reading.open(file, whole=is_delete) as opened:
            if is_delete and not opened.stored_ids() >= {path[-1].id for path in self._paths}:
                raise DamagedTableError(f"The equality delete file {file.path} lacks one of its key columns")
            for position, _, arrays in opened.read(self._schema.fields):
                reading.pool.checkpoint()
                batch = pa.RecordBatch.from_arrays(arrays, [str(at) for at in range(len(arrays))])
                yield position, [comparable(column_at(batch, self._schema, path)) for path in self._paths]


Tagger = Callable[[int, ContentFile, int, int], NDArray[np.int64]]
"""From a file's number, the file, a first position and a row count, to one number for each row."""


def _addresses(number: int, _: ContentFile, position: int, rows: int) -> NDArray[np.int64]:
    return addresses(number, position, rows)


def _ages(_: int, file: ContentFile, __: int, rows: int) -> NDArray[np.int64]:
    return np.full(rows, file.age, np.int64)


class KeyJoin:
    """Each side is a stream of (keys, scope, tag). A scope is the number of a partition."""

    def __init__(self, reading: Reading, key_set: KeySet, reach: KeyReach, stage: Stage) -> None:
        self._reading, self._reach, self._stage = reading, reach, stage
        self._keys = Keys(reading.metadata, key_set.ids)
        partitions = set() if key_set.is_global else {file.partition for file in (*reach.data, *reach.deletes)}
        self._scopes = {partition: number for number, partition in enumerate(partitions)}
        self._is_scoped = len(partitions) > 1
        columns = [(f"key{at}", type_) for at, type_ in enumerate(self._keys.types)]
        columns += [("scope", pa.int64())] if self._is_scoped else []
        self._schema = pa.schema([*columns, ("tag", pa.int64())])
        self._columns = ", ".join(name for name, _ in columns)
        self._condition = " AND ".join(f"l.{name} IS NOT DISTINCT FROM r.{name}" for name, _ in columns)

    def dead_positions(self, engine: Engine) -> Iterator[tuple[ContentFile, NDArray[np.int64]]]:
        """Positions of rows whose key was deleted after they were written. A file may come up more than once."""
        data = self._reach.data
        ages = np.array([file.age for file in data], np.int64)
        engine.register("data", self._schema, lambda: self._batches(data, _addresses))
        engine.register("deletes", self._schema, lambda: self._batches(self._reach.deletes, _ages))
        _, batches = engine.query(
            f"SELECT l.tag, r.latest FROM data l "
            f"JOIN (SELECT {self._columns}, max(tag) AS latest FROM deletes GROUP BY ALL) r ON {self._condition}"
        )
        for batch in batches:
            found, latest = (column.to_numpy() for column in batch.columns)
            for number, positions in positions_by_file(found[ages[found >> POSITION_BITS] < latest]):
                yield data[number], positions

    def matching_deletes(self, engine: Engine) -> list[ContentFile]:
        """Those with a key that some older row has."""
        deletes = self._reach.deletes
        engine.register("data", self._schema, lambda: self._batches(self._reach.data, _ages))
        engine.register("deletes", self._schema, lambda: self._batches(deletes, _addresses))
        # Each key is reduced to its oldest row first, since a key that is upserted n times would give n squared pairs.
        found = engine.execute(
            f"WITH keys AS MATERIALIZED (FROM deletes), oldest AS ("
            f"  SELECT {self._columns}, min(tag) AS age FROM data l SEMI JOIN keys r ON {self._condition} GROUP BY ALL"
            f") SELECT l.tag >> {POSITION_BITS}, min(r.age) FROM keys l JOIN oldest r ON {self._condition} GROUP BY ALL"
        )
        return [deletes[number] for number, age in found if age < deletes[number].age]

    def _batches(self, files: Sequence[ContentFile], tagger: Tagger) -> Iterator[pa.RecordBatch]:
        def read(run: list[tuple[int, ContentFile]]) -> list[pa.RecordBatch]:
            batches = [batch for number, file in run for batch in self._tagged(number, file, tagger)]
            self._stage.advance(len(run))
            return [pa.concat_batches(batches)] if len(run) > 1 and batches else batches

        def rows(run: list[tuple[int, ContentFile]]) -> int:
            return max(sum(file.record_count for _, file in run), _ROWS_PER_TASK)

        pool = self._reading.pool
        runs = runs_of(
            enumerate(self._reading.prefetched(files)),
            lambda item: item[1].record_count,
            _ROWS_PER_TASK,
            _FILES_PER_TASK,
        )
        window = 2 * pool.resources.threads * _ROWS_PER_TASK
        for batches in pool.map(read, runs, weight=rows, window=window):
            yield from batches

    def _tagged(self, number: int, file: ContentFile, tagger: Tagger) -> Iterator[pa.RecordBatch]:
        for position, keys in self._keys.read(self._reading, file):
            rows = len(keys[0])
            scope = [np.full(rows, self._scopes[file.partition], np.int64)] if self._is_scoped else []
            yield pa.RecordBatch.from_arrays([*keys, *scope, tagger(number, file, position, rows)], schema=self._schema)
