"""From a name in a statement to a table, or to other rows that the caller has put under that name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from icewright.catalogs.locate import configured_catalog
from icewright.errors import InvalidRequestError, unknown_name
from icewright.scan.metadata_tables import MetadataTables
from icewright.scan.sources import is_data_file
from icewright.table import Table, open_table

EQUALITY_DELETES, WITHOUT_EQUALITY_DELETES = "equality_deletes", "data_without_equality_deletes"
_VIEWS = (*MetadataTables.NAMES, EQUALITY_DELETES, WITHOUT_EQUALITY_DELETES)


class Names:
    def __init__(self, tables: Mapping[str, Any], catalog: str | None) -> None:
        self._given, self._catalog = tables, catalog
        self._found: dict[tuple[str, str | None], Any] = {}

    def is_given(self, parts: Sequence[str]) -> bool:
        return self._given_name(".".join(parts)) is not None

    def table(self, parts: Sequence[str], catalog: str | None = None) -> Table:
        if not isinstance(found := self._lookup(parts, catalog), Table):
            raise InvalidRequestError(f"{'.'.join(parts)} is not an Iceberg table")
        return found

    def relation(self, parts: Sequence[str]) -> tuple[Any, str | None]:
        """A table, a file or Arrow data; and which view of a table is meant, as in `t$files` or `t.files`."""
        if not self.is_given(parts):
            name, dollar, view = parts[-1].rpartition("$")
            if dollar and name and "/" not in view:
                if view.lower() not in _VIEWS:
                    raise unknown_name("metadata table", f"${view}", (f"${known}" for known in _VIEWS))
                return self.table([*parts[:-1], name]), view.lower()
            if parts[-1].lower() in _VIEWS and (len(parts) > 2 or self.is_given(parts[:-1])):
                return self.table(parts[:-1]), parts[-1].lower()
        return self._lookup(parts), None

    def _given_name(self, name: str) -> str | None:
        matches = [name] if name in self._given else [key for key in self._given if key.lower() == name.lower()]
        if len(matches) > 1:
            raise InvalidRequestError(f"The table name '{name}' is ambiguous: {', '.join(matches)}")
        return matches[0] if matches else None

    def _lookup(self, parts: Sequence[str], catalog: str | None = None) -> Any:
        """Each table is opened once, so that all mentions of it read the same snapshot."""
        name = ".".join(parts)
        key = self._given_name(name) or name, catalog
        if key not in self._found:
            self._found[key] = (
                self._opened(self._given[key[0]]) if key[0] in self._given else self._by_name(parts, catalog)
            )
        return self._found[key]

    def _opened(self, value: Any) -> Any:
        if isinstance(value, Table) or hasattr(value, "__arrow_c_stream__") or is_data_file(value):
            return value
        return open_table(value, catalog=self._catalog)

    def _by_name(self, parts: Sequence[str], catalog: str | None) -> Any:
        if len(parts) == 1 and not ({"/", "."} & set(parts[0])) and not os.path.isdir(f"{parts[0]}/metadata"):
            if not self._given:
                raise InvalidRequestError(
                    f"Unknown table '{parts[0]}'. Write namespace.table, or give --table {parts[0]}=TABLE."
                )
            raise unknown_name("table", parts[0], self._given)
        if len(parts) == 1 and is_data_file(parts[0]):
            return parts[0]
        if len(parts) > 2 and (named := configured_catalog(parts[0])):
            return open_table(".".join(parts[1:]), catalog=named)
        # A pasted procedure call names Spark's catalog, which need not be configured here under that name.
        chosen = self._catalog or (catalog and configured_catalog(catalog))
        return open_table(".".join(parts[1:] if len(parts) > 2 and parts[0] == catalog else parts), catalog=chosen)
