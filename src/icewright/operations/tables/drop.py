"""DROP TABLE. A purge also deletes the files that are surely the table's own, and only once the table is gone."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from icewright.catalogs.base import METADATA_SUFFIXES, LoadedMetadata, TableHandle, read_metadata, single_change
from icewright.catalogs.names import name_from, parts_of
from icewright.catalogs.staged import existing
from icewright.errors import AccessError, ConflictError, DamagedTableError, InvalidRequestError, without_suggestions
from icewright.format.locations import data_directory, metadata_path
from icewright.format.metadata import TableMetadata
from icewright.format.name_mapping import NAME_MAPPING
from icewright.operations.reclaim.deleting import require_gc, undeleted
from icewright.operations.reclaim.reachability import ExpiredFiles
from icewright.rewrite.context import Context
from icewright.storage.base import Storage
from icewright.storage.paths import name_of
from icewright.units import format_size, pluralize

_log = logging.getLogger(__name__)

_WITHOUT_PURGE = "Nothing was changed. Without PURGE, the table is dropped and its files stay."


@dataclass(frozen=True)
class DropResult:
    table: str
    _: KW_ONLY
    is_dropped: bool
    metadata_location: str | None = None
    """`register_table` brings the table back from this file, unless it was purged."""
    deleted_files_count: int = 0
    kept_files_count: int = 0
    """Files that a purge leaves, although the table names them."""
    dry_run: bool


@dataclass(frozen=True)
class PurgePlan:
    paths: Sequence[str] = ()
    """Data comes first and metadata last, so that what an interruption leaves can still be found."""
    size: int = 0
    kept: Sequence[str] = ()


@without_suggestions()
def drop_table(
    context: Context,
    *,
    purge: bool,
    if_exists: bool,
    dry_run: bool,
    confirm: Callable[[str], None] | None = None,
    unregisters: bool = False,
) -> DropResult:
    """With `unregisters` the catalog is told that the table lives on elsewhere, if it has a request for that."""
    table = context.table
    try:
        version = existing(table) if if_exists else table.load()
    except DamagedTableError as error:
        if purge or not table.catalog:
            raise
        _log.warning("The table cannot be read, but its name can be dropped. %s", error)
        return _drop_unreadable(table, dry_run=dry_run, confirm=confirm)
    if version is None:
        return DropResult(table.name, is_dropped=False, dry_run=dry_run)
    if not table.catalog:
        table.require_writable(version)
        if not purge:
            raise InvalidRequestError(f"{table.name} is in no catalog, so only DROP TABLE ... PURGE can drop it")
    planned = plan_purge(table, version) if purge else PurgePlan()
    if planned.kept:
        kept = pluralize(len(planned.kept), "file")
        _log.warning("Leaving %s that may have been imported from elsewhere, such as %s", kept, planned.kept[0])
    last = version.path
    if not dry_run:
        if confirm:
            files = f"{pluralize(len(planned.paths), 'file')} ({format_size(planned.size)})"
            confirm(
                f"This drops {table.name}" + (f", and deletes {files} for good" if purge else ", but not its files")
            )
        if unregisters:
            last = _unregister(table, version)
        else:
            last, planned = _execute(context, version, planned if purge else None)
    return DropResult(
        table.name,
        is_dropped=True,
        metadata_location=last,
        deleted_files_count=len(planned.paths),
        kept_files_count=len(planned.kept),
        dry_run=dry_run,
    )


def _drop_unreadable(table: TableHandle, *, dry_run: bool, confirm: Callable[[str], None] | None) -> DropResult:
    if not dry_run:
        if confirm:
            confirm(f"This drops {table.name}, but not its files")
        with single_change(f"{table.name} was dropped"):
            table.drop(may_purge=False)
    return DropResult(table.name, is_dropped=True, dry_run=dry_run)


def _reloaded(table: TableHandle, seen: LoadedMetadata) -> LoadedMetadata:
    if (version := table.load()).metadata.uuid != seen.metadata.uuid:
        raise ConflictError(f"{table.name} was replaced by another table of the same name")
    return version


def _unregister(table: TableHandle, seen: LoadedMetadata) -> str:
    version = _reloaded(table, seen)
    with single_change(f"{table.name} was unregistered"):
        return table.unregister() or version.path


def _execute(context: Context, seen: LoadedMetadata, planned: PurgePlan | None) -> tuple[str, PurgePlan]:
    table, version = context.table, _reloaded(context.table, seen)
    if planned and version.version != seen.version:
        planned = plan_purge(table, version)
    with single_change(f"{table.name} was dropped"):
        is_purged = table.drop(may_purge=planned is not None and not planned.kept)
    if planned and not is_purged and (failed := undeleted(context, planned.paths)):
        path, cause = next(iter(failed.items()))
        raise AccessError(
            f"{table.name} is dropped, but {len(failed):,} of its {pluralize(len(planned.paths), 'file')} in "
            f"{version.metadata.location} could not be deleted, such as {path}: {cause}"
        )
    return version.path, planned or PurgePlan()


def plan_purge(table: TableHandle, version: LoadedMetadata) -> PurgePlan:
    storage, metadata = table.storage, version.metadata
    require_gc(metadata)
    table.require_whole_history(version)
    versions = _metadata_files(storage, version)
    _require_one_name(table, version)
    sizes = {file.path: file.size for file in ExpiredFiles(storage, metadata, metadata.snapshots.values(), ()).files}
    sizes |= dict(metadata.statistics_files()) | dict.fromkeys(versions, 0)
    homes = tuple(f"{storage.canonical(directory)}/" for directory in _own_directories(metadata))
    own = {path: size for path, size in sizes.items() if storage.canonical(path).startswith(homes)}
    return PurgePlan(list(own), sum(own.values()), [path for path in sizes if path not in own])


def _own_directories(metadata: TableMetadata) -> list[str]:
    """Where the table's writers put files. One outside its location may be shared, and so be what it imported from."""
    directories = [f"{metadata.location}/data", f"{metadata.location}/metadata", _metadata_directory(metadata)]
    has_imported, data = NAME_MAPPING in metadata.properties, data_directory(metadata)
    return directories if has_imported and not data.startswith(f"{metadata.location}/") else [*directories, data]


def _metadata_directory(metadata: TableMetadata) -> str:
    return metadata_path(metadata, "").rstrip("/")


def _metadata_files(storage: Storage, version: LoadedMetadata) -> list[str]:
    """With those that have fallen off the log. A later one shows that the table lives on under another name."""
    metadata, directory = version.metadata, _metadata_directory(version.metadata)
    if "/" in version.path and storage.canonical(version.path.rpartition("/")[0]) != storage.canonical(directory):
        raise InvalidRequestError(
            f"{version.path} does not lie in {directory}, so it may be a copy that names another table's files. "
            f"{_WITHOUT_PURGE}"
        )
    logged = {name_of(entry["metadata-file"]) for entry in metadata.raw.get("metadata-log") or ()}
    names = sorted(name for name in storage.names_in(directory) if name.endswith(METADATA_SUFFIXES))
    current = [f"{directory}/{name}" for name in names if name == name_of(version.path)]

    def is_own(name: str) -> bool:
        if name in logged or name == name_of(version.path):
            return name in logged
        try:
            other = read_metadata(storage, f"{directory}/{name}").metadata
        except (DamagedTableError, InvalidRequestError):
            return False
        if other.uuid == metadata.uuid and other.last_updated_ms > metadata.last_updated_ms:
            raise InvalidRequestError(
                f"{directory}/{name} is a later version of the table, which another catalog or name may use. "
                f"{_WITHOUT_PURGE}"
            )
        return other.uuid == metadata.uuid and other.uuid is not None

    verdicts = storage.concurrently(is_own, names)
    return [f"{directory}/{name}" for name, verdict in zip(names, verdicts, strict=True) if verdict] + current


def _require_one_name(table: TableHandle, version: LoadedMetadata) -> None:
    """`register_table` can give the same files a second name."""
    if not table.catalog:
        return
    storage, directory, uuid = table.storage, version.path.rpartition("/")[0], version.metadata.uuid
    paths = table.catalog.metadata_paths(name_from(parts_of(table.name)[:-1]) or "default")
    # Hive and Glue find a table in any letter case, and list it in their own.
    own = table.name if table.name in paths else next((name for name in paths if name == table.name.lower()), None)
    for name, path in paths.items():
        if name != own and _lies_in(storage, path, directory) and read_metadata(storage, path).metadata.uuid == uuid:
            raise InvalidRequestError(f"The same table is also registered as {name}. {_WITHOUT_PURGE}")


def _lies_in(storage: Storage, path: str, directory: str) -> bool:
    try:
        return storage.canonical(path.rpartition("/")[0]) == storage.canonical(directory)
    except InvalidRequestError:  # It lies in a kind of store that icewright cannot reach, unlike this table.
        return False
