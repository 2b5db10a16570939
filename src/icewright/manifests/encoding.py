"""A manifest built entry by entry, together with its record for the manifest list.

https://iceberg.apache.org/spec/#manifests
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from icewright.format.avro import ContainerWriter, RecordCodec, encode_long, raw_schema
from icewright.format.files import ContentFile
from icewright.format.manifest_files import Counts, Manifest, PartitionSummary
from icewright.format.metadata import TableMetadata
from icewright.format.partitioning import Partition, PartitionSpec
from icewright.format.types import Primitive, sanitized_name
from icewright.format.values import Value, is_nan, to_bytes, total_order
from icewright.manifests.decoding import Status
from icewright.manifests.entry_copying import optional_long
from icewright.manifests.entry_reading import METRIC_MAPS
from icewright.manifests.schema import entry_schema, fixed_width
from icewright.units import MIB

_ENTRIES_PER_BLOCK = 512
_V1_BLOCK_SIZE = 64 * MIB
"""Version 1 requires a block size that nothing reads. This is the one that Java writes."""


@lru_cache(maxsize=64)
def _codec(schema_json: str) -> RecordCodec:
    return RecordCodec(raw_schema(json.loads(schema_json)))


@lru_cache(maxsize=1024)
def _entry_head(
    status: Status, version: int, snapshot_id: int, sequence_number: int | None, file_sequence_number: int | None
) -> bytes:
    if version == 1:
        return encode_long(status) + encode_long(snapshot_id)
    return encode_long(status) + b"".join(map(optional_long, (snapshot_id, sequence_number, file_sequence_number)))


class ManifestBuilder:
    """Holds files of one spec and one kind of content. It does not depend on the commit's sequence number."""

    def __init__(
        self, metadata: TableMetadata, spec: PartitionSpec, *, holds_deletes: bool, snapshot_id: int, sync: bytes
    ) -> None:
        self._spec, spec_id = spec, spec.id
        self._spec.require_writable()
        self._holds_deletes, self._snapshot_id = holds_deletes, snapshot_id
        version = metadata.format_version
        table_schema = metadata.schema_json(spec_id)
        header = {
            "schema": table_schema,
            "schema-id": str(json.loads(table_schema).get("schema-id", 0)),
            "partition-spec": metadata.spec_json(spec_id),
            "partition-spec-id": str(spec_id),
            "format-version": str(version),
        }
        if version > 1:
            header["content"] = "deletes" if holds_deletes else "data"
        schema = entry_schema(self._spec, version)
        self._container, self._version = ContainerWriter(schema, header, sync), version
        self._codec = _codec(json.dumps(schema["fields"][-1]["type"]))
        self._block: list[bytes] = []
        self._block_bytes = 0
        self._files, self._rows = [0, 0, 0], [0, 0, 0]
        self._min_sequence: int | None = None
        self._partitions: dict[Partition, dict[str, Any]] = {}

    def has_size(self, size: int) -> bool:
        """Entries that wait for their block are compressed early only if they might tip the balance."""
        if self._container.size + self._block_bytes < size:
            return False
        self._flush()
        return self._container.size >= size

    def add(self, status: Status, file: ContentFile, record: bytes | None = None) -> None:
        """`record` is the file as an earlier manifest encoded it, with the metrics that `file` may lack."""
        self._files[status] += 1
        self._rows[status] += file.record_count
        if status != Status.DELETED and file.sequence_number is not None:
            self._min_sequence = (
                file.sequence_number if self._min_sequence is None else min(self._min_sequence, file.sequence_number)
            )
        if file.partition not in self._partitions:
            pairs = zip(self._spec.fields, file.partition.values, strict=True)
            self._partitions[file.partition] = {sanitized_name(f.name): _stored(f.type, value) for f, value in pairs}
        snapshot_id = file.snapshot_id if status == Status.EXISTING else self._snapshot_id
        assert snapshot_id is not None
        numbers = snapshot_id, file.sequence_number, None if status == Status.ADDED else file.file_sequence_number
        self._block.append(
            _entry_head(status, self._version, *numbers) + (record or self._codec.encode(self._file_record(file)))
        )
        self._block_bytes += len(self._block[-1])
        if len(self._block) == _ENTRIES_PER_BLOCK:
            self._flush()

    def finish(self, path: str) -> tuple[Manifest, bytes]:
        self._flush()
        data = self._container.finish()
        manifest = Manifest(
            path=path,
            length=len(data),
            spec_id=self._spec.id,
            holds_deletes=self._holds_deletes,
            snapshot_id=self._snapshot_id,
            sequence_number=None,
            min_sequence_number=self._min_sequence,
            files=Counts(*self._files),
            rows=Counts(*self._rows),
            partitions=summarize(self._spec, self._partitions),
        )
        return manifest, data

    def _flush(self) -> None:
        self._container.write_block(self._block)
        self._block, self._block_bytes = [], 0

    def _file_record(self, file: ContentFile) -> dict[str, Any]:
        record = {
            "content": int(file.content),
            "file_path": file.path,
            "file_format": file.format,
            "partition": self._partitions[file.partition],
            "record_count": file.record_count,
            "file_size_in_bytes": file.size,
            "block_size_in_bytes": _V1_BLOCK_SIZE,
            "key_metadata": None,
            "split_offsets": _optional_array(list(file.split_offsets)),
            "equality_ids": _optional_array(list(file.equality_ids)),
            "sort_order_id": file.sort_order_id,
            "first_row_id": file.first_row_id,
            "referenced_data_file": file.referenced_data_file,
            "content_offset": file.content_offset,
            "content_size_in_bytes": file.content_size,
        }
        columns = file.metrics.items()
        for at, name in enumerate(METRIC_MAPS):
            record[name] = _optional_array([{"key": key, "value": m[at]} for key, m in columns if m[at] is not None])
        return record


def _optional_array(items: list[Any]) -> tuple[str, list[Any]] | None:
    """Naming the union's branch spares fastavro from validating every item to find it."""
    return ("array", items) if items else None


def _stored(type_: Primitive, value: Value) -> Value:
    return value.to_bytes(fixed_width(type_), signed=True) if type_.kind == "decimal" and value is not None else value


def summarize(spec: PartitionSpec, partitions: Iterable[Partition]) -> tuple[PartitionSummary, ...]:
    summaries = []
    tuples = [partition.values for partition in partitions]
    for at, member in enumerate(spec.fields):
        values = [row[at] for row in tuples]
        real = [value for value in values if value is not None and not is_nan(value)]
        order = _java_uuid_order if member.type.kind == "uuid" else total_order
        lower, upper = (to_bytes(member.type, pick(real, key=order)) if real else None for pick in (min, max))
        summaries.append(PartitionSummary(None in values, any(map(is_nan, values)), lower, upper))
    return tuple(summaries)


def _java_uuid_order(value: bytes) -> tuple[int, int]:
    """A summary cannot leave its bounds out, and Java prunes manifests by them in its own order: two signed longs."""
    return int.from_bytes(value[:8], signed=True), int.from_bytes(value[8:], signed=True)
