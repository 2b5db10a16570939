"""What can be wrong with a table, and the remedy for each."""

from dataclasses import dataclass

_RESTORE = "Restore it from a backup, roll back to a snapshot without it, or expire the snapshots that name it."
_REMEDIES = {
    "missing_file": _RESTORE,
    "unreadable_file": _RESTORE,
    "wrong_size": "If the file was cut short or replaced, restore it. If it is whole, compact it with --rewrite-all.",
    "duplicate_registration": "Run repair-duplicates.",
    "duplicate_spelling": "Remove one entry with the engine that added it, and expire only with icewright.",
    "wrong_manifest_counts": "Run rewrite-manifests, or roll back past the commit that wrote the manifest.",
    "two_vectors": "Roll back to before the commit that added the second vector, and repeat that delete.",
    "overlapping_row_ids": "Roll back to before the commit that reused the ids. The rows themselves are unharmed.",
    "stale_version_hint": "The next commit mends it. Until then, readers that trust the hint see an old version.",
    "wrong_record_count": _RESTORE,
    "wrong_bounds": "Compact the file with --rewrite-all, which writes new bounds. Until then, filters may miss rows.",
}
_HARMLESS = ("stale_version_hint",)


@dataclass(frozen=True)
class Problem:
    kind: str
    path: str
    message: str
    remedy: str
    is_damage: bool


def problem(kind: str, path: str, message: str) -> Problem:
    return Problem(kind, path, message, _REMEDIES[kind], kind not in _HARMLESS)


@dataclass(frozen=True)
class CheckResult:
    problems: tuple[Problem, ...]
    is_damaged: bool
    checked_snapshots_count: int
    checked_files_count: int
