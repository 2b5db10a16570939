"""A snapshot's summary (table specification: Appendix F)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from icewright.format.files import Content, ContentFile
from icewright.format.metadata import Snapshot
from icewright.version import VERSION

_TOTALLED = ("records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes")


def _tally(files: Iterable[ContentFile]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for file in files:
        tally["files-size"] += file.stored_size
        if file.content == Content.DATA:
            tally["data-files"] += 1
            tally["records"] += file.record_count
        else:
            kind = "equality" if file.content == Content.EQUALITY_DELETES else "position"
            tally["delete-files"] += 1
            tally["dvs" if file.is_vector else f"{kind}-delete-files"] += 1
            tally[f"{kind}-deletes"] += file.record_count
    return tally


def summary(
    operation: str,
    parent: Snapshot | None,
    added: Sequence[ContentFile],
    removed: Sequence[ContentFile],
    extra: Mapping[str, str],
    unregistered: Sequence[ContentFile] = (),
) -> dict[str, str]:
    gained, lost = _tally(added), _tally(removed)
    numbers = {f"added-{key}": count for key, count in gained.items() if count}
    for key, count in lost.items():
        if count:
            numbers[f"{'deleted' if key in ('data-files', 'records') else 'removed'}-{key}"] = count
    numbers["changed-partition-count"] = len({file.partition for file in (*added, *removed)})
    if unregistered:
        numbers["icewright.removed-registrations"] = len(unregistered)
        lost += _tally(unregistered)
    for key in _TOTALLED:
        before = "0" if parent is None else str(parent.summary.get(f"total-{key}", ""))
        if before.isdecimal() and (total := int(before) + gained[key] - lost[key]) >= 0:
            numbers[f"total-{key}"] = total
    texts = {key: str(number) for key, number in numbers.items()}
    return {"operation": operation, **texts, **extra, "engine-name": "icewright", "engine-version": VERSION}
