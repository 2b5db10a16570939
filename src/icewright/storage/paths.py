"""Paths as URIs. Stored paths are never URL-decoded: `%20` is three characters."""

import re
from typing import NamedTuple

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))(.*)", re.DOTALL)
_ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs"} | dict.fromkeys(("abfss", "wasb", "wasbs", "az"), "abfs")
LOCAL_SCHEMES, OBJECT_SCHEMES = ("", "file"), ("s3", "gs", "abfs")


class Uri(NamedTuple):
    scheme: str
    """In lower case, with each alias under one name. Empty for a bare path."""
    authority: str
    path: str

    @classmethod
    def of(cls, text: str) -> "Uri":
        if match := _URI.fullmatch(text):
            return cls(_ALIASES.get(match[1].lower(), match[1].lower()), match[2] or "", match[3])
        return cls("", "", text)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def normalized(path: str) -> str:
    uri = Uri.of(path)
    return f"{uri.scheme}://{uri.authority.lower()}{re.sub('//+', '/', uri.path)}".rstrip("/")
