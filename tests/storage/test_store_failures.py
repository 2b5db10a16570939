"""Stores as they are: in another region, without bulk deletes, with odd keys, throttled, silent or garbled."""

import itertools
import socket
import threading

import pytest

from icewright import AccessError
from icewright.storage.upload import PART_BYTES
from tests.kit.stores import refusal
from tests.kit.tables import SmallTable

DIRECT = {"s3.access-key-id": None, "s3.remote-signing-enabled": "true"}
"""The requests that obstore does not send."""


def as_it_is(request):
    return {"uri": request["uri"], "headers": {}}


@pytest.fixture
def waits(monkeypatch):
    waited = []
    for module in ("objects", "stores.direct"):
        monkeypatch.setattr(f"icewright.storage.{module}.sleep", waited.append)
    return waited


def in_ireland(status, code):
    def hook(request):
        if "/eu-west-1/" not in request.headers.get("Authorization", ""):
            return refusal(status, code, {"x-amz-bucket-region": "eu-west-1"})
        return None

    return hook


@pytest.mark.parametrize("region", [None, "us-east-1"])
@pytest.mark.parametrize(
    "hook", [in_ireland(301, "PermanentRedirect"), in_ireland(400, "AuthorizationHeaderMalformed")]
)
def test_a_buckets_region_is_found_once(store, hook, region):
    store.hook, store.objects["b/x"], storage = hook, b"x", store.storage({"s3.region": region})
    assert (storage.size("s3://b/x"), storage.read("s3://b/x"), len(store.seen)) == (1, b"x", 4)


def test_a_region_that_may_not_be_resolved_is_named(store):
    store.hook = in_ireland(301, "PermanentRedirect")
    with pytest.raises(AccessError, match="is in eu-west-1, not us-east-1"):
        store.storage({"s3.resolve-region": "false"}).read("s3://b/x")


def test_a_large_upload_finds_the_region_before_it_has_sent_a_part(store):
    def hook(request):
        if request.method == "POST":
            root = "InitiateMultipartUploadResult" if "uploads" in request.query else "CompleteMultipartUploadResult"
            return 200, {}, f"<{root}><UploadId>u</UploadId><ETag>e</ETag></{root}>".encode()
        return None

    store.hook = lambda request: in_ireland(301, "PermanentRedirect")(request) or hook(request)
    output = store.storage().create("s3://b/x")
    output.write(bytes(PART_BYTES + 1))
    output.close()
    assert sum(len(put.body) for put in store.sent("PUT")) == PART_BYTES + 1


def test_without_bulk_deletes_files_go_one_by_one(store):
    store.hook = lambda request: refusal(400, "NotImplemented") if "delete" in request.query else None
    store.objects, storage = {f"b/{number}": b"x" for number in range(5)}, store.storage()
    storage.delete("s3://b/0")
    assert storage.delete_all([f"s3://b/{number}" for number in range(1, 6)]) == {}
    assert (store.objects, len(store.sent("POST"))) == ({}, 1)


def test_denied_deletes_do_not_each_ask_the_catalog_for_credentials(store, monkeypatch):
    monkeypatch.setattr("icewright.storage.objects._DENIED_FOR_SECONDS", 3600)
    store.hook, loads = lambda _: refusal(403, "AccessDenied"), itertools.count()
    storage = store.storage(renew=lambda: storage.access.vend({"s3.session-token": str(next(loads))}, {}))
    failed = storage.delete_all([f"s3://b/{number}" for number in range(50)])
    assert (len(failed), "AccessDenied" in failed["s3://b/0"], next(loads), len(store.seen)) == (50, True, 1, 52)


@pytest.mark.parametrize("odd", ["tmp//stray", "data/../x", "data/./x", "data/a\tb", "metadata//x"])
def test_an_odd_key_is_left_alone_and_hides_no_orphan(store, odd, caplog):
    table = SmallTable("s3://b/t", storage=store.storage())
    table.append([(1, "a")])
    store.objects |= {f"b/t/{odd}": b"x", "b/t/data/orphan": b"x"}
    assert table.table.remove_orphans(older_than="2100-01-01", allow_recent=True).orphan_file_locations == (
        "s3://b/t/data/orphan",
    )
    assert (f"b/t/{odd}" in store.objects, repr(f"t/{odd}") in caplog.text, table.ids()) == (True, True, [1])
    assert "metadata" in table.handle.storage.names_in("s3://b/t")


def test_throttling_outlasts_the_clients_own_retries(store, waits, monkeypatch):
    answers = itertools.count()
    monkeypatch.setattr("icewright.storage.stores.settings._RETRIES", 1)
    store.hook, store.objects["b/x"] = lambda _: refusal(503, "SlowDown") if next(answers) < 5 else None, b"x"
    assert (store.storage().read("s3://b/x"), waits) == (b"x", [2, 4])
    store.hook = lambda _: refusal(429, "SlowDown")
    with pytest.raises(AccessError, match=r"429.*SlowDown"):
        store.storage().read("s3://b/x")
    assert waits == [2, 4, 2, 4, 8, 16]


@pytest.mark.parametrize(("asked", "expected"), [("7", [7, 7]), ("9999", [])])
def test_a_direct_request_waits_as_long_as_it_is_asked_to_within_bounds(store, waits, asked, expected):
    store.hook = lambda _: refusal(503, "SlowDown", {"Retry-After": asked})
    with pytest.raises(AccessError, match=r"503.*SlowDown"):
        store.storage(DIRECT | {"s3.retry.num-retries": "2"}, signer=as_it_is).read("s3://b/x")
    assert (waits, len(store.seen)) == (expected, len(expected) + 1)


@pytest.mark.parametrize("settings", [{}, DIRECT])
def test_a_silent_or_absent_store_is_named_as_such(store, settings):
    settings, released = settings | {"s3.retry.num-retries": "0"}, threading.Event()
    store.hook = lambda _: released.wait() and None
    try:
        with pytest.raises(AccessError, match="timed out"):
            store.storage(settings | {"s3.request-timeout": "0.2"}, signer=as_it_is).read("s3://b/x")
    finally:
        released.set()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings["s3.endpoint"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(AccessError, match=r"onnection (was )?refused"):
            store.storage(settings, signer=as_it_is).read("s3://b/x")


@pytest.mark.parametrize("settings", [{}, DIRECT])
def test_a_page_in_place_of_the_answer_is_an_error(store, settings):
    store.hook = lambda _: (200, {}, b"<html><p>Please log in</html>")
    storage = store.storage(settings, signer=as_it_is)
    for ask in (lambda: list(storage.files_under("s3://b/t")), lambda: storage.read("s3://b/x", 2, 3)):
        with pytest.raises(AccessError):
            ask()


@pytest.mark.parametrize("answer", [None, [], {"uri": 1, "headers": {}}, {"uri": "u", "headers": {"a": ["hunter2\n"]}}])
def test_a_signers_malformed_answer_names_the_way_round(store, answer):
    with pytest.raises(AccessError, match=r"signer answered.*s3\.access-key-id") as raised:
        store.storage(DIRECT, signer=lambda _: answer).read("s3://b/x")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("status", "code"), [(409, "ConditionalRequestConflict"), (400, "RequestTimeout")])
def test_a_direct_put_is_sent_again_when_s3_asks_for_that(store, waits, status, code):
    store.hook = lambda _: None if waits else refusal(status, code)
    assert store.storage(DIRECT, signer=as_it_is).put_if_absent("s3://b/x", b"x")
    assert (store.objects, len(store.seen)) == ({"b/x": b"x"}, 2)


def test_an_upload_that_ends_in_an_error_under_the_status_200_is_completed_again(store, waits):
    def hook(request):
        if "uploads" in request.query:
            return 200, {}, b"<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>"
        if request.method == "POST":
            return (200, {}, b"<CompleteMultipartUploadResult/>") if waits else refusal(200, "InternalError")
        return None

    store.hook = hook
    output = store.storage(DIRECT, signer=as_it_is).create("s3://b/x")
    output.write(bytes(PART_BYTES + 1))
    output.close()
    assert (len(store.sent("POST")), store.sent("DELETE")) == (3, [])


def test_an_object_that_reads_like_an_error_is_fetched_once(store):
    store.objects["b/x"] = text = refusal(500, "InternalError")[2]
    assert (store.storage(DIRECT, signer=as_it_is).read("s3://b/x"), len(store.seen)) == (text, 1)
