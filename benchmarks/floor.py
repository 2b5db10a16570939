"""The least that a job could cost in a Python process. Usage: floor.py JOB TABLE_DIRECTORY"""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def data_files(table):
    return [path for path in (table / "data").rglob("*.parquet") if path.stat().st_size > 100_000]


def copy(table):
    with (table / "copy").open("wb") as output:
        for path in data_files(table):
            with path.open("rb") as source:
                shutil.copyfileobj(source, output)
        output.flush()
        os.fsync(output.fileno())


def on_all_cores(job, table):
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(job, data_files(table)))


def decode(table):
    """The key and the summed column, with no deletes."""
    import pyarrow.parquet as pq

    on_all_cores(lambda path: len(pq.ParquetFile(path).read(["id", "amount"], use_threads=False)), table)


def recode(table):
    """Every column decoded and encoded again, with no deletes and no output."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def job(path):
        rows = pq.ParquetFile(path).read(use_threads=False)
        options = {"compression": "zstd", "use_dictionary": ["status", "quantity"], "store_decimal_as_integer": True}
        pq.write_table(rows, pa.MockOutputStream(), **options)

    on_all_cores(job, table)


def manifests(table):
    """Every manifest and manifest list read, and none decoded."""
    for path in (table / "metadata").glob("*.avro"):
        path.read_bytes()


if __name__ == "__main__":
    sys.modules["pandas"] = None  # PyArrow would import it.
    {job.__name__: job for job in (copy, decode, recode, manifests)}[sys.argv[1]](Path(sys.argv[2]))
