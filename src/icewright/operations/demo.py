"""A table of orders that takes upserts as a CDC pipeline would write them, in a SQLite catalog."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyiceberg.catalog.sql import SqlCatalog
from sqlalchemy import URL

from icewright.catalogs.sql import SqlTable
from icewright.commit.change import Change
from icewright.datafiles.fanout import write_partitioned
from icewright.datafiles.writer import FileSizes, FileSpec
from icewright.errors import AccessError, InvalidRequestError
from icewright.format.arrow import arrow_schema
from icewright.format.files import Content
from icewright.format.metadata import MAIN
from icewright.format.types import LONG, STRING, Field, Struct, primitive
from icewright.operations.compact.settings import target_file_size
from icewright.operations.context import Context
from icewright.operations.create import table_document
from icewright.runtime.environment import Environment
from icewright.storage.local import LocalStorage

CATALOG, NAMESPACE = "demo", "shop"
ORDERS = Struct(
    (
        Field(1, "id", LONG, required=True),
        Field(2, "customer", LONG),
        Field(3, "status", STRING),
        Field(4, "amount", primitive("decimal(12, 2)")),
        Field(5, "updated_at", primitive("timestamptz")),
    )
)
_STATUSES = ("new", "paid", "packed", "shipped", "returned")
_KEYS_PER_UPSERT = 2_000


def create_catalog(directory: str) -> SqlCatalog:
    """The directory also gets the configuration file through which commands run there find the catalog."""
    root = Path(directory).expanduser().resolve()
    try:
        if root.exists() and (not root.is_dir() or os.listdir(root)):
            raise InvalidRequestError(f"The demo needs a new or empty directory, which {directory} is not")
        root.mkdir(parents=True, exist_ok=True)
        address = "sqlite:///catalog.db"
        (root / ".pyiceberg.yaml").write_text(
            f"default-catalog: {CATALOG}\ncatalog:\n  {CATALOG}:\n    uri: {address}\n"
        )
    except OSError as error:
        raise AccessError(f"Cannot use the directory {directory}: {error.strerror}") from error
    uri = URL.create("sqlite", database=str(root / "catalog.db")).render_as_string()
    catalog = SqlCatalog(CATALOG, uri=uri, warehouse=str(root))
    catalog.create_namespace(NAMESPACE)
    return catalog


def create_orders(catalog: SqlCatalog, name: str, environment: Environment) -> SqlTable:
    table = SqlTable(catalog.engine, CATALOG, f"{NAMESPACE}.{name}", LocalStorage(), environment)
    location = f"{catalog.properties['warehouse']}/{NAMESPACE}/{name}"
    table.create(table_document(environment, location, ORDERS, identifier=["id"]))
    return table


class OrderWriter:
    """Like Flink, it never reads the table: an upsert is an equality delete of each key, and the new rows."""

    def __init__(self, context: Context, seed: int = 7) -> None:
        self._context, self._random = context, np.random.default_rng(seed)
        self._orders = 0

    def load(self, rows: int) -> None:
        self._commit(self._rows(np.arange(self._orders, self._orders + rows)), replace_keys=False)
        self._orders += rows

    def upsert(self) -> None:
        ids = np.unique(self._random.integers(0, self._orders, _KEYS_PER_UPSERT))
        self._commit(self._rows(ids), replace_keys=True)

    def _commit(self, rows: pa.Table, *, replace_keys: bool) -> None:
        context = self._context
        metadata = context.load(to_change=True)
        sizes, key = FileSizes.around(target_file_size(metadata)), ORDERS.fields[0]
        with context.drafts() as drafts:
            to = context.destination(FileSpec(metadata, ORDERS, sizes), drafts)
            added = write_partitioned(to, metadata.spec, rows.to_batches())
            if replace_keys:
                to = context.destination(FileSpec(metadata, Struct((key,)), sizes, Content.EQUALITY_DELETES), drafts)
                deletes = write_partitioned(to, metadata.spec, rows.select([key.name]).to_batches())
                added += [replace(file, equality_ids=(key.id,)) for file in deletes]
            operation = "overwrite" if replace_keys else "append"
            context.commit(Change(operation, context.state(metadata, MAIN), added, is_blind=True), drafts)

    def _rows(self, ids: NDArray[np.int64]) -> pa.Table:
        schema, random, count = arrow_schema(ORDERS), self._random, len(ids)
        cents = pa.array(random.integers(100, 100_000, count)).cast(pa.decimal128(19, 0))
        columns = [
            ids,
            random.integers(0, 50_000, count),
            pa.array(_STATUSES).take(random.integers(0, len(_STATUSES), count)),
            cents.view(schema.field("amount").type),
            self._context.environment.now_ms() * 1000 - random.integers(0, 60_000_000, count),
        ]
        return pa.table(columns, schema=schema)
