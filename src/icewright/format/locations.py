"""Where a table's new files go, by its `write.*` properties."""

import zlib
from urllib.parse import quote_plus

from icewright.format.metadata import TableMetadata
from icewright.format.partitioning import Partition

_MAX_DIRECTORY_NAME = 200
"""File systems allow 255 bytes. Directory names are only cosmetic, so longer ones are cut."""


def metadata_path(metadata: TableMetadata, name: str) -> str:
    return f"{metadata.properties.get('write.metadata.path', f'{metadata.location}/metadata').rstrip('/')}/{name}"


def data_path(metadata: TableMetadata, partition: Partition | None, name: str) -> str:
    properties = metadata.properties
    spread = properties.switch("write.object-storage.enabled", False)
    keys = ("write.data.path", *(["write.object-storage.path"] if spread else []), "write.folder-storage.path")
    root = next((properties[key] for key in keys if key in properties), f"{metadata.location}/data").rstrip("/")

    directories = []
    if partition and not (spread and not properties.switch("write.object-storage.partitioned-paths", True)):
        spec = metadata.specs[partition.spec_id]
        labels = [] if spec.is_unpartitioned else spec.labels(partition)
        directories = [f"{quote_plus(field)}={quote_plus(text)}"[:_MAX_DIRECTORY_NAME] for field, text in labels]
    if spread:
        # Twenty bits of the name's hash spread the files over an object store's key ranges, in Java's shape.
        bits = f"{zlib.crc32(name.encode()):032b}"
        owner = [] if root.startswith(metadata.location) else metadata.location.split("/")[-2:]
        directories = [bits[:4], bits[4:8], bits[8:12], bits[12:20], *owner, *directories]
    return "/".join([root, *directories, name])
