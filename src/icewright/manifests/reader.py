"""The live files of a snapshot."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property

from icewright.errors import DamagedTableError
from icewright.format.entry_copying import EntryLayout
from icewright.format.files import ContentFile
from icewright.format.manifest_decoding import Status, decode_entries, stored_spec_id
from icewright.format.manifest_list import Counts, Manifest, decode_manifest_list
from icewright.format.metadata import Snapshot, TableMetadata
from icewright.storage.base import Storage


@dataclass(frozen=True)
class SnapshotFiles:
    by_manifest: Mapping[Manifest, list[ContentFile]]

    @cached_property
    def data(self) -> list[ContentFile]:
        return [file for manifest, files in self.by_manifest.items() if not manifest.holds_deletes for file in files]

    @cached_property
    def deletes(self) -> list[ContentFile]:
        return [file for manifest, files in self.by_manifest.items() if manifest.holds_deletes for file in files]


class ManifestReader:
    """Reads manifests for one operation. They never change, so a commit attempt reads only those that are new.

    Entries keep the metrics of few columns: `metric_ids`, and the keys of the equality deletes. The rest stay in the
    manifest until `entries` is asked for them, so memory follows the number of files and not the table's width.
    """

    def __init__(self, storage: Storage, metric_ids: Iterable[int] = ()) -> None:
        self._storage = storage
        self._metric_ids = frozenset(metric_ids)
        self._cache: dict[Manifest, tuple[Set[int], list[ContentFile], EntryLayout]] = {}

    def manifests(self, snapshot: Snapshot | None) -> list[Manifest]:
        if snapshot is None:
            return []
        if snapshot.manifest_list is not None:
            return decode_manifest_list(self._storage.read(snapshot.manifest_list), snapshot.manifest_list)
        manifests = []
        for path in snapshot.inline_manifests:
            data = self._storage.read(path)
            manifests.append(
                Manifest(path, len(data), stored_spec_id(data, path), False, snapshot.id, 0, 0, None, None)
            )
        return manifests

    def files(
        self, metadata: TableMetadata, snapshot: Snapshot | None, wanted: Callable[[Manifest], bool] = lambda _: True
    ) -> SnapshotFiles:
        manifests = [m for m in self.manifests(snapshot) if m.may_have_live_files and wanted(m)]
        deletes = {m: self._live(metadata, m, frozenset()) for m in manifests if m.holds_deletes}
        key_ids = {ids for files in deletes.values() for file in files for ids in file.equality_ids}
        metric_ids = self._metric_ids | key_ids
        return SnapshotFiles(
            {m: deletes[m] if m.holds_deletes else self._live(metadata, m, metric_ids) for m in manifests}
        )

    def entries(
        self, metadata: TableMetadata, manifest: Manifest, metric_ids: Set[int] | None = None
    ) -> Iterator[tuple[Status, ContentFile]]:
        """Every entry, by default with all of its metrics."""
        return self._entries(metadata, manifest, metric_ids, EntryLayout())

    def whole_entries(self, metadata: TableMetadata, manifest: Manifest) -> Iterator[tuple[ContentFile, bytes | None]]:
        """The live files that `files` gave, in order, with all that `ManifestWriter` needs to write them again."""
        _, live, layout = self._cache[manifest]
        data, spec = self._storage.read(manifest.path), metadata.specs[manifest.spec_id]
        if records := layout.file_records(data, live, spec, metadata.format_version):
            return zip(live, records, strict=True)
        entries = decode_entries(data, manifest, spec, None, EntryLayout())
        return ((file, None) for status, file in entries if status != Status.DELETED)

    def _entries(
        self, metadata: TableMetadata, manifest: Manifest, metric_ids: Set[int] | None, layout: EntryLayout
    ) -> Iterator[tuple[Status, ContentFile]]:
        spec = metadata.spec_by_id(manifest.spec_id, manifest.path)
        return decode_entries(self._storage.read(manifest.path), manifest, spec, metric_ids, layout)

    def counted(self, metadata: TableMetadata, manifest: Manifest) -> Manifest:
        """The manifest with the counts that a v1 writer may have left out."""
        if manifest.files and manifest.rows:
            return manifest
        files, rows = [0, 0, 0], [0, 0, 0]
        for status, file in self.entries(metadata, manifest, frozenset()):
            files[status] += 1
            rows[status] += file.record_count
        return replace(manifest, files=Counts(*files), rows=Counts(*rows))

    def _live(self, metadata: TableMetadata, manifest: Manifest, metric_ids: Set[int]) -> list[ContentFile]:
        if (cached := self._cache.get(manifest)) and metric_ids <= cached[0]:
            return cached[1]
        layout = EntryLayout()
        live = [
            file for status, file in self._entries(metadata, manifest, metric_ids, layout) if status != Status.DELETED
        ]
        # An Avro file cut between two blocks still parses, and would silently lose the files of the missing blocks.
        if manifest.files and len(live) < manifest.files.live:
            raise DamagedTableError(
                f"The manifest {manifest.path} holds {len(live)} live files, but is listed with {manifest.files.live}"
            )
        self._cache[manifest] = metric_ids, live, layout
        return live
