"""What icewright needs from a place that holds files."""

from typing import Protocol

import pyarrow as pa


class Output(Protocol):
    """A new file being written."""

    def write(self, data: bytes | memoryview) -> None: ...

    def close(self) -> None:
        """Finish the file and make it durable."""

    def abort(self) -> None:
        """Release the file without finishing it. What was written may remain and must be deleted."""


class Storage(Protocol):
    """Paths are spelled as in table metadata. Failures are `MissingFileError` or `AccessError`."""

    def read(self, path: str, offset: int = 0, length: int | None = None) -> bytes:
        """A range of the file, shorter than asked only where the file ends."""

    def open(self, path: str) -> pa.NativeFile:
        """The file for random access."""

    def exists(self, path: str) -> bool: ...

    def names_in(self, directory: str) -> list[str]:
        """The names directly under a directory; none if it does not exist."""

    def create(self, path: str) -> Output:
        """Start a file under a name that nobody else uses."""

    def put_if_absent(self, path: str, data: bytes) -> bool:
        """Publish a whole file atomically. False if the name is taken."""

    def replace(self, path: str, data: bytes) -> None:
        """Publish a whole file atomically, over any that is there."""

    def delete(self, path: str) -> None:
        """Erase a file. One that is already gone is no error."""

    def canonical(self, path: str) -> str:
        """One spelling for all paths that name the same place."""
