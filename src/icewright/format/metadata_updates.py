"""The next version of a metadata document. Each function returns new JSON and leaves its input alone."""

import json
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

from icewright.format.metadata import MAIN, STATISTICS_KEYS, TableMetadata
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


def with_head(base: TableMetadata, branch: str, snapshot_id: int, now_ms: int) -> dict[str, Any]:
    """The branch moved to a snapshot. It keeps its retention settings."""
    time, refs = commit_time(base, now_ms), dict(base.raw.get("refs") or {})
    refs[branch] = {**refs.get(branch, {}), "snapshot-id": snapshot_id, "type": "branch"}
    raw: dict[str, Any] = base.raw | {"refs": refs, "last-updated-ms": time}
    if branch == MAIN:
        raw["current-snapshot-id"] = snapshot_id
        raw["snapshot-log"] = [*(raw.get("snapshot-log") or ()), {"timestamp-ms": time, "snapshot-id": snapshot_id}]
    return raw


def with_snapshot(base: TableMetadata, snapshot: dict[str, Any], branch: str) -> dict[str, Any]:
    raw = with_head(base, branch, snapshot["snapshot-id"], snapshot["timestamp-ms"])
    raw["snapshots"] = [*(raw.get("snapshots") or ()), snapshot]
    if base.format_version >= 2:
        raw["last-sequence-number"] = snapshot["sequence-number"]
    if base.format_version >= 3:
        raw["next-row-id"] = snapshot["first-row-id"] + snapshot["added-rows"]
    return raw


def without_snapshots(base: TableMetadata, ids: Set[int], refs: Collection[str], now_ms: int) -> dict[str, Any]:
    raw: dict[str, Any] = base.raw | {"last-updated-ms": commit_time(base, now_ms)}
    for key in ("snapshots", *STATISTICS_KEYS):
        if raw.get(key):
            raw[key] = [entry for entry in raw[key] if entry["snapshot-id"] not in ids]
    if refs:
        raw["refs"] = {name: ref for name, ref in raw["refs"].items() if name not in refs}
    # A gap in the log would make time travel show the snapshot before it, so all up to the last gap goes.
    gaps = [at for at, (_, logged) in enumerate(base.snapshot_log) if logged in ids or logged not in base.snapshots]
    return raw | {"snapshot-log": raw["snapshot-log"][gaps[-1] + 1 :]} if gaps else raw


def with_previous_version(raw: dict[str, Any], base: TableMetadata, base_path: str) -> tuple[dict[str, Any], list[str]]:
    """The document with `base` in its metadata log, and the paths that fell off the log."""
    log = [*(raw.get("metadata-log") or ()), {"timestamp-ms": base.last_updated_ms, "metadata-file": base_path}]
    kept = max(base.properties.integer("write.metadata.previous-versions-max", 100, minimum=None), 1)
    return raw | {"metadata-log": log[-kept:]}, [str(entry["metadata-file"]) for entry in log[:-kept]]


def upgraded(base: TableMetadata, version: int, new_uuid: str, now_ms: int) -> dict[str, Any]:
    """With every key that the later version requires and the earlier one could leave out."""
    raw = {key: value for key, value in base.raw.items() if key not in ("schema", "partition-spec")}
    specs = [
        {
            "spec-id": spec.id,
            "fields": [
                node | {"field-id": member.id}
                for node, member in zip(json.loads(base.spec_json(spec.id)), spec.fields, strict=True)
            ],
        }
        for spec in base.specs.values()
    ]
    defaults = {
        "table-uuid": new_uuid,
        "last-sequence-number": 0,
        "schemas": [base.raw.get("schema", {}) | {"schema-id": base.schema_id}],
        "current-schema-id": base.schema_id,
        "default-spec-id": base.spec.id,
        "last-partition-id": max((member.id for spec in base.specs.values() for member in spec.fields), default=999),
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        **({"next-row-id": 0} if version >= 3 else {}),
    }
    raw |= {key: value for key, value in defaults.items() if raw.get(key) in (None, [])}
    return raw | {"format-version": version, "partition-specs": specs, "last-updated-ms": commit_time(base, now_ms)}
