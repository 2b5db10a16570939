"""One group rewritten and verified. This is all that a worker does."""

from dataclasses import replace

from icewright.datafiles.fanout import write_partitioned
from icewright.datafiles.writer import Destination
from icewright.errors import DamagedTableError
from icewright.format.files import ContentFile
from icewright.operations.compact.merge import merge
from icewright.operations.compact.plan import Group
from icewright.operations.compact.settings import Settings
from icewright.runtime.progress import Stage
from icewright.scan.batches import live_batches
from icewright.scan.checksum import checksum_of_files
from icewright.scan.reading import Reading


def work_in(group: Group, settings: Settings) -> int:
    """The units by which `rewrite` advances its stage."""
    return group.size * (2 if settings.verifies_content else 1)


def rewrite(reading: Reading, to: Destination, group: Group, settings: Settings, stage: Stage) -> list[ContentFile]:
    if group.partition is None:
        batches = live_batches(reading, group.files, to.spec.layout.schema, group.dead, stage)
        written = write_partitioned(to, settings.output_spec, batches)
    else:
        written = merge(reading, to, group.partition, group, settings.splices, stage)
    if (rows := sum(file.record_count for file in written)) != group.live_rows:
        raise DamagedTableError(f"Verification failed: {rows:,} rows were written instead of {group.live_rows:,}")
    if settings.verifies_content:
        _verify_content(reading, group, written, stage)
    return written


def _verify_content(reading: Reading, group: Group, written: list[ContentFile], stage: Stage) -> None:
    schema = reading.metadata.rewrite_schema
    expected = checksum_of_files(reading, group.files, schema, group.dead, stage)
    # With ids and numbers that no row has, a lineage value that went missing cannot be inherited back by chance.
    numbered = any(file.first_row_id is not None for file in group.files)
    as_committed = [replace(file, sequence=-1, first_row_id=-(1 << 62) if numbered else None) for file in written]
    if (found := checksum_of_files(reading, as_committed, schema, {})) != expected:
        raise DamagedTableError(
            f"Verification failed: the new files have the checksum {found.text}, and their input {expected.text}"
        )
