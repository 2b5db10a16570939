"""The next version of a metadata document. Each function returns new JSON and leaves its input alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from icewright.format.metadata import MAIN, TableMetadata
from icewright.format.types import Struct, type_to_json, walk


def new_table(
    *,
    location: str,
    uuid: str,
    now_ms: int,
    format_version: int,
    schema: Struct,
    identifier_ids: Sequence[int],
    partition_fields: Sequence[tuple[int, str, str]],
    properties: Mapping[str, str],
) -> dict[str, Any]:
    """An empty table. A partition field is given as (source id, transform, name)."""
    schema_node = type_to_json(schema) | {"schema-id": 0, "identifier-field-ids": list(identifier_ids)}
    spec = [
        {"name": name, "transform": transform, "source-id": source_id, "field-id": 1000 + at}
        for at, (source_id, transform, name) in enumerate(partition_fields)
    ]
    by_version: dict[int, dict[str, Any]] = {
        1: {"schema": schema_node, "partition-spec": spec},
        2: {"last-sequence-number": 0},
        3: {"last-sequence-number": 0, "next-row-id": 0},
    }
    return {
        "format-version": format_version,
        "table-uuid": uuid,
        "location": location,
        "last-updated-ms": now_ms,
        "last-column-id": max(path[-1].id for path in walk(schema)),
        "current-schema-id": 0,
        "schemas": [schema_node],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": spec}],
        "last-partition-id": 999 + len(spec),
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {"write.parquet.compression-codec": "zstd", **properties},
        "refs": {},
        "snapshots": [],
        "snapshot-log": [],
        "metadata-log": [],
        **by_version[format_version],
    }


def commit_time(base: TableMetadata, now_ms: int) -> int:
    """Java refuses to load metadata whose times step back, so a slow clock takes the table's latest time."""
    logged = (entry["timestamp-ms"] for entry in (base.raw.get("snapshot-log") or ())[-1:])
    return max(now_ms, base.last_updated_ms, *logged)


def with_snapshot(base: TableMetadata, snapshot: dict[str, Any], branch: str) -> dict[str, Any]:
    """The snapshot added as the new head of a branch, which keeps its retention settings."""
    raw = dict(base.raw)
    snapshot_id, time = snapshot["snapshot-id"], snapshot["timestamp-ms"]
    refs = dict(raw.get("refs") or {})
    refs[branch] = {**refs.get(branch, {}), "snapshot-id": snapshot_id, "type": "branch"}
    raw |= {"snapshots": [*(raw.get("snapshots") or ()), snapshot], "refs": refs, "last-updated-ms": time}
    if base.format_version >= 2:
        raw["last-sequence-number"] = snapshot["sequence-number"]
    if base.format_version >= 3:
        raw["next-row-id"] = snapshot["first-row-id"] + snapshot["added-rows"]
    if branch == MAIN:
        raw["current-snapshot-id"] = snapshot_id
        raw["snapshot-log"] = [*(raw.get("snapshot-log") or ()), {"timestamp-ms": time, "snapshot-id": snapshot_id}]
    return raw


def with_previous_version(raw: dict[str, Any], base: TableMetadata, base_path: str) -> tuple[dict[str, Any], list[str]]:
    """The document with `base` in its metadata log, and the paths that fell off the log."""
    log = [*(raw.get("metadata-log") or ()), {"timestamp-ms": base.last_updated_ms, "metadata-file": base_path}]
    kept = max(base.properties.integer("write.metadata.previous-versions-max", 100, minimum=None), 1)
    return raw | {"metadata-log": log[-kept:]}, [str(entry["metadata-file"]) for entry in log[:-kept]]
