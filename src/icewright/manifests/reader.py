"""The live files of a snapshot."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from icewright.errors import DamagedTableError
from icewright.format.entry_copying import EntryLayout
from icewright.format.files import ContentFile
from icewright.format.manifest_decoding import Status, decode_entries, may_name_any, stored_spec_id
from icewright.format.manifest_list import Counts, ListDecoder, Manifest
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
        self._lists = ListDecoder()
        self.list_sizes: dict[str, int] = {}
        self._cache: dict[Manifest, tuple[Set[int], list[ContentFile], EntryLayout]] = {}

    def keep_metrics(self, ids: Iterable[int]) -> None:
        self._metric_ids |= frozenset(ids)

    def manifests(self, snapshot: Snapshot | None) -> list[Manifest]:
        if snapshot is None:
            return []
        if snapshot.manifest_list is not None:
            data = self._storage.read(snapshot.manifest_list)
            self.list_sizes[snapshot.manifest_list] = len(data)
            listed = self._lists.decode(data, snapshot.manifest_list)
            _require_whole(snapshot, listed)
            return listed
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
        deletes = self._live(metadata, [m for m in manifests if m.holds_deletes], frozenset())
        key_ids = {ids for files in deletes.values() for file in files for ids in file.equality_ids}
        live = deletes | self._live(metadata, [m for m in manifests if not m.holds_deletes], self._metric_ids | key_ids)
        return SnapshotFiles({manifest: live[manifest] for manifest in manifests})

    def fetched(self, manifests: Sequence[Manifest]) -> Iterator[tuple[Manifest, bytes]]:
        return self._storage.concurrently(lambda manifest: (manifest, self._storage.read(manifest.path)), manifests)

    def live_files(
        self,
        metadata: TableMetadata,
        manifest: Manifest,
        data: bytes | None = None,
        names: Collection[str] | None = None,
    ) -> list[ContentFile]:
        """Without metrics, and not remembered. With `names`, there are none unless a path may hold one of those."""
        data = self._storage.read(manifest.path) if data is None else data
        if names is not None and not may_name_any(data, manifest, names):
            return []
        return _live_entries(metadata, manifest, data, frozenset(), EntryLayout())

    def entries(
        self, metadata: TableMetadata, manifest: Manifest, metric_ids: Set[int] | None = None
    ) -> Iterator[tuple[Status, ContentFile]]:
        """Every entry, by default with all of its metrics."""
        spec = metadata.spec_by_id(manifest.spec_id, manifest.path)
        return decode_entries(self._storage.read(manifest.path), manifest, spec, metric_ids, EntryLayout())

    def whole_entries(
        self, metadata: TableMetadata, manifest: Manifest, data: bytes
    ) -> Iterator[tuple[ContentFile, bytes | None]]:
        """The live files that `files` gave, in order, with all that `ManifestWriter` needs to write them again."""
        _, live, layout = self._cache[manifest]
        if records := layout.file_records(data, live, metadata.specs[manifest.spec_id], metadata.format_version):
            return zip(live, records, strict=True)
        return ((file, None) for file in _live_entries(metadata, manifest, data, None, EntryLayout()))

    def counted(self, metadata: TableMetadata, manifest: Manifest) -> Manifest:
        """The manifest with the counts that a v1 writer may have left out."""
        if manifest.files and manifest.rows:
            return manifest
        files, rows = [0, 0, 0], [0, 0, 0]
        for status, file in self.entries(metadata, manifest, frozenset()):
            files[status] += 1
            rows[status] += file.record_count
        return replace(manifest, files=Counts(*files), rows=Counts(*rows))

    def _live(
        self, metadata: TableMetadata, manifests: Sequence[Manifest], metric_ids: Set[int]
    ) -> dict[Manifest, list[ContentFile]]:
        unread = [m for m in manifests if not ((cached := self._cache.get(m)) and metric_ids <= cached[0])]
        for manifest, data in self.fetched(unread):
            layout = EntryLayout()
            self._cache[manifest] = metric_ids, _live_entries(metadata, manifest, data, metric_ids, layout), layout
        return {manifest: self._cache[manifest][1] for manifest in manifests}


def _require_whole(snapshot: Snapshot, listed: Sequence[Manifest]) -> None:
    """A list cut off after its header still parses, and would pass for an empty table whose files can all go."""
    if not listed and any(
        str(snapshot.summary.get(key, "0")) != "0" for key in ("added-data-files", "total-data-files")
    ):
        raise DamagedTableError(f"The manifest list {snapshot.manifest_list} is empty, but its snapshot has data files")


def _live_entries(
    metadata: TableMetadata, manifest: Manifest, data: bytes, metric_ids: Set[int] | None, layout: EntryLayout
) -> list[ContentFile]:
    entries = decode_entries(data, manifest, metadata.spec_by_id(manifest.spec_id, manifest.path), metric_ids, layout)
    live = [file for status, file in entries if status != Status.DELETED]
    # An Avro file cut between two blocks still parses, and would silently lose the files of the missing blocks.
    if manifest.files and len(live) < manifest.files.live:
        raise DamagedTableError(
            f"The manifest {manifest.path} holds {len(live)} live files, but is listed with {manifest.files.live}"
        )
    return live
