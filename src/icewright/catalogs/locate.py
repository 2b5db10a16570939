"""From what a user calls a table to a handle on it."""

import os
from typing import TYPE_CHECKING

from icewright.catalogs.base import METADATA_SUFFIXES, TableHandle
from icewright.catalogs.filesystem import open_directory
from icewright.catalogs.pinned import PinnedTable
from icewright.errors import InvalidRequestError
from icewright.runtime.environment import Environment
from icewright.storage.base import Storage

if TYPE_CHECKING:
    from pyiceberg.table import Table as PyIcebergTable


def locate(
    table: "str | os.PathLike[str] | PyIcebergTable", catalog: str | None, storage: Storage, environment: Environment
) -> TableHandle:
    if not isinstance(table, str | os.PathLike):
        return _from_pyiceberg(table, storage, environment)
    name = os.fspath(table)
    if not name:
        raise InvalidRequestError("The table's name is empty")
    spelled_as_path = isinstance(table, os.PathLike) or "/" in name or name.endswith(METADATA_SUFFIXES)
    if spelled_as_path or (catalog is None and storage.exists(f"{name}/metadata")):
        return _at_path(os.path.expanduser(name).rstrip("/"), storage)
    from icewright.catalogs import configured

    return configured.table_in(configured.load_catalog(catalog, name), name, storage, environment)


def _at_path(path: str, storage: Storage) -> TableHandle:
    if not storage.exists(path):
        raise InvalidRequestError(f"There is no table at {path}: the path does not exist")
    if path.endswith(METADATA_SUFFIXES):
        reason = "A table opened by one metadata file is read-only. Name its directory, or go through its catalog."
        return PinnedTable(storage, path, reason)
    return open_directory(storage, path)


def _from_pyiceberg(table: "PyIcebergTable", storage: Storage, environment: Environment) -> TableHandle:
    from pyiceberg.table import StaticTable, Table

    from icewright.catalogs import configured

    if not isinstance(table, Table):
        raise InvalidRequestError(f"A table is a name, a path or a PyIceberg table, not {type(table).__name__}")
    if isinstance(table, StaticTable):
        return _at_path(table.metadata_location, storage)
    return configured.table_in(table.catalog, ".".join(table.name()), storage, environment)


def configured_catalog(name: str) -> str | None:
    """The catalog of that name in any letter case, if there is one."""
    from icewright.catalogs import configured

    return next(
        (known for known in configured.configuration().get_known_catalogs() if known.lower() == name.lower()), None
    )
