"""The equality deletes of many commits, applied in one join.

Each commit of a streaming writer may delete from any older file. Joined commit by commit, the keys of the whole table
would be read again for each. So one join finds the rows that any of the commits deletes, and only those rows' keys are
then looked up among the deleted keys, to learn which commit came first.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import BitMap64

from icewright.datafiles.positions import bitmap_of, split_by
from icewright.format.delete_index import DeleteIndex, EqualityScope, KeySet
from icewright.format.files import ContentFile
from icewright.format.types import ROW_ADDRESS, Struct
from icewright.lazy import pc
from icewright.runtime.pool import pack_in_order
from icewright.scan.changes.chosen_rows import chosen_batches
from icewright.scan.changes.row_keys import row_keys
from icewright.scan.context import ScanContext
from icewright.scan.deletes.equality import KeyJoin, scopes_of
from icewright.scan.deletes.keys import KeyBatch, Keys
from icewright.scan.deletes.resolve import DeletedRows
from icewright.scan.rows import POSITION_BITS, positions_by_file

_BYTES_PER_KEY = 90
"""Beside the key itself, for Arrow's hash table and the arrays that order the deletes."""


def deleted_by_sequence_number(
    scan_context: ScanContext, data: Sequence[ContentFile], deletes: Sequence[ContentFile], memory: int
) -> Mapping[int, DeletedRows] | None:
    """The rows that the deletes of each data sequence number are the first of their key set to match.

    None if the deleted keys do not fit in `memory`.
    """
    found: dict[int, DeletedRows] = defaultdict(dict)
    for key_set, scope in DeleteIndex.build(scan_context.metadata, data, deletes).key_sets.items():
        join = _Join(scan_context, key_set, scope)
        if not join.load(memory):
            return None
        for sequence_number, addresses in join.first_matches():
            for number, positions in positions_by_file(addresses):
                found[sequence_number].setdefault(scope.data[number], BitMap64()).update(bitmap_of(positions))
    return found


class _Join:
    def __init__(self, scan_context: ScanContext, key_set: KeySet, scope: EqualityScope) -> None:
        self._scan_context, self._scope, self._scopes = scan_context, scope, scopes_of(key_set, scope)
        stage = scan_context.pool.stage("Reading deletes", len(scope.data) + len(scope.deletes))
        self._join = KeyJoin(scan_context, key_set.ids, self._scopes, stage)
        self._keys = Keys(scan_context.metadata, key_set.ids)
        self._deleted: list[KeyBatch] = []

    def load(self, memory: int) -> bool:
        """The keys are there three times at the peak: as read, as bytes, and in a hash table."""
        room = memory - _BYTES_PER_KEY * sum(file.record_count for file in self._scope.deletes)
        if room >= 0:
            with closing(self._join.batches(self._scope.deletes)) as batches:
                for batch in batches:
                    self._deleted.append(batch)
                    if (room := room - 3 * batch.size) < 0:
                        break
        return room >= 0

    def first_matches(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """A sequence number, and the addresses of rows that no earlier delete matches."""
        data, count = self._scope.data, sum(batch.rows for batch in self._deleted)
        matched = self._join.deleted_positions(data, lambda: (batch for batch in self._deleted), count)
        if not matched:
            return
        keys, sequence_numbers = zip(*map(_keys_and_numbers, self._deleted), strict=True)
        encoded = pa.concat_arrays(keys).dictionary_encode()
        numbers, ranks = np.unique(np.concatenate(sequence_numbers), return_inverse=True)
        # Sorted by key and then by age, the first delete after a row is one search away.
        deletes = np.sort(encoded.indices.to_numpy().astype(np.int64) * len(numbers) + ranks)
        first_ranks = np.searchsorted(numbers, [file.data_sequence_number for file in data], side="right")
        batches = self._matched_keys({data[number]: matched[number] for number in sorted(matched)})
        for run in pack_in_order(batches, len, count, count):  # Each look-up hashes the deleted keys anew.
            rows = pa.concat_batches(run)
            labels = pc.index_in(rows["key"], encoded.dictionary).to_numpy().astype(np.int64)
            addresses = rows["address"].to_numpy()
            first = deletes[np.searchsorted(deletes, labels * len(numbers) + first_ranks[addresses >> POSITION_BITS])]
            yield from split_by(numbers[first % len(numbers)], addresses)

    def _matched_keys(self, positions: DeletedRows) -> Iterator[pa.RecordBatch]:
        data = self._scope.data
        scopes = np.array([self._scopes[file.partition] if self._scopes else 0 for file in data], np.int64)

        def keyed(batch: pa.RecordBatch) -> pa.RecordBatch:
            *arrays, addresses = batch.columns
            columns = [*self._keys.columns(arrays), pa.array(scopes[addresses.to_numpy() >> POSITION_BITS])]
            return pa.record_batch({"key": row_keys(columns, batch.num_rows), "address": addresses})

        scan_context = replace(self._scan_context, numbers={file: number for number, file in enumerate(data)})
        return chosen_batches(scan_context, positions, Struct((*self._keys.schema.fields, ROW_ADDRESS)), keyed)


def _keys_and_numbers(batch: KeyBatch) -> tuple[pa.Array, NDArray[np.int64]]:
    _, _, rows, scopes, sequence_numbers = np.array(batch.spans, np.int64).reshape(-1, 5).T
    return row_keys([*batch.columns, pa.array(np.repeat(scopes, rows))], batch.rows), np.repeat(sequence_numbers, rows)
