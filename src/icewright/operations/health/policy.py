"""What counts as healthy, and what may be done about it: table properties over a file over the defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from icewright.config import ConfigFile, Parser, one_of, parsed, switch
from icewright.errors import InvalidRequestError
from icewright.format.metadata import TableMetadata
from icewright.format.retention import DAY_MS
from icewright.operations.compact.settings import target_file_size
from icewright.times import parse_age
from icewright.units import KIB, MIB, key_of, parse_fraction, parse_integer, parse_size

_PREFIX = "icewright."


@dataclass(frozen=True)
class Policy:
    """Lengths of time are in milliseconds."""

    enabled: bool = True
    target_file_size: int = 512 * MIB
    min_input_files: int = 5
    delete_ratio_threshold: float = 0.05
    settle_time: int = 15 * 60_000
    max_manifests: int = 20
    verify: str = "counts"
    expire_snapshots: bool = False
    max_snapshot_age: int | None = None
    """None, like the next, leaves it to the table's `history.expire.*` properties and their defaults."""
    min_snapshots_to_keep: int | None = None
    remove_orphans: bool = False
    orphan_age: int = 3 * DAY_MS


def _file_size(value: object, name: str) -> int:
    if (size := parse_size(value, name)) < KIB:
        raise InvalidRequestError(f"{name} is only {size} bytes. Did you mean '{size or 512}MB'?")
    return size


def _orphan_age(value: object, name: str) -> int:
    if (age := parse_age(value, name)) < DAY_MS:
        raise InvalidRequestError(f"{name} must be at least 24h, not '{value}': a younger file may yet be committed")
    return age


_PARSERS: dict[str, Parser] = {
    "enabled": switch,
    "target-file-size": _file_size,
    "min-input-files": lambda value, name: parse_integer(value, name, minimum=2),
    "delete-ratio-threshold": parse_fraction,
    "settle-time": parse_age,
    "max-manifests": lambda value, name: parse_integer(value, name, minimum=2),
    "verify": one_of("counts", "content"),
    "expire-snapshots": switch,
    "max-snapshot-age": parse_age,
    "min-snapshots-to-keep": lambda value, name: parse_integer(value, name, minimum=1),
    "remove-orphans": switch,
    "orphan-age": _orphan_age,
}


class Policies:
    """The policy of every table. All of the file is checked at once, whichever tables it comes to be used for."""

    def __init__(self, file: ConfigFile, defaults: Policy | None = None) -> None:
        general = parsed(_keys_of(file.section("policy")), _PARSERS, f"[policy] of {file.path}")
        self._general = replace(defaults or Policy(), **general)
        if stray := _keys_of(file.section("tables"), nested=False):
            raise InvalidRequestError(
                f"'{next(iter(stray))}' in [tables] of {file.path} needs a table's own heading: [tables.\"db.orders\"]"
            )
        by_pattern = [
            (pattern.lower(), parsed(given, _PARSERS, f'[tables."{pattern}"] of {file.path}'))
            for pattern, given in _headings(file.section("tables"))
        ]
        # The more of a name that a pattern spells out, the later it is applied.
        self._by_pattern = sorted(by_pattern, key=lambda each: len(each[0].replace("*", "").replace("?", "")))

    def of(self, table: str, metadata: TableMetadata) -> Policy:
        policy, properties = self._general, metadata.properties
        for pattern, settings in self._by_pattern:
            if table.lower() == pattern or fnmatchcase(table.lower(), pattern):
                policy = replace(policy, **settings)
        own = {key: value for key, value in properties.items() if key_of(key).startswith(_PREFIX)}
        policy = replace(policy, **parsed(own, _PARSERS, "the table's properties", _PREFIX))
        if "write.target-file-size-bytes" in properties:
            policy = replace(policy, target_file_size=target_file_size(metadata))
        if "history.expire.max-snapshot-age-ms" in properties:
            policy = replace(policy, max_snapshot_age=None)
        if "history.expire.min-snapshots-to-keep" in properties:
            policy = replace(policy, min_snapshots_to_keep=None)
        return policy


def _keys_of(section: Mapping[str, Any], nested: bool = True) -> dict[str, Any]:
    """TOML reads the unquoted `icewright.verify` as a table. Without `nested`, other tables are left out."""
    keys: dict[str, Any] = {}
    for key, value in section.items():
        if isinstance(value, dict) and key_of(key) == "icewright":
            keys |= {f"{key}.{inner}": each for inner, each in value.items()}
        elif nested or not isinstance(value, dict):
            keys[key] = value
    return keys


def _headings(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """`[tables.db.orders]` means the same as `[tables."db.orders"]`."""
    for name, value in section.items():
        if isinstance(value, dict) and key_of(name) != "icewright":
            if keys := _keys_of(value, nested=False):
                yield f"{prefix}{name}", keys
            yield from _headings(value, f"{prefix}{name}.")
