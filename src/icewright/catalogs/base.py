"""What icewright needs from whatever holds a table's pointer, and what all pointer stores share."""

import gzip
import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from icewright.catalogs.hive_tables import HiveFolder
from icewright.catalogs.names import name_from, parts_of, unquoted
from icewright.catalogs.settings import CatalogSettings
from icewright.catalogs.shape import require_shape
from icewright.errors import AccessError, CommitUnknownError, InvalidRequestError, unknown_name
from icewright.format.metadata import Document, TableMetadata
from icewright.format.properties import TableProperties
from icewright.storage.base import Storage
from icewright.storage.uncommitted import UncommittedFiles

if TYPE_CHECKING:
    from icewright.format.updates import CommitRequest

METADATA_SUFFIXES = (".metadata.json", ".gz.metadata.json", ".metadata.json.gz")
CATALOG_FILE_NAME = re.compile(r"(\d+)-.+\.metadata\.json(?:\.gz)?")


Version = tuple[str, int]
"""The path of a table's metadata, and when it was last updated."""

_log = logging.getLogger(__name__)


class SwapRefusedError(AccessError):
    """A swap failed, and it is certain that the pointer did not move."""


class UpdatesRefusedError(SwapRefusedError):
    """The catalog would take a commit from this user, but not these updates."""


@contextmanager
def before_swap() -> Iterator[None]:
    """Around the steps of a swap that cannot move the pointer."""
    try:
        yield
    except AccessError as error:
        raise SwapRefusedError(str(error)) from error


@contextmanager
def single_change(what: str, uncommitted: UncommittedFiles | None = None) -> Iterator[None]:
    """Around a change that is sent once, such as a drop. `what` completes "It is not known whether"."""
    files = [uncommitted] if uncommitted else []
    try:
        for each in files:
            each.kept = True
        yield
    except (SwapRefusedError, InvalidRequestError):
        for each in files:
            each.kept = False
        raise
    except AccessError as error:
        raise CommitUnknownError(f"It is not known whether {what}: {error}. No file was deleted.") from error


@dataclass(frozen=True)
class LoadedMetadata:
    path: str
    metadata: TableMetadata

    @property
    def version(self) -> Version:
        return self.path, self.metadata.last_updated_ms


class TableHandle(Protocol):
    """One table in one catalog."""

    name: str
    storage: Storage
    catalog: "Catalog | None"
    """None for a table that was opened by its path."""

    def load(self) -> LoadedMetadata:
        """The current version, read afresh."""

    def version(self) -> Version:
        """What `load` would find, for a poll. A catalog may have a cheaper way to tell."""
        return self.load().version

    def require_whole_history(self, version: LoadedMetadata) -> None:
        """Raise `InvalidRequestError` if the table may have snapshots that `version` does not show."""
        return

    def require_writable(self, version: LoadedMetadata) -> None:
        """Raise `InvalidRequestError`, with the reason, if the table cannot be changed through this handle."""

    def swap(self, base: LoadedMetadata, request: "CommitRequest", uncommitted: UncommittedFiles) -> bool:
        """Commit the request, which was worked out on `base`. False if another writer came first.

        After any error other than `SwapRefusedError` and `InvalidRequestError`, the outcome is unknown.
        """

    def after_commit(self, base: LoadedMetadata) -> None:
        """Clean up once the version after `base` is known to have landed."""

    def first_version(self, document: Document, *, is_staged: bool) -> TableMetadata:
        """A new table of this name as the catalog would have it. An empty `location` is left to the catalog.

        Nobody sees the table before `create`. If files are to be written for it until then, it `is_staged`.
        """
        raise InvalidRequestError(f"No table can be created at {self.name}")

    def create(self, first: TableMetadata, request: "CommitRequest | None", uncommitted: UncommittedFiles) -> bool:
        """A staged table comes with its first commit. False if the name is taken; otherwise as `swap`."""
        raise InvalidRequestError(f"No table can be created at {self.name}")

    def register(self, version: LoadedMetadata) -> bool:
        """Gives this name to an existing table. False if the name is taken; otherwise as `swap`."""
        raise InvalidRequestError(f"A table is registered under a name in a catalog, which {self.name} is not")

    def rename(self, version: LoadedMetadata, name: str) -> bool:
        """False if that name is taken; otherwise as `swap`. No file moves."""
        raise InvalidRequestError(f"{self.name} has no name in a catalog, so it cannot be renamed")

    def drop(self, *, may_purge: bool) -> bool:
        """True if the catalog deletes the table's files itself, which it is only asked to if it `may_purge`."""
        raise InvalidRequestError(f"{self.name} cannot be dropped")

    def unregister(self) -> str | None:
        """Takes the name away and leaves the files. Gives the last metadata file, if the catalog says which it is."""
        self.drop(may_purge=False)
        return None


class Catalog(Protocol):
    name: str
    settings: CatalogSettings

    def table(self, name: str) -> TableHandle:
        """Nothing is asked of the catalog until the handle is loaded."""

    def table_names(self, namespace: str | None) -> list[str]:
        """The Iceberg tables in a namespace and in those beneath it, or in all."""

    def hive_table(self, name: str) -> list[HiveFolder]:
        """Where a table of Hive's own keeps its files."""
        raise InvalidRequestError(
            f"The catalog '{self.name}' has no Hive tables. In place of {name}, give its folder, as `parquet`.`path`."
        )

    def create(self, name: str, document: Document) -> TableHandle:
        """A new table without rows, whose first metadata is `document`."""
        create_empty(table := self.table(name), TableMetadata(document))
        return table

    def metadata_paths(self, namespace: str) -> dict[str, str]:
        """The pointer of each table, by name. Where that costs a request for each, only those in this namespace."""

    def namespace_names(self, parent: str | None) -> list[str]:
        """The whole names of the namespaces directly beneath one, or at the top."""

    def namespace_properties(self, namespace: str) -> dict[str, str] | None:
        """None if there is no namespace of that name."""

    def create_namespace(self, namespace: str, properties: Mapping[str, str]) -> bool:
        """False if the name is taken; otherwise as a `swap`."""

    def namespace_contents(self, namespace: str) -> list[str]:
        """The names of what it holds: namespaces, and tables and views of any format."""

    def drop_namespace(self, namespace: str) -> None:
        """Only for an empty one, since Glue would take its tables along."""


class NoSuchTableError(InvalidRequestError):
    pass


class TableExistsError(InvalidRequestError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is already a table {'in ' if '/' in name else ''}{name}")


def create_empty(table: TableHandle, first: TableMetadata) -> None:
    with UncommittedFiles(table.storage) as files, single_change(f"{table.name} was created", files):
        if not table.create(first, None, files):
            raise TableExistsError(table.name)


class Forbidden:
    """A namespace that may not be listed must not stop the upkeep of the others. A service hears of each only once."""

    def __init__(self, catalog: str) -> None:
        self._catalog, self._told = catalog, set[str]()

    def warn(self, what: str, cause: object) -> None:
        if what not in self._told:
            self._told.add(what)
            _log.warning("Leaving out %s in catalog '%s', which cannot be listed. %s", what, self._catalog, cause)


def stored_spelling(catalog: Catalog, table: str) -> str:
    """The one table of that name in another letter case or with quotes. Otherwise an error that suggests one."""
    parts, wanted, known = parts_of(table), unquoted(table), list[str]()
    for depth in reversed(range(len(parts))):  # Any dot after the first may be within the table's own name.
        if known and not depth:
            break
        try:
            listed = catalog.table_names(name_from(parts[:depth]) or None)
        except (AccessError, InvalidRequestError) as error:
            if known:
                break
            raise NoSuchTableError(f"There is no table {table}, and the others cannot be listed. {error}") from error
        same = [name for name in listed if unquoted(name).lower() == wanted.lower()]
        if len(same := [name for name in same if unquoted(name) == wanted] or same) == 1:
            return same[0]
        if same:
            raise NoSuchTableError(f"The name {table} is ambiguous. Write one of these: {', '.join(same)}")
        known = known or listed
    raise NoSuchTableError(*unknown_name("table", table, known).args)


def loaded(path: str, metadata: TableMetadata) -> LoadedMetadata:
    require_shape(metadata, path)
    return LoadedMetadata(path, metadata)


def read_metadata(storage: Storage, path: str) -> LoadedMetadata:
    return loaded(path, TableMetadata.parse(storage.read(path), path))


def _metadata_log(base: LoadedMetadata) -> tuple[list[Document], list[Document]]:
    """The entries that the version after `base` has in its metadata log, and those that fall off it."""
    metadata = base.metadata
    entry = {"timestamp-ms": metadata.last_updated_ms, "metadata-file": base.path}
    log = [*(metadata.raw.get("metadata-log") or ()), entry]
    kept = max(metadata.properties.integer("write.metadata.previous-versions-max", 100, minimum=None), 1)
    return log[-kept:], log[:-kept]


def encode_metadata(raw: Document, base: LoadedMetadata | None) -> tuple[bytes, str]:
    """The bytes of the metadata file that follows `base`, and the suffix of its name."""
    if base:
        raw = raw | {"metadata-log": _metadata_log(base)[0]}
    data = json.dumps(raw, separators=(",", ":")).encode()
    codec = TableProperties(raw.get("properties") or {}).choice(
        "write.metadata.compression-codec", "none", ("none", "gzip")
    )
    return (gzip.compress(data, 6), METADATA_SUFFIXES[1]) if codec == "gzip" else (data, METADATA_SUFFIXES[0])


def delete_old_metadata_files(storage: Storage, base: LoadedMetadata) -> None:
    """Delete the metadata files that the version after `base` pushed off the log, if the table asks for that."""
    if base.metadata.properties.switch("write.metadata.delete-after-commit.enabled", default=False):
        for path in (entry["metadata-file"] for entry in _metadata_log(base)[1]):
            if path.endswith(METADATA_SUFFIXES) and storage.canonical(path) != storage.canonical(base.path):
                storage.delete(path)
