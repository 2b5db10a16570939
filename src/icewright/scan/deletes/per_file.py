"""Equality deletes applied the plain way, one data file at a time. It is the reference that the join is tested against.

So it shares only the choice of key columns with the join. It states the scope for itself, uses no bounds, and
reads every file through Arrow.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
from pyroaring import BitMap64

from icewright.datafiles.positions import bitmap_of
from icewright.errors import DamagedTableError
from icewright.format.arrow import row_labels
from icewright.format.files import Content, ContentFile
from icewright.format.types import walk
from icewright.lazy import pc
from icewright.scan.context import ScanContext
from icewright.scan.deletes.keys import Keys

_TINY_BYTES = 1 << 16
_OPENING = threading.Lock()
"""Opening tiny files is mostly Python. Threads that do it together lose more to the interpreter lock than they gain."""


def matching_positions(scan_context: ScanContext, file: ContentFile, deletes: Sequence[ContentFile]) -> BitMap64:
    by_ids = defaultdict(list)
    for delete in deletes:
        is_global = scan_context.metadata.specs[delete.partition.spec_id].is_unpartitioned
        if file.data_sequence_number < delete.data_sequence_number and (
            is_global or delete.partition == file.partition
        ):
            by_ids[delete.equality_ids].append(delete)
    deleted = BitMap64()
    for ids, applying in by_ids.items():
        keys = Keys(scan_context.metadata, ids)
        batches = list(_read(scan_context, keys, file))
        are_tiny = not scan_context.storage.is_remote and all(delete.size < _TINY_BYTES for delete in applying)
        with _OPENING if are_tiny else nullcontext():
            batches += (batch for delete in applying for batch in _read(scan_context, keys, delete))
        if batches:
            deleted |= _found_again(
                [pa.concat_arrays(parts) for parts in zip(*batches, strict=True)], file.record_count
            )
    return deleted


def _found_again(columns: list[pa.Array], rows: int) -> BitMap64:
    """Those of the first `rows` keys that are also among the rest."""
    if len(columns[0]) > 2 * rows:  # Labelling many keys that cannot match would take most of the time.
        could_match = pc.is_in(columns[0], value_set=columns[0][:rows])
        columns = [column.filter(could_match) for column in columns]
    labels = row_labels(columns)
    return bitmap_of(np.flatnonzero(np.isin(labels[:rows], labels[rows:])))


def _read(scan_context: ScanContext, keys: Keys, file: ContentFile) -> Iterator[list[pa.Array]]:
    is_delete = file.content != Content.DATA
    scan_context.pool.bytes_read.add(arrow=file.size)
    with scan_context.open(file, whole=is_delete) as opened:
        if is_delete and not opened.stored_ids() >= {path[-1].id for path in walk(keys.schema)}:
            raise DamagedTableError(f"The equality delete file {file.path} lacks one of its key columns")
        for _, _, arrays in opened.read(keys.schema.fields):
            scan_context.pool.checkpoint()
            yield keys.columns(arrays)
