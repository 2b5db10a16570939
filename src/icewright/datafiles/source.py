"""A data or delete file as it is stored, before it is fitted to a table schema."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pyarrow as pa

from icewright.errors import DamagedTableError


@dataclass(frozen=True, slots=True)
class StoredField:
    id: int | None
    name: str
    type: pa.DataType
    children: tuple["StoredField", ...] = ()
    """The members of a struct, the element of a list, or the key and value of a map."""

    @property
    def has_ids(self) -> bool:
        return self.id is not None or any(child.has_ids for child in self.children)

    @property
    def leaf_count(self) -> int:
        return sum(child.leaf_count for child in self.children) or 1


class Source(Protocol):
    """An open file of one format."""

    @property
    def columns(self) -> tuple[StoredField, ...]: ...

    def batches(self, columns: Sequence[int]) -> Iterator[tuple[int, Sequence[pa.Array]]]:
        """Row counts and the arrays of these top-level columns, which are given in ascending order."""


def is_list(type_: pa.DataType) -> bool:
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list, pa.types.is_list_view)
    return any(check(type_) for check in checks)


def stored_field(field: pa.Field, id_key: bytes) -> StoredField:
    """An Arrow field whose metadata, at every depth, holds field ids under `id_key`."""
    type_ = field.type.storage_type if isinstance(field.type, pa.BaseExtensionType) else field.type
    members = []
    if pa.types.is_map(type_):
        members = [type_.key_field, type_.item_field]
    elif is_list(type_):
        members = [type_.value_field]
    elif pa.types.is_struct(type_):
        members = list(type_)
    field_id = int((field.metadata or {}).get(id_key, -1))
    children = tuple(stored_field(member, id_key) for member in members)
    return StoredField(None if field_id < 0 else field_id, field.name, field.type, children)


def with_mapped_ids(columns: tuple[StoredField, ...], name_mapping: str | None) -> tuple[StoredField, ...]:
    """Ids for a file that has none at all: from the table's name mapping, or else 1 to n in order, as in Java."""
    if any(column.has_ids for column in columns):
        return columns
    if name_mapping is None:
        return tuple(replace(column, id=at + 1) for at, column in enumerate(columns))
    try:
        return _mapped(columns, [column.name for column in columns], json.loads(name_mapping))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise DamagedTableError(f"Cannot read the table property schema.name-mapping.default: {error!r}") from error


def _mapped(fields: Sequence[StoredField], names: Sequence[str], mapping: Any) -> tuple[StoredField, ...]:
    by_name = {name: entry for entry in mapping or () for name in entry["names"]}
    mapped = []
    for field, name in zip(fields, names, strict=True):
        entry = by_name.get(name, {})
        roles = ["key", "value"] if pa.types.is_map(field.type) else ["element"] if is_list(field.type) else None
        children = _mapped(field.children, roles or [child.name for child in field.children], entry.get("fields"))
        mapped.append(replace(field, id=entry.get("field-id"), children=children))
    return tuple(mapped)
