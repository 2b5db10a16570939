"""Rows added to a table, by themselves or in place of those with the same key."""

from dataclasses import replace

import pyarrow as pa

from icewright.commit.change import Change
from icewright.datafiles.fanout import require_sources, write_partitioned
from icewright.datafiles.writer import FileSizes, FileSpec
from icewright.errors import InvalidRequestError
from icewright.format.files import Content
from icewright.format.metadata import MAIN
from icewright.format.types import Struct
from icewright.operations.compact.settings import target_file_size
from icewright.operations.context import Context


def write_rows(context: Context, rows: pa.Table, *, replace_keys: bool) -> int:
    """The rows are in the table's schema, with no key twice. Returns the new snapshot's id."""
    metadata = context.load(to_change=True)
    sizes = FileSizes.around(target_file_size(metadata))
    with context.drafts() as drafts:
        to = context.destination(FileSpec(metadata, metadata.schema, sizes), drafts)
        added = write_partitioned(to, metadata.spec, rows.to_batches())
        if replace_keys:
            keys = Struct(tuple(field for field in metadata.schema.fields if field.id in metadata.identifier_ids))
            if not keys.fields or metadata.format_version < 2 or len(metadata.specs) > 1:
                raise InvalidRequestError("An upsert needs identifier fields, format v2 or v3, and one partition spec")
            require_sources(metadata.spec, keys)
            to = context.destination(FileSpec(metadata, keys, sizes, Content.EQUALITY_DELETES), drafts)
            deletes = write_partitioned(to, metadata.spec, rows.select([key.name for key in keys.fields]).to_batches())
            added += [replace(file, equality_ids=tuple(key.id for key in keys.fields)) for file in deletes]
        operation = "overwrite" if replace_keys else "append"
        return context.commit(
            Change(operation, context.state(metadata, MAIN), added, is_blind=True), drafts
        ).snapshot_id
