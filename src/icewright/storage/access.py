"""How to get at object stores: PyIceberg's properties, and credentials that a catalog hands out and renews."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

Properties = Mapping[str, Any]

_RENEW_BEFORE_SECONDS = 300
_URL_SECRETS = re.compile(r"(?<=://)[^/\s@]*:[^/\s]*@|(?<=\S)\?[^\s\"')]*=[^\s\"')]*")


def without_secrets(message: object) -> str:
    """Errors of HTTP clients quote their URL, which may hold a password or a signed token."""
    return _URL_SECRETS.sub("", str(message))


def expiry_of(properties: Properties) -> float | None:
    """When the first of its credentials ends, in seconds since 1970."""
    ends = [int(value) / 1000 for key, value in properties.items() if "expires-at" in key and str(value).isdecimal()]
    return min(ends, default=None)


class Access:
    """Properties by path. The catalog's hold everywhere, and a vended set holds under its prefix."""

    def __init__(self, properties: Properties | None = None, renew: Callable[[], object] | None = None) -> None:
        """`renew` asks the catalog again, which calls `vend`."""
        self._base, self._renew = dict(properties or {}), renew
        self._by_prefix: dict[str, Properties] = {"": self._base}
        self._renew_at = float("inf")
        self._lock = threading.RLock()

    @classmethod
    def from_snapshot(cls, by_prefix: Mapping[str, Properties]) -> "Access":
        access = cls(by_prefix[""])
        access.vend({}, by_prefix)
        return access

    def vend(self, config: Properties, by_prefix: Mapping[str, Properties]) -> None:
        common = self._base | dict(config)
        self._by_prefix = {"": common} | {prefix: common | dict(own) for prefix, own in by_prefix.items()}
        now = time.time()
        ends = [end for properties in self._by_prefix.values() if (end := expiry_of(properties))]
        self._renew_at = min(
            (max(end - _RENEW_BEFORE_SECONDS, (now + end) / 2, now + 1) for end in ends), default=float("inf")
        )

    def prefix_of(self, path: str) -> str:
        return max((prefix for prefix in self._by_prefix if path.startswith(prefix)), key=len)

    def properties(self, prefix: str) -> Properties:
        with self._lock:
            if self._renew and time.time() >= self._renew_at:
                self._renew()
            return self._by_prefix.get(prefix, self._by_prefix[""])

    def renew(self, prefix: str, refused: Properties) -> bool:
        """After a store has refused these properties. Says whether there are others to try."""
        with self._lock:
            if self._renew and self.properties(prefix) == refused:
                self._renew()
            return self.properties(prefix) != refused

    def snapshot(self) -> dict[str, Properties]:
        """For another process, which cannot ask the catalog."""
        return {prefix: self.properties(prefix) for prefix in list(self._by_prefix)}
