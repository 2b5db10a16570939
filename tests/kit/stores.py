"""A stand-in for a store on loopback, for what no real server here does: it keeps objects, and records requests."""

import os
import re
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from devtools.proxy import proxy_to
from icewright.storage.access import Access
from icewright.storage.routing import AnyStorage

_STORED = {"ETag": '"1"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
_AMBIENT = re.compile(r"(AWS|AZURE|GOOGLE|GCE|CLOUDSDK|IDENTITY|MSI)_.*|.*_proxy", re.IGNORECASE)


def refusal(status, code, headers=None, message=""):
    said = message and f"<Message>{message}</Message>"
    return status, headers or {}, f'<?xml version="1.0"?><Error><Code>{code}</Code>{said}</Error>'.encode()


class FakeStore:
    """Set `hook` to a function of the request. What it returns, if anything, is the answer."""

    def __init__(self, address):
        self.address, self.objects, self.seen, self.hook = address, {}, [], lambda _: None
        self.keys = {"s3.access-key-id": "id", "s3.secret-access-key": "secret-key"}
        self.s3 = {"s3.endpoint": address, "s3.region": "us-east-1"} | self.keys

    def storage(self, settings=None, **options):
        """For S3. A setting of None is left out."""
        merged = self.s3 | (settings or {})
        return AnyStorage(Access({key: value for key, value in merged.items() if value is not None}, **options))

    def sent(self, method):
        return [request for request in self.seen if request.method == method]

    def answer(self, raw):
        url = urlsplit(raw.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        name = unquote(url.path[1:])
        request = SimpleNamespace(method=raw.command, name=name, query=query, headers=raw.headers, body=raw.body)
        self.seen.append(request)
        return self.hook(request) or self._plain(request)

    def _plain(self, request):
        bucket = request.name.partition("/")[0]
        if "delete" in request.query:
            for key in re.findall("<Key>(.*?)</Key>", request.body.decode()):
                self.objects.pop(f"{bucket}/{key}", None)
            return 200, {}, b"<DeleteResult><Deleted><Key>any</Key></Deleted></DeleteResult>"
        if "list-type" in request.query:
            rows = "".join(
                f"<Contents><Key>{escape(name.partition('/')[2])}</Key><Size>{len(data)}</Size>"
                "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
                for name, data in sorted(self.objects.items())
                if name.startswith(f"{bucket}/{request.query.get('prefix', '')}")
            )
            return 200, {}, f"<ListBucketResult>{rows}</ListBucketResult>".encode()
        if request.method == "PUT":
            if request.headers.get("If-None-Match") and request.name in self.objects:
                return refusal(412, "PreconditionFailed")
            self.objects[request.name] = request.body
            return 200, _STORED, b""
        if request.method == "DELETE":
            self.objects.pop(request.name, None)
            return 204, {}, b""
        if (data := self.objects.get(request.name)) is None:
            return refusal(404, "NoSuchKey")
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
            start, last = int(span[1]), min(int(span[2] or len(data)), len(data) - 1)
            return 206, _STORED | {"Content-Range": f"bytes {start}-{last}/{len(data)}"}, data[start : last + 1]
        return 200, _STORED | {"Content-Length": str(len(data))}, data


@contextmanager
def fake_store():
    with proxy_to("") as server:
        store = FakeStore(server.address)
        server.answer = store.answer
        yield store


def confine(monkeypatch, home, address):
    """No credentials of this machine's are found, and every search for some ends at `address`."""
    for name in filter(_AMBIENT.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    for name in ("AWS_ENDPOINT_URL_STS", "AWS_METADATA_ENDPOINT", "AZURE_MSI_ENDPOINT", "AZURE_AUTHORITY_HOST"):
        monkeypatch.setenv(name, address)
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, urlsplit(address).netloc)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr("icewright.storage.stores.gcs_credentials._IAM", address)
    monkeypatch.setattr("icewright.support._warned", set())
