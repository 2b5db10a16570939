"""Rows of many partitions to files. They are sorted out first, so only one partition's writer is ever open."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO

import numpy as np
import pyarrow as pa

from icewright.datafiles.positions import split_by
from icewright.datafiles.writer import Destination, write_batches
from icewright.errors import AccessError, InvalidRequestError
from icewright.format.arrow import column_at, row_labels, to_values
from icewright.format.files import ContentFile
from icewright.format.partitioning import Partition, PartitionSpec
from icewright.format.types import Struct, walk


def require_sources(spec: PartitionSpec, schema: Struct) -> None:
    """Refuse a spec whose values cannot be worked out from rows of this schema."""
    spec.require_writable()
    present = {path[-1].id for path in walk(schema)}
    for member in spec.fields:
        if member.transform.name != "void" and member.source[-1].id not in present:
            raise InvalidRequestError(
                f"Partition field '{member.name}' of spec {spec.id} needs a column that was dropped"
            )


def split_by_partition(
    batch: pa.RecordBatch, schema: Struct, spec: PartitionSpec
) -> Iterator[tuple[Partition, pa.RecordBatch]]:
    values = [
        pa.nulls(batch.num_rows, pa.int32())
        if member.transform.name == "void"
        else member.transform.apply(member.source_type, column_at(batch, schema, member.source))
        for member in spec.fields
    ]
    labels = row_labels(values) if values else np.zeros(batch.num_rows, np.int64)
    for _, rows in split_by(labels, np.arange(batch.num_rows)):
        first = [
            to_values(member.type, array.slice(rows[0], 1))[0]
            for member, array in zip(spec.fields, values, strict=True)
        ]
        yield Partition(spec.id, tuple(first)), batch if len(rows) == batch.num_rows else batch.take(rows)


class Shelves:
    """Batches by partition: in memory up to a budget, and beyond it in one nameless temporary file."""

    def __init__(self, budget: int, temp_dir: str) -> None:
        self._budget, self._temp_dir = budget, temp_dir
        self._in_memory: dict[Partition, list[pa.RecordBatch]] = defaultdict(list)
        self._on_disk: dict[Partition, list[tuple[int, int]]] = defaultdict(list)
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._schema: pa.Schema = None
        self.rows: Counter[Partition] = Counter()

    def add(self, partition: Partition, batch: pa.RecordBatch) -> None:
        self._schema = batch.schema
        self._in_memory[partition].append(batch)
        self.rows[partition] += batch.num_rows
        self._bytes += batch.nbytes + 512 * batch.num_columns  # Each array is an object, however few its rows.
        if self._bytes > self._budget:
            self._spill()

    def take(self, partition: Partition) -> Iterator[pa.RecordBatch]:
        for offset, size in self._on_disk.pop(partition, ()):
            assert self._file
            with self._reporting():
                data = os.pread(self._file.fileno(), size, offset)
            yield pa.ipc.read_record_batch(pa.py_buffer(data), self._schema)
        yield from self._in_memory.pop(partition, ())

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        with self._reporting():
            self._file = self._file or tempfile.TemporaryFile(dir=self._temp_dir, buffering=0)  # noqa: SIM115
            while self._in_memory:
                partition, batches = self._in_memory.popitem()
                data = memoryview(pa.concat_batches(batches).serialize())
                self._on_disk[partition].append((self._file.tell(), len(data)))
                while data:
                    data = data[self._file.write(data) :]
        self._bytes = 0

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise AccessError(f"Cannot use the temporary directory {self._temp_dir}: {error.strerror}") from error


def write_partitioned(to: Destination, spec: PartitionSpec, batches: Iterable[pa.RecordBatch]) -> list[ContentFile]:
    """Files for rows of any partitions of `spec`, given in the layout's schema."""
    if spec.is_unpartitioned:
        return write_batches(to, Partition(spec.id, (None,) * len(spec.fields)), batches)
    with shelved(to, spec, batches) as shelves:
        return [file for p, rows in shelves.rows.items() for file in write_batches(to, p, shelves.take(p), rows)]


@contextmanager
def shelved(to: Destination, spec: PartitionSpec, batches: Iterable[pa.RecordBatch]) -> Iterator[Shelves]:
    with closing(Shelves(to.memory // 4, to.pool.resources.temp_dir)) as shelves:
        for batch in batches:
            to.pool.checkpoint()
            for partition, part in split_by_partition(batch, to.spec.layout.schema, spec):
                shelves.add(partition, part)
        yield shelves
