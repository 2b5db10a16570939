"""Tables in a SQL catalog, the one that PyIceberg's SqlCatalog and Java's JdbcCatalog share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from icewright.catalogs.base import (
    CATALOG_FILE_NAME,
    SwapRefusedError,
    Version,
    encode_version,
    erase_superseded_versions,
    read_version,
)
from icewright.errors import AccessError, InvalidRequestError, unknown_name
from icewright.format.locations import metadata_path
from icewright.format.metadata import TableMetadata
from icewright.runtime.environment import Environment
from icewright.storage.base import Storage
from icewright.storage.drafts import Drafts

_THIS_TABLE = "catalog_name = :catalog AND table_namespace = :namespace AND table_name = :table"
_SELECT = text(f"SELECT * FROM iceberg_tables WHERE {_THIS_TABLE}")
_LIST = text("SELECT catalog_name, table_namespace, table_name FROM iceberg_tables")
_SWAP = text(
    "UPDATE iceberg_tables SET metadata_location = :new, previous_metadata_location = :old "
    f"WHERE {_THIS_TABLE} AND metadata_location = :old"
)
_INSERT = text(
    "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) "
    "VALUES (:catalog, :namespace, :table, :new)"
)


class SqlTable:
    def __init__(self, engine: Engine, catalog: str, name: str, storage: Storage, environment: Environment) -> None:
        self.name, self.storage = name, storage
        self._engine, self._environment = engine, environment
        namespace, _, table = name.rpartition(".")
        self._key = {"catalog": catalog, "namespace": namespace, "table": table}

    def load(self) -> Version:
        with self._connection(AccessError) as connection:
            row = connection.execute(_SELECT, self._key).mappings().first()
            if row is None and self._take_stored_spelling(connection):
                row = connection.execute(_SELECT, self._key).mappings().first()
            if row is None:
                raise self._not_found(connection)
        if row.get("iceberg_type") not in (None, "TABLE"):
            raise InvalidRequestError(f"{self.name} is a {row['iceberg_type'].lower()}, not a table")
        return read_version(self.storage, row["metadata_location"])

    def require_writable(self, version: Version) -> None:
        """Whether the database allows the change shows only when it is tried."""

    def create(self, raw: dict[str, Any]) -> None:
        with Drafts(self.storage) as drafts, self._connection(AccessError) as connection:
            try:
                connection.execute(_INSERT, self._key | {"new": self._write_version(raw, None, drafts)})
            except IntegrityError:
                raise InvalidRequestError(f"There is already a table {self.name}") from None
            drafts.kept = True
            connection.commit()

    def swap(self, base: Version, raw: dict[str, Any], drafts: Drafts) -> bool:
        try:
            path = self._write_version(raw, base, drafts)
        except AccessError as error:
            raise SwapRefusedError(str(error)) from error
        with self._connection(SwapRefusedError) as connection:
            swapped = connection.execute(_SWAP, self._key | {"new": path, "old": base.path}).rowcount == 1
            with self._reporting(AccessError):  # Only from here on can a failure hide a change that was made.
                connection.commit()
                connection.close()
        return swapped

    def settle(self, base: Version) -> None:
        erase_superseded_versions(self.storage, base)

    def _write_version(self, raw: dict[str, Any], base: Version | None, drafts: Drafts) -> str:
        previous = base and CATALOG_FILE_NAME.fullmatch(base.path.rpartition("/")[2])
        data, suffix = encode_version(raw, base)
        name = f"{int(previous[1]) + 1 if previous else 0:05d}-{self._environment.new_uuid()}{suffix}"
        path = metadata_path(base.metadata if base else TableMetadata(raw), name)
        drafts.write(path, data)
        return path

    def _take_stored_spelling(self, connection: Connection) -> bool:
        rows = [dict(zip(self._key, row, strict=True)) for row in connection.execute(_LIST)]
        same = [key for key in rows if all(key[part].lower() == typed.lower() for part, typed in self._key.items())]
        self._key = same[0] if len(same) == 1 else self._key
        return len(same) == 1

    def _not_found(self, connection: Connection) -> InvalidRequestError:
        tables = [(catalog, f"{namespace}.{table}") for catalog, namespace, table in connection.execute(_LIST)]
        if elsewhere := [catalog for catalog, name in tables if name == self.name]:
            return InvalidRequestError(
                f"The database holds {self.name} under the catalog '{elsewhere[0]}', not '{self._key['catalog']}'. "
                "Configure the catalog under that name."
            )
        return unknown_name("table", self.name, (name for catalog, name in tables if catalog == self._key["catalog"]))

    @contextmanager
    def _connection(self, failure: type[AccessError]) -> Iterator[Connection]:
        with self._reporting(failure), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def _reporting(self, failure: type[AccessError]) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            raise failure(database_failure(self._key["catalog"], error)) from error


def database_failure(catalog: str, error: SQLAlchemyError) -> str:
    """The driver's own words, without the statement or the address, which may hold a password."""
    return f"The database of catalog '{catalog}' failed: {getattr(error, 'orig', None) or type(error).__name__}"
