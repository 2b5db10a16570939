"""Each setting of a store takes effect, or is refused by name."""

import base64
from datetime import timedelta

import obstore
import pytest

from icewright import AccessError, InvalidRequestError, Table
from icewright.catalogs.filesystem import open_directory
from icewright.storage.access import Access
from icewright.storage.clients import client_for
from icewright.storage.paths import Uri
from icewright.storage.routing import AnyStorage
from tests.kit.faults import replayable
from tests.kit.stores import refusal
from tests.kit.tables import SmallTable

SSE = "x-amz-server-side-encryption"
KMS = {SSE: "aws:kms", f"{SSE}-aws-kms-key-id": "k1"}
OWN_KEY = base64.b64encode(bytes(32)).decode()
AZURE = "abfss://c@acct.dfs.core.windows.net/x"


@pytest.mark.parametrize("acl", [None, "BUCKET_OWNER_FULL_CONTROL"])
@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"s3.sse.type": "KMS ", "s3.sse.key": "k1"}, KMS),
        ({"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": "k1"}, KMS),
        ({"s3.sse.type": "dsse-kms"}, {SSE: "aws:kms:dsse"}),
        ({"s3.server-side-encryption": "AES256"}, {SSE: "AES256"}),
        ({"s3.sse.type": "None", "s3.sse.key": "k1"}, dict.fromkeys(KMS)),
        (
            {"s3.sse.type": "custom", "s3.sse.key": OWN_KEY},
            {f"{SSE}-customer-key": OWN_KEY, f"{SSE}-customer-key-md5": "cLyPS3KoaSFGi/joRB3OUQ==", SSE: None},
        ),
        (
            {"s3.write.tags.team": "a&b", "s3.write.storage-class": "intelligent_tiering"},
            {"x-amz-tagging": "team=a%26b", "x-amz-storage-class": "INTELLIGENT_TIERING"},
        ),
    ],
)
def test_every_put_has_the_headers(store, settings, headers, acl):
    storage = store.storage(settings | {"s3.acl": acl})
    storage.replace("s3://b/x", b"x")
    storage.put_if_absent("s3://b/y", b"y")
    expected = headers | {"x-amz-acl": acl and "bucket-owner-full-control"}
    assert [{name: put.headers.get(name) for name in expected} for put in store.seen] == [expected] * 2


@pytest.mark.parametrize("acl", [None, "private"])
def test_a_bucket_with_object_lock_gets_checksums_when_they_are_turned_on(store, acl):
    def locked(request):
        if not any(name in request.headers for name in ("Content-MD5", "x-amz-checksum-sha256")):
            return refusal(400, "InvalidRequest", message="A checksum is required with Object Lock parameters")
        return None

    store.hook = locked
    with pytest.raises(AccessError, match=r"needs s3\.checksum-enabled=true"):
        store.storage({"s3.acl": acl}).replace("s3://b/x", b"x")
    store.storage({"s3.acl": acl, "s3.checksum-enabled": "true"}).replace("s3://b/x", b"x")
    assert store.objects == {"b/x": b"x"}


def test_a_directory_bucket_is_signed_for_its_own_service(store, monkeypatch):
    sent = []
    monkeypatch.setattr(
        "icewright.storage.stores.direct.Http.send",
        lambda http, method, url, headers, body: sent.append(http._authorize(method, url, headers, body)),
    )
    store.storage({"s3.endpoint": None, "s3.acl": "private"}).replace("s3://b--use1-az4--x-s3/x", b"x")
    ((url, headers),) = sent
    assert url == "https://b--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com/x"
    assert "/us-east-1/s3express/aws4_request" in headers["Authorization"]


def test_encryption_by_variables_also_holds_beside_an_acl(store, monkeypatch):
    monkeypatch.setenv("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms")
    monkeypatch.setenv("AWS_SSE_KMS_KEY_ID", "k1")
    for acl in (None, "private"):
        store.storage({"s3.acl": acl}).replace("s3://b/x", b"x")
    assert [{name: put.headers[name] for name in KMS} for put in store.seen] == [KMS] * 2


@pytest.mark.parametrize("job", ["compact", "repair"])
def test_a_tables_own_properties_choose_its_key_but_not_where_credentials_go(store, tokens, caplog, job):
    own = {"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": "k1", "s3.endpoint": tokens.address}
    table = SmallTable("s3://b/t", storage=store.storage(), properties=own)
    lost, _ = table.append([(1, "a")], [(2, "b")])
    store.seen.clear()
    opened = Table(open_directory(store.storage(), table.location), replayable())
    if job == "compact":
        opened.compact(rewrite_all=True)
    else:
        del store.objects[lost.path.removeprefix("s3://")]
        opened.repair(yes=True)
    assert {put.headers.get(f"{SSE}-aws-kms-key-id") for put in store.sent("PUT")} == {"k1"}
    assert (tokens.seen, "Ignoring the setting 's3.endpoint' of table s3://b/t" in caplog.text) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "settings"),
    [
        *(
            ("s3://b/x", settings)
            for settings in (
                {"s3.sse.type": "kmz"},
                {"s3.sse-kms-key-id": "k1"},
                {"s3.sse.kms-key-id": "k1"},
                {"s3.sse.type": "s3", "s3.server-side-encryption": "aws:kms"},
                {"s3.sse.key": "hunter2", "s3.sse.type": "custom"},
                {"s3.access-grants.enabled": "TRUE"},
                {"s3.access-points.b": "arn:x"},
                {"client.credentials-provider": "com.example.Vault"},
                {"s3.signer": "Other"},
                {"s3.delete.enabled": "false"},
                {"s3.delete-enabled": "never"},
                {"s3.acl": "mine"},
                {"s3.request-timeout": "soon"},
                {"s3.connect-timeout": "nan"},
                {"s3.retry.num-retries": "-1"},
                {"s3.region": "eu west 1"},
                {"s3.endpoint": "http://127.0.0.1:port"},
                {"s3.proxy-uri": "ftp://me:hunter2@127.0.0.1"},
                {"s3.session-token": "hunter2\nmore"},
                {"s3.secret-access-key": None},
            )
        ),
        ("gs://b/x", {"gcs.kms-key-name": "k"}),
        ("gs://b/x", {"gcs.requester-pays": "true"}),
        (AZURE, {"adls.token-credential-provider": "com.example.Vault"}),
        (AZURE, {"adls.client-secret": "hunter2"}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_before_any_request(store, path, settings):
    here = {"gcs.service.host": store.address, "adls.blob-storage-authority": store.address.removeprefix("http://")}
    with pytest.raises(InvalidRequestError) as raised:
        store.storage(here | settings).replace(path, b"x")
    assert (f"'{next(iter(settings))}'" in str(raised.value), "hunter2" in str(raised.value)) == (True, False)
    assert store.seen == []


def test_another_stores_settings_and_a_line_break_after_a_secret_do_no_harm(store, caplog):
    store.storage({"gcs.encryption-key": "k", "adls.odd": "x", "s3.session-token": "t\n"}).replace("s3://b/x", b"x")
    assert (store.seen[0].headers["x-amz-security-token"], caplog.messages) == ("t", [])


def test_a_tuning_setting_is_named_once(store, caplog):
    for _ in range(2):
        store.storage({"s3.multipart.num-threads": "4"}).replace("s3://b/x", b"x")
    assert ["'s3.multipart.num-threads'" in message for message in caplog.messages] == [True]


def test_nothing_is_erased_where_deleting_is_turned_off(store, caplog):
    store.objects = {"b/x": b"x", "b/y": b"y"}
    storage = store.storage({"s3.delete-enabled": "False"})
    storage.delete("s3://b/x")
    assert (storage.delete_all(["s3://b/y"]), store.seen) == ({}, [])
    assert caplog.messages == ["Unused files are left in place and free no space, because of s3.delete-enabled=false."]


def url_of(path, settings):
    """Signed here, with a key, so nothing is sent."""
    client = client_for(Uri.of(path), lambda: settings)
    return obstore.sign(client, "GET", "x", timedelta(minutes=1)).partition("?")[0]


@pytest.mark.parametrize(
    ("bucket", "settings", "url"),
    [
        ("b", {"s3.region": "eu-west-1"}, "https://s3.eu-west-1.amazonaws.com/b/x"),
        ("b", {"client.region": "cn-north-1"}, "https://s3.cn-north-1.amazonaws.com.cn/b/x"),
        ("b", {"s3.region": "eusc-de-east-1"}, "https://s3.eusc-de-east-1.amazonaws.eu/b/x"),
        ("b", {"s3.dualstack-enabled": "true"}, "https://s3.dualstack.us-east-1.amazonaws.com/b/x"),
        ("b", {"s3.endpoint": "store.example:9000/"}, "https://store.example:9000/b/x"),
        ("b", {"s3.endpoint": "store.example", "s3.path-style-access": "false"}, "https://b.store.example/x"),
        ("b", {"s3.endpoint": "store.example", "s3.force-virtual-addressing": "true"}, "https://b.store.example/x"),
        ("a.b", {"s3.endpoint": "store.example", "s3.path-style-access": "false"}, "https://store.example/a.b/x"),
        ("b", {"s3.endpoint": "http://127.0.0.1:1", "s3.path-style-access": "false"}, "http://127.0.0.1:1/b/x"),
    ],
)
def test_the_address_of_a_bucket(store, bucket, settings, url):
    assert url_of(f"s3://{bucket}/x", store.keys | settings) == url


def test_the_setting_wins_over_the_variable(store, tokens, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", tokens.address)
    store.storage().replace("s3://b/x", b"x")
    assert (list(store.objects), tokens.seen) == (["b/x"], [])


@pytest.mark.parametrize(
    ("host", "settings", "url"),
    [
        ("acct.dfs.core.windows.net", {}, "acct.blob.core.windows.net"),
        ("acct.dfs.core.usgovcloudapi.net", {}, "acct.blob.core.usgovcloudapi.net"),
        ("acct.blob.core.chinacloudapi.cn", {}, "acct.blob.core.chinacloudapi.cn"),
        ("onelake.dfs.fabric.microsoft.com", {}, "onelake.blob.fabric.microsoft.com"),
        ("acct", {"adls.connection-string": "EndpointSuffix=core.example"}, "acct.blob.core.example"),
        ("acct.dfs.example", {"adls.account-host": "private.example"}, "private.example"),
        ("acct.dfs.example", {"adls.connection-string.acct.dfs.example": "https://java.example"}, "java.example"),
        (
            "acct.dfs.example",
            {"adls.connection-string": "AccountName=other;BlobEndpoint=x.example"},
            "acct.blob.example",
        ),
    ],
)
def test_azure_is_asked_at_the_host_that_the_location_names(store, host, settings, url):
    assert url_of(f"abfss://c@{host}/x", {"adls.account-key": OWN_KEY} | settings) == f"https://{url}/c/x"


def test_azures_endpoint_may_come_from_a_variable(store, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", "https://private.example")
    assert url_of(AZURE, {"adls.account-key": OWN_KEY}) == "https://private.example/c/x"


def test_a_client_secret_goes_to_the_login_of_its_own_cloud(store, monkeypatch):
    monkeypatch.delenv("AZURE_AUTHORITY_HOST")
    client = client_for(Uri.of("abfss://c@acct.dfs.core.usgovcloudapi.net/x"), lambda: {"adls.account-key": OWN_KEY})
    assert client.config["authority_host"] == "https://login.microsoftonline.us"


def test_google_bills_the_project_that_is_named(store):
    settings = {"gcs.service.host": store.address, "gcs.requester-pays": "true", "gcs.project-id": "p"}
    store.objects["b/x"] = b"x"
    AnyStorage(Access(settings | {"gcs.no-auth": "true"})).read("gs://b/x")
    assert [(get.headers["x-goog-user-project"], get.headers["Authorization"]) for get in store.seen] == [("p", None)]
