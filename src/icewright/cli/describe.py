"""The results of maintenance, in words and small tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from icewright.cli.output import aligned
from icewright.units import counted, format_size

if TYPE_CHECKING:
    from icewright.operations.compact.result import CompactResult
    from icewright.operations.fingerprint import Fingerprint
    from icewright.operations.results import FileCounts

_GROUPS_SHOWN = 20


def file_rows(before: "FileCounts", after: "FileCounts") -> list[tuple[str, str, str]]:
    rows = [
        ("Data files", f"{before.data_files:,}", f"{after.data_files:,}"),
        ("Data size", format_size(before.data_bytes), format_size(after.data_bytes)),
    ]
    if before.delete_files or after.delete_files:
        rows += [
            ("Delete files", f"{before.delete_files:,}", f"{after.delete_files:,}"),
            ("Delete size", format_size(before.delete_bytes), format_size(after.delete_bytes)),
        ]
    return rows


def before_and_after(before: "FileCounts", after: "FileCounts", is_estimate: bool = False) -> list[str]:
    return aligned([("", "Before", "After (about)" if is_estimate else "After"), *file_rows(before, after)])


def ending(snapshot_id: int | None, dry_run: bool) -> str:
    if dry_run:
        return "Dry run: nothing was changed."
    return "Nothing was committed." if snapshot_id is None else f"Committed snapshot {snapshot_id}."


def compaction(result: "CompactResult") -> Iterator[str]:
    if not result.groups:
        yield f"Nothing to compact. {result.reason}"
        return
    rewritten = (
        f"{counted(result.rewritten_data_files_count, 'data file')} ({format_size(result.rewritten_bytes_count)})"
    )
    if result.dry_run:
        yield f"Would rewrite {rewritten} in {counted(len(result.groups), 'group')}:"
        rows = [
            (
                g.partition or "(whole table)",
                f"{g.files:,}",
                format_size(g.bytes),
                f"{g.live_rows:,}",
                f"{g.deleted_rows:,}",
            )
            for g in result.groups[:_GROUPS_SHOWN]
        ]
        yield from ("", *aligned([("Partition", "Files", "Size", "Live rows", "Deleted rows"), *rows]))
        if len(result.groups) > _GROUPS_SHOWN:
            yield f"... and {len(result.groups) - _GROUPS_SHOWN:,} more; --json lists them all"
    else:
        yield f"Rewrote {rewritten} into {result.added_data_files_count:,}."
    yield from ("", *before_and_after(result.before, result.after, result.dry_run), "")
    if result.failed_data_files_count:
        yield f"{counted(result.failed_data_files_count, 'data file')} could not be rewritten. Run it again for those."
    yield ending(result.snapshot_id, result.dry_run)


def fingerprint(result: "Fingerprint") -> Iterator[str]:
    shown = [result.parent, result] if result.parent else [result]
    rows = [(str(each.snapshot_id or "none"), f"{each.row_count:,}", each.checksum) for each in shown]
    yield from aligned([("Snapshot", "Rows", "Checksum"), *rows], left=(0, 2))
    if parent := result.parent:
        is_same = (parent.row_count, parent.checksum) == (result.row_count, result.checksum)
        yield "The rows are the same." if is_same else "The rows differ, as this kind of snapshot allows."
