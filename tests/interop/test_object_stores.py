import itertools
import uuid
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import icewright
from devtools import servers
from devtools.gcs import gcs_server
from devtools.proxy import proxy_to
from icewright import AccessError, DamagedTableError, InvalidRequestError
from icewright.storage.access import Access
from icewright.storage.paths import name_of
from icewright.storage.routing import AnyStorage
from icewright.storage.upload import PART_BYTES
from tests.kit.faults import racing, replayable
from tests.kit.tables import SmallTable, schema_of
from tests.kit.tiers import set_up

ROOTS = {
    "s3": f"s3://{servers.BUCKET}",
    "azure": f"abfss://{servers.BUCKET}@devstoreaccount1.dfs.core.windows.net",
    "gcs": f"gs://{servers.BUCKET}",
}
SLOW_DOWN = 503, {}, b"<?xml version='1.0'?><Error><Code>SlowDown</Code></Error>"


@pytest.fixture(scope="session")
def azure(tmp_path_factory):
    with set_up(servers.azure_server(tmp_path_factory.mktemp("azure"))) as properties:
        yield properties


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    with set_up(gcs_server(tmp_path_factory.mktemp("gcs"))) as properties:
        yield properties


@pytest.fixture(params=list(ROOTS))
def place(request):
    return f"{ROOTS[request.param]}/{uuid.uuid4()}", AnyStorage(Access(request.getfixturevalue(request.param)))


@pytest.fixture
def proxied(s3):
    with proxy_to(s3["s3.endpoint"]) as proxy:
        storage = AnyStorage(Access(s3 | {"s3.endpoint": proxy.address}))
        yield (
            proxy,
            SmallTable(f"s3://{servers.BUCKET}/{uuid.uuid4()}", schema_of(a="double", b="double"), storage=storage),
        )


def noise(rows):
    seeds = replayable().randomness
    return pa.table({name: pc.random(rows, initializer=seeds.getrandbits(32)) for name in "ab"})


def test_a_file_system_table_with_odd_names_beside_another_writer(place):
    location, storage = place
    table = SmallTable(f"{location}/a #1%20", storage=storage, format_version=3, partition_by=[("name", "identity")])
    sibling = SmallTable(f"{location}/a #1%202", storage=storage)
    files = table.append([(1, "x/y #%"), (2, "x/y #%")], [(3, "x/y #%")])
    table.delete_positions((files[0], 0))
    racing(table.table, lambda: table.upsert([(3, "x/y #%")])).compact(rewrite_all=True, verify="content")
    (orphan,) = table.write([(9, "never")])
    table.table.expire_snapshots(older_than="2100-01-01")
    assert table.table.remove_orphans(older_than="2100-01-01", allow_recent=True).orphan_file_locations == (
        orphan.path,
    )
    assert (table.ids(), table.strays(), table.table.check(deep=True).problems, sibling.rows()) == (
        [2, 3],
        set(),
        (),
        [],
    )


def test_large_files_go_up_in_parts_and_come_down_in_ranges(place):
    location, storage = place
    table = SmallTable(
        location,
        schema_of(a="double", b="double"),
        storage=storage,
        properties={"write.parquet.row-group-size-bytes": "6MB"},
    )
    table.append(noise(1_500_000), noise(400_000))
    before = table.table.fingerprint()
    table.table.compact(rewrite_all=True)
    assert (table.table.fingerprint().checksum, table.files().data[0].size > 25 << 20) == (before.checksum, True)


def test_uploads_with_checksums_are_taken(s3):
    storage, data = AnyStorage(Access(s3 | {"s3.checksum-enabled": "true"})), bytes(PART_BYTES + 1)
    for size in (1, len(data)):
        output = storage.create(path := f"{ROOTS['s3']}/{uuid.uuid4()}")
        output.write(data[:size])
        output.close()
        assert storage.read(path) == data[:size]


def test_azure_lists_beside_an_odd_name_and_deletes_without_a_batch(azure):
    from azure.storage.blob import BlobServiceClient

    directory, connection = str(uuid.uuid4()), azure["adls.connection-string"]
    with BlobServiceClient.from_connection_string(connection) as client:
        for name in ("tmp//stray", "a +é", "b"):
            client.get_blob_client(servers.BUCKET, f"{directory}/{name}").upload_blob(b"x")
    endpoint = connection.rpartition("=")[2].rpartition("/")[0]
    with proxy_to(endpoint) as proxy:
        proxy.answer = lambda request: (403, {}, b"") if "comp=batch" in request.path else request.forward()
        storage = AnyStorage(Access({"adls.connection-string": connection.replace(endpoint, proxy.address)}))
        location = f"{ROOTS['azure']}/{directory}"
        assert [file.path for file in storage.files_under(location)] == [f"{location}/a +é", f"{location}/b"]
        assert storage.delete_all([f"{location}/a +é", f"{location}/never"]) == {}
        assert [file.path for file in storage.files_under(location)] == [f"{location}/b"]


def test_a_table_is_opened_by_its_uri_with_the_usual_variables(s3, monkeypatch):
    table = SmallTable(f"s3://{servers.BUCKET}/{uuid.uuid4()}", storage=AnyStorage(Access(s3)))
    (file,) = table.write([(1, "x")])
    table.commit([replace(file, path=file.path.replace("s3:", "s3a:"))])
    for name, key in {
        "ENDPOINT_URL": "endpoint",
        "ACCESS_KEY_ID": "access-key-id",
        "SECRET_ACCESS_KEY": "secret-access-key",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", s3[f"s3.{key}"])
    ours = icewright.open_table(table.location.replace("s3:", "s3a:"))
    assert ours.remove_orphans(older_than="2100-01-01", allow_recent=True).orphan_file_locations == ()
    with pytest.raises(InvalidRequestError, match="not an Iceberg table"):
        icewright.open_table(f"{table.location}x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(AccessError) as raised:
        icewright.open_table(table.location)
    assert "wrong-secret" not in str(raised.value)


def test_requests_are_few_and_throttling_is_waited_out(proxied):
    proxy, table = proxied
    table.append(*(noise(5) for _ in range(40)))
    proxy.counts.clear()
    table.table.compact()
    assert proxy.counts["GET"] < 40 + 20
    requests = itertools.count()
    proxy.answer = lambda request: request.forward() if next(requests) % 3 else SLOW_DOWN
    proxy.counts.clear()
    assert table.table.expire_snapshots(older_than="2100-01-01").deleted_data_files_count == 40
    assert (proxy.counts["POST"] + proxy.counts["DELETE"] < 10, table.strays()) == (True, set())


@pytest.mark.parametrize("job", [lambda table: table.compact(), lambda table: table.scan().to_arrow()])
def test_a_tiny_file_takes_one_request_though_its_keys_and_its_rows_are_read_apart(proxied, job):
    proxy, first = proxied
    table, asked = SmallTable(f"{first.location}-upserts", storage=first.handle.storage), []
    for commit in range(6):
        table.upsert([(0, "again"), (commit + 1, "once")])
    files = table.files()
    proxy.answer = lambda request: (request.command == "GET" and asked.append(request.path)) or request.forward()
    job(table.table)
    counts = [sum(path.endswith(name_of(file.path)) for path in asked) for file in files.data]
    assert (counts, table.ids()) == ([1] * 6, list(range(7)))


def test_a_listing_of_several_pages(proxied):
    _, table = proxied
    storage = table.handle.storage
    list(storage.concurrently(lambda number: storage.replace(f"{table.location}/data/{number}", b"x"), range(1_100)))
    assert len(table.table.remove_orphans(older_than="2100-01-01", allow_recent=True).orphan_file_locations) == 1_100
    assert table.stored() == set()


def test_a_store_that_ignores_the_condition_is_refused(proxied):
    proxy, table = proxied

    def unconditional(request):
        return (200, {"ETag": '"x"'}, b"") if "If-None-Match" in request.headers else request.forward()

    proxy.answer = unconditional
    with pytest.raises(InvalidRequestError, match="no conditional put"):
        table.table.compact()


def test_a_failed_upload_is_aborted_and_a_failed_read_is_not_called_damage(proxied, s3):
    proxy, table = proxied
    table.append(noise(2_000_000))
    denied = 403, {}, b"<?xml version='1.0'?><Error><Code>AccessDenied</Code></Error>"
    for refused in (
        lambda request: "partNumber=2" in request.path,
        lambda request: request.headers.get("Range", "").startswith("bytes=4-"),
    ):
        proxy.answer = lambda request, refused=refused: denied if refused(request) else request.forward()
        with pytest.raises(AccessError, match="403"):
            table.table.compact(rewrite_all=True)
    assert table.strays() == set()
    assert not servers.aws_client("s3", s3).list_multipart_uploads(Bucket=servers.BUCKET).get("Uploads")


def test_a_file_that_was_cut_short_is_damage(proxied):
    _, table = proxied
    (file,) = table.append(noise(400_000))
    table.handle.storage.replace(file.path, b"PAR1")
    with pytest.raises(DamagedTableError, match=file.path):
        table.table.scan(select="a").to_arrow()
