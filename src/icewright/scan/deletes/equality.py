"""Equality deletes to deleted positions, by one join for each set of key columns."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
from pyroaring import BitMap64

from icewright import native
from icewright.format.delete_index import EqualityScope, KeySet
from icewright.format.files import ContentFile
from icewright.format.partitioning import Partition
from icewright.runtime.memory import Use
from icewright.runtime.pool import pack_in_order
from icewright.runtime.progress import Stage
from icewright.scan.context import ScanContext
from icewright.scan.deletes.keys import KeyBatch, KeyBatches, Keys
from icewright.units import MIB

if TYPE_CHECKING:
    from icewright.scan.deletes.sql_join import SqlJoin

Result = TypeVar("Result")

_ROWS_PER_TASK, _FILES_PER_TASK = 1 << 18, 256
_STORED_BYTES_PER_ROW = 64
"""A file of wider rows counts as more rows, which bounds the bytes that are fetched ahead for a task."""
_KEY_BYTES_AHEAD = 16 * MIB
"""For each task. The join takes keys about as fast as they are read."""


def _index_bytes(keys: int) -> int:
    """What an index takes at its peak, while it is built, beside the keys themselves.

    The core then holds each key's entry of 16 bytes twice, and up to 8 bytes of filter and table for it.
    """
    return keys * (44 if native.is_enabled() else 90)


def scopes_of(key_set: KeySet, scope: EqualityScope) -> dict[Partition, int]:
    """A number for each partition, or none if keys need not be told apart by partition."""
    if key_set.is_global:
        return {}
    runs = groupby(chain(scope.data, scope.deletes), attrgetter("partition"))
    partitions = dict.fromkeys(partition for partition, _ in runs)
    return {} if len(partitions) < 2 else {each: at for at, each in enumerate(partitions)}


def _united(parts: Iterable[tuple[int, BitMap64]]) -> dict[int, BitMap64]:
    deleted: dict[int, BitMap64] = {}
    for number, positions in parts:
        if number in deleted:
            deleted[number] |= positions
        else:
            deleted[number] = positions
    return deleted


class KeyJoin:
    def __init__(
        self, scan_context: ScanContext, ids: Sequence[int], scopes: Mapping[Partition, int], stage: Stage
    ) -> None:
        self._scan_context, self._pool, self._scopes, self._stage = scan_context, scan_context.pool, scopes, stage
        self._keys = Keys(scan_context.metadata, ids)

    def batches(self, files: Sequence[ContentFile]) -> Generator[KeyBatch, None, None]:
        """The keys of these files, read on all threads and handed over in order."""
        with self._scan_context.read_ahead(self._keys.schema) as room:
            yield from self._pool.chain(
                self._read,
                self._runs(files),
                ahead=min(room.bytes_per_file, _KEY_BYTES_AHEAD),
                weight=lambda batch: batch.size,
                at_once=room.open_files,
            )

    def deleted_positions(
        self, data: Sequence[ContentFile], deleted_keys: KeyBatches, count: int
    ) -> dict[int, BitMap64]:
        """By each file's place in `data`, the rows whose key was deleted later. There are `count` deleted keys."""
        if native.is_enabled():
            from icewright.scan.deletes.native_index import NativeIndex

            with self._in_memory(deleted_keys, count) as held:
                if held is not None:
                    return _united(self._looked_up(data, NativeIndex(self._pool, held).deleted))
        elif len(self._keys.types) == 1 and pa.types.is_integer(self._keys.types[0]):
            from icewright.scan.deletes.key_index import IntegerIndex

            with self._in_memory(deleted_keys, count) as held:
                if held is not None:
                    return _united(self._looked_up(data, IntegerIndex(held).deleted))
        return _united(self._in_sql().deleted(data, partial(self.batches, data), deleted_keys))

    def matching_deletes(self, scope: EqualityScope) -> list[ContentFile]:
        """Those with a key that some older row has."""
        return [scope.deletes[number] for number in sorted(self._matching(scope.data, scope.deletes))]

    def _matching(self, data: Sequence[ContentFile], deletes: Sequence[ContentFile]) -> set[int]:
        deleted_keys = partial(self.batches, deletes)
        if native.is_enabled():
            from icewright.scan.deletes.native_index import NativeIndex

            with self._in_memory(deleted_keys, sum(delete.record_count for delete in deletes)) as held:
                if held is not None:
                    index = NativeIndex(self._pool, held)
                    deque(self._looked_up(data, index.note_rows), maxlen=0)
                    return set(index.matching())
        return set(self._in_sql().matching(deletes, partial(self.batches, data), deleted_keys))

    @contextmanager
    def _in_memory(self, deleted_keys: KeyBatches, count: int) -> Iterator[list[KeyBatch] | None]:
        """All the keys, under a lease that has room for their index too. None if they outgrow it."""
        with self._pool.memory.lease(Use.EQUALITY_JOIN) as lease:
            held, room = [], lease.size - _index_bytes(count)
            if room >= 0:
                with closing(deleted_keys()) as batches:
                    for batch in batches:
                        held.append(batch)
                        if (room := room - batch.size) < 0:
                            break
            try:
                yield held if room >= 0 else None
            finally:
                held.clear()

    def _in_sql(self) -> "SqlJoin":
        from icewright.scan.deletes.sql_join import SqlJoin

        return SqlJoin(self._pool.resources, self._keys.types, is_scoped=bool(self._scopes))

    def _looked_up(
        self, data: Sequence[ContentFile], look_up: Callable[[KeyBatch], Iterable[Result]]
    ) -> Iterator[Result]:
        """Each batch is looked up by the thread that has just decoded it."""

        def task(run: list[tuple[int, ContentFile]]) -> list[Result]:
            return [found for batch in self._read(run) for found in look_up(batch)]

        return chain.from_iterable(self._pool.map(task, self._runs(data)))

    def _runs(self, files: Sequence[ContentFile]) -> Iterator[list[tuple[int, ContentFile]]]:
        def weight(item: tuple[int, ContentFile]) -> int:
            return max(item[1].record_count, item[1].size // _STORED_BYTES_PER_ROW)

        return pack_in_order(enumerate(self._scan_context.prefetched(files)), weight, _ROWS_PER_TASK, _FILES_PER_TASK)

    def _read(self, run: list[tuple[int, ContentFile]]) -> Iterator[KeyBatch]:
        yield from self._keys.batches(self._scan_context, [file for _, file in run], run[0][0], self._scopes)
        self._stage.advance(len(run))
