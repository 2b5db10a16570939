"""Which snapshot a reader means, and the schema to read it with."""

from icewright.errors import unknown_name
from icewright.format.metadata import MAIN, Snapshot, TableMetadata
from icewright.format.types import Struct


def named_snapshot(metadata: TableMetadata, version: int | str) -> tuple[Snapshot | None, Struct]:
    """By id, branch or tag. As in Spark, a branch has the table's schema and the others their snapshot's."""
    name = str(version).strip()
    if isinstance(version, str) and name in metadata.refs:
        ref = metadata.refs[name]
        snapshot = metadata.snapshots[ref.snapshot_id]
        return snapshot, metadata.schema if ref.is_branch else metadata.schema_of(snapshot)
    if name == MAIN:
        return None, metadata.schema
    if not name.removeprefix("-").isdecimal() or len(name) > 20:
        raise unknown_name("branch or tag", name, metadata.refs)
    snapshot = metadata.snapshot(int(name))
    return snapshot, metadata.schema_of(snapshot)
