"""What every read of a table's files needs."""

from dataclasses import dataclass

from icewright.datafiles.reader import OpenFile
from icewright.format.files import ContentFile
from icewright.format.metadata import TableMetadata
from icewright.runtime.pool import Pool
from icewright.storage.base import Storage


@dataclass(frozen=True)
class Reading:
    storage: Storage
    metadata: TableMetadata
    pool: Pool

    def open(self, file: ContentFile, *, whole: bool = False) -> OpenFile:
        self.pool.checkpoint()
        return OpenFile(self.storage, self.metadata, file, whole=whole)
