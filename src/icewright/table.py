"""The public `Table`: one short method per operation."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, timedelta
from typing import TYPE_CHECKING, TypedDict, Unpack

from icewright.catalogs.base import TableHandle
from icewright.catalogs.locate import locate
from icewright.format.metadata import MAIN
from icewright.operations.compact.result import CompactResult
from icewright.operations.compact.run import compact
from icewright.operations.compact.settings import CompactRequest
from icewright.operations.context import Context, running
from icewright.operations.deletes.convert import ConvertResult, convert_equality_deletes
from icewright.operations.deletes.dangling import DanglingResult, remove_dangling_deletes
from icewright.operations.deletes.rewrite import RewriteDeletesResult, rewrite_position_deletes
from icewright.operations.duplicates import RepairResult, repair_duplicates
from icewright.operations.fingerprint import Fingerprint, fingerprint
from icewright.operations.manifests import RewriteManifestsResult, rewrite_manifests
from icewright.runtime.environment import Environment
from icewright.runtime.progress import ProgressCallback
from icewright.runtime.resources import Resources
from icewright.storage.local import LocalStorage

if TYPE_CHECKING:
    from pyiceberg.table import Table as PyIcebergTable

    from icewright.operations.scanning import Scan


class RunOptions(TypedDict, total=False):
    """Keyword arguments that every method takes."""

    threads: int | None
    memory_limit: int | str | None
    temp_dir: str | os.PathLike[str] | None
    progress: ProgressCallback | None


class Table:
    """An Iceberg table, as `open_table` gives it. Every method works on the table as it is at that moment."""

    def __init__(self, handle: TableHandle, environment: Environment) -> None:
        self._handle, self._environment = handle, environment

    def __repr__(self) -> str:
        return f"<icewright.Table {self.name}>"

    @property
    def name(self) -> str:
        return self._handle.name

    def compact(
        self,
        *,
        target_file_size: int | str | None = None,
        where: str | None = None,
        rewrite_all: bool = False,
        verify: str = "counts",
        splice: bool = True,
        on_duplicates: str = "repair",
        branch: str = MAIN,
        options: Mapping[str, object] | None = None,
        dry_run: bool = False,
        **run: Unpack[RunOptions],
    ) -> CompactResult:
        """Merge small files, split large ones, and apply their deletes. `options` are those of Spark's procedure."""
        request = CompactRequest(
            target_file_size, where, rewrite_all, verify, splice, branch, options, dry_run, on_duplicates
        )
        with self._running(**run) as context:
            return compact(context, request)

    def remove_dangling_deletes(
        self,
        *,
        exact: bool = False,
        on_duplicates: str = "repair",
        branch: str = MAIN,
        dry_run: bool = False,
        **run: Unpack[RunOptions],
    ) -> DanglingResult:
        """Drop the delete files that apply to no data file. With `exact`, also those whose keys match no row."""
        with self._running(**run) as context:
            return remove_dangling_deletes(context, exact, branch, on_duplicates, dry_run)

    def repair_duplicates(
        self, *, keep: str | None = None, branch: str = MAIN, dry_run: bool = False, **run: Unpack[RunOptions]
    ) -> RepairResult:
        """Leave one entry of each file that is live twice. `keep`, "lowest" or "highest", allows that to change rows."""
        with self._running(**run) as context:
            return repair_duplicates(context, keep, branch, dry_run)

    def convert_equality_deletes(
        self,
        *,
        where: str | None = None,
        on_duplicates: str = "repair",
        branch: str = MAIN,
        dry_run: bool = False,
        **run: Unpack[RunOptions],
    ) -> ConvertResult:
        """Replace equality deletes by deletion vectors on v3, and by position delete files on v2."""
        with self._running(**run) as context:
            return convert_equality_deletes(context, where, branch, on_duplicates, dry_run)

    def rewrite_position_deletes(
        self,
        *,
        where: str | None = None,
        options: Mapping[str, object] | None = None,
        on_duplicates: str = "repair",
        branch: str = MAIN,
        dry_run: bool = False,
        **run: Unpack[RunOptions],
    ) -> RewriteDeletesResult:
        """Merge small position delete files, and on v3 turn them into vectors."""
        with self._running(**run) as context:
            return rewrite_position_deletes(context, where, options, branch, on_duplicates, dry_run)

    def rewrite_manifests(
        self,
        *,
        spec_id: int | None = None,
        on_duplicates: str = "repair",
        branch: str = MAIN,
        dry_run: bool = False,
        **run: Unpack[RunOptions],
    ) -> RewriteManifestsResult:
        """Merge the manifests of one partition spec, and cluster their entries by partition."""
        with self._running(**run) as context:
            return rewrite_manifests(context, spec_id, branch, on_duplicates, dry_run)

    def scan(
        self,
        *,
        select: str | Sequence[str] | None = None,
        where: str | None = None,
        snapshot: int | str | None = None,
        as_of: str | int | date | timedelta | None = None,
        limit: int | None = None,
        equality_deletes: str = "join",
        **run: Unpack[RunOptions],
    ) -> "Scan":
        """The live rows. `snapshot` is an id, a branch or a tag. Polars, pandas and DuckDB take the result directly."""
        from icewright.operations.scanning import Scan, ScanRequest

        return Scan(lambda: self._running(**run), ScanRequest(select, where, snapshot, as_of, limit, equality_deletes))

    def fingerprint(
        self, *, snapshot: int | str | None = None, against_parent: bool = False, **run: Unpack[RunOptions]
    ) -> Fingerprint:
        """The number of live rows and a checksum of them, which no rewrite may change."""
        with self._running(**run) as context:
            return fingerprint(context, snapshot, against_parent)

    def _running(
        self,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        progress: ProgressCallback | None = None,
    ) -> AbstractContextManager[Context]:
        return running(self._handle, self._environment, Resources.of(threads, memory_limit, temp_dir), progress)


def open_table(table: "str | os.PathLike[str] | PyIcebergTable", *, catalog: str | None = None) -> Table:
    """A table by its name in a catalog, by its directory or metadata file, or from PyIceberg's object for it."""
    environment = Environment()
    return Table(locate(table, catalog, LocalStorage(), environment), environment)
