"""icewright keeps Apache Iceberg tables fast, without a JVM. Start with `open_table`."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from icewright.errors import (
    AccessError,
    CommitUnknownError,
    ConflictError,
    DamagedTableError,
    IcewrightError,
    InvalidRequestError,
)
from icewright.version import VERSION

if TYPE_CHECKING:
    from icewright.runtime.progress import Progress
    from icewright.statements.execution import sql
    from icewright.table import Table, open_table

logging.getLogger(__name__).addHandler(logging.NullHandler())  # The library prints nothing by itself.

__version__ = VERSION
__all__ = [
    "AccessError",
    "CommitUnknownError",
    "ConflictError",
    "DamagedTableError",
    "IcewrightError",
    "InvalidRequestError",
    "Progress",
    "Table",
    "open_table",
    "sql",
]

# These load Arrow, which `icewright --help` has no time for.
_LAZY = {"Progress": "runtime.progress", "Table": "table", "open_table": "table", "sql": "statements.execution"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'icewright' has no attribute '{name}'")
    return getattr(import_module(f"icewright.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
