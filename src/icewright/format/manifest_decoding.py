"""The entries of a manifest, with everything that they inherit filled in (table specification: Manifests)."""

import io
import json
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from enum import IntEnum
from functools import lru_cache
from itertools import chain, starmap
from typing import Any

from icewright.errors import DamagedTableError, InvalidRequestError
from icewright.format.avro import DECODING_ERRORS, ContainerReader, raw_schema
from icewright.format.entry_copying import EntryLayout
from icewright.format.entry_reading import METRIC_MAPS, EntryReader
from icewright.format.files import ColumnMetrics, Content, ContentFile
from icewright.format.manifest_list import Manifest
from icewright.format.manifest_schema import standard_name
from icewright.format.partitioning import Partition, PartitionSpec
from icewright.format.types import DELETED_PATH, Primitive
from icewright.format.values import Value

_CONTENTS = tuple(Content)
_EMPTY: Mapping[int, ColumnMetrics] = {}
_NO_VALUES: Mapping[int, Any] = {}


class Status(IntEnum):
    EXISTING = 0
    ADDED = 1
    DELETED = 2


@lru_cache(maxsize=64)
def _prepared(schema_json: bytes, metric_ids: frozenset[int] | None) -> tuple[EntryReader, list[int | None]]:
    """The reader for one writer's schema, and the field ids of its partition record."""
    schema = json.loads(schema_json)
    record = schema
    for name in ("data_file", "partition"):
        record = next(field["type"] for field in record["fields"] if standard_name(field) == name)
        if isinstance(record, list):
            record = next(branch for branch in record if branch != "null")
    partition_ids = [field.get("field-id") for field in record["fields"]]
    record["fields"] = [{"name": f"p{at}", "type": field["type"]} for at, field in enumerate(record["fields"])]
    return EntryReader(raw_schema(schema, standard_name), metric_ids), partition_ids


def stored_spec_id(data: bytes, path: str) -> int:
    try:
        return int(ContainerReader(io.BytesIO(data)).header.get("partition-spec-id", b"0"))
    except DECODING_ERRORS as error:
        raise DamagedTableError(f"Cannot read the manifest {path}: {error!r}") from error


def may_name_any(data: bytes, manifest: Manifest, names: Iterable[str]) -> bool:
    """Avro stores a path as its bytes, so a manifest in which none of the names occurs need not be decoded."""
    try:
        blocks = list(ContainerReader(io.BytesIO(data)).blocks())
    except DECODING_ERRORS as error:
        raise DamagedTableError(f"Cannot read the manifest {manifest.path}: {error!r}") from error
    is_whole = manifest.files is not None and sum(count for count, _ in blocks) == sum(manifest.files)
    text = b"".join(block for _, block in blocks)
    return not is_whole or any(map(text.__contains__, map(str.encode, names)))


def decode_entries(
    data: bytes, manifest: Manifest, spec: PartitionSpec, metric_ids: Set[int] | None, layout: EntryLayout
) -> Iterator[tuple[Status, ContentFile]]:
    """Each entry in order, with the metrics of `metric_ids` and those that scope a delete; None keeps all."""
    try:
        yield from _entries(data, manifest, spec, metric_ids, layout)
    except (*DECODING_ERRORS, StopIteration, RuntimeError) as error:
        raise DamagedTableError(f"Cannot read the manifest {manifest.path}: {error!r}") from error


def _entries(
    data: bytes, manifest: Manifest, spec: PartitionSpec, metric_ids: Set[int] | None, layout: EntryLayout
) -> Iterator[tuple[Status, ContentFile]]:
    container = ContainerReader(io.BytesIO(data))
    # Which columns scope a delete shows only after its metrics.
    read_ids = None if metric_ids is None or manifest.holds_deletes else frozenset(metric_ids)
    reader, partition_ids = _prepared(container.schema_json, read_ids)
    partition_of = _partition_decoder(spec, partition_ids)
    statuses = tuple(Status)
    next_row_id = manifest.first_row_id
    for entry, size in chain.from_iterable(starmap(reader.entries, container.blocks())):
        file = entry["data_file"]
        if not 0 <= entry["status"] <= 2 or not 0 <= (file.get("content") or 0) <= 2:
            raise ValueError("an entry has an unknown status or content")
        status, content = statuses[entry["status"]], _CONTENTS[file.get("content") or 0]
        if bool(content) != manifest.holds_deletes:
            raise ValueError("it mixes data files and delete files")
        if file.get("key_metadata"):
            raise InvalidRequestError(f"The table uses encryption, which is not supported: {file['file_path']}")

        sequence, file_sequence = entry.get("sequence_number"), entry.get("file_sequence_number")
        if status == Status.ADDED or not manifest.sequence:
            sequence = manifest.sequence if sequence is None else sequence
            file_sequence = manifest.sequence if file_sequence is None else file_sequence
        elif sequence is None and status == Status.EXISTING:
            raise ValueError("an existing entry has no sequence number")

        first_row_id = None if manifest.first_row_id is None else file.get("first_row_id")
        if first_row_id is None and next_row_id is not None and status != Status.DELETED and not content:
            first_row_id, next_row_id = next_row_id, next_row_id + file["record_count"]

        layout.note(size, file, first_row_id)
        equality_ids = tuple(file.get("equality_ids") or ()) if content == Content.EQUALITY_DELETES else ()
        only = (equality_ids or (DELETED_PATH.id,)) if content and metric_ids is not None else None
        snapshot_id = entry.get("snapshot_id")
        yield (
            status,
            ContentFile(
                content,
                file["file_path"],
                sys.intern(file["file_format"].upper()),
                partition_of(file["partition"]),
                file["record_count"],
                file["file_size_in_bytes"],
                _metrics(file, only) if read_ids is None or read_ids else _EMPTY,
                sequence,
                file_sequence,
                manifest.snapshot_id if snapshot_id is None else snapshot_id,
                first_row_id,
                equality_ids,
                file.get("referenced_data_file"),
                file.get("content_offset"),
                file.get("content_size_in_bytes"),
                tuple(file.get("split_offsets") or ()),
                file.get("sort_order_id"),
            ),
        )


def _metrics(file: dict[str, Any], only: Iterable[int] | None) -> Mapping[int, ColumnMetrics]:
    maps = [file.get(name, _NO_VALUES) for name in METRIC_MAPS]
    keys = set().union(*maps)
    found = {
        key: ColumnMetrics._make([values.get(key) for values in maps])
        for key in sorted(keys if only is None else keys.intersection(only))
    }
    return found or _EMPTY


def _partition_decoder(spec: PartitionSpec, stored_ids: list[int | None]) -> Callable[[Any], Partition]:
    """Files of one partition share one object, which saves memory and makes grouping cheap."""
    if all(member.id in stored_ids for member in spec.fields):
        names = [f"p{stored_ids.index(member.id)}" for member in spec.fields]
    elif len(stored_ids) == len(spec.fields):
        names = [f"p{at}" for at in range(len(stored_ids))]
    else:
        raise ValueError(f"its partition fields are not those of spec {spec.id}")
    types = [member.type for member in spec.fields]
    seen: dict[object, Partition] = {}
    has_floats = any(type_.is_float for type_ in types)

    def decode(record: Any) -> Partition:
        stored = tuple([record.get(name) for name in names])
        key = repr(stored) if has_floats else stored  # As numbers, -0.0 and 0.0 would share an entry.
        if key not in seen:
            seen[key] = Partition(spec.id, tuple(map(_partition_value, types, stored)))
        return seen[key]

    return decode


def _partition_value(type_: Primitive, stored: Any) -> Value:
    if stored is None or type_.kind in ("unknown", "unsupported"):
        return stored
    if type_.kind == "decimal" and isinstance(stored, bytes):
        return int.from_bytes(stored, signed=True)
    if type_.kind == "uuid" and isinstance(stored, str):
        return uuid.UUID(stored).bytes
    expected = {"boolean": bool, "float": float, "double": float, "string": str}.get(type_.kind, int)
    if type_.kind == "decimal" or not isinstance(
        stored, bytes if type_.kind in ("binary", "fixed", "uuid") else expected
    ):
        raise ValueError(f"the partition value {stored!r} is not of type {type_.text}")
    return stored
