"""Logs as one JSON object a line."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TextIO

from icewright.storage.access import without_secrets

_log = logging.getLogger("icewright.service")
_table: ContextVar[str | None] = ContextVar("table", default=None)


def event(name: str, message: str, level: int = logging.INFO, **fields: object) -> None:
    _log.log(level, "%s", message, extra={"fields": {"event": name, **fields}})


@contextmanager
def about(table: str) -> Iterator[None]:
    """What the operations log meanwhile is marked with the table."""
    token = _table.set(table)
    try:
        yield
    finally:
        _table.reset(token)


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": "notice",
            "table": _table.get(),
            "message": without_secrets(record.getMessage()),
            "traceback": without_secrets(self.formatException(record.exc_info)) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


@contextmanager
def json_logs(stream: TextIO) -> Iterator[None]:
    """Other libraries' warnings come out the same way. Their lesser messages, which may quote requests, do not."""
    handler, root, ours = logging.StreamHandler(stream), logging.getLogger(), logging.getLogger("icewright")
    handler.setFormatter(_AsJson())
    plain, level, ours.handlers = ours.handlers, ours.level, []
    root.addHandler(handler)
    ours.setLevel(logging.INFO)
    try:
        yield
    finally:
        root.removeHandler(handler)
        ours.setLevel(level)
        ours.handlers = plain
