"""A bucket of S3 or of one of its compatibles."""

import base64
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import obstore
from obstore.store import S3Store

from icewright.errors import AccessError, InvalidRequestError
from icewright.storage.access import Signer
from icewright.storage.stores.bucket import Bucket, Entry, Span
from icewright.storage.stores.s3_credentials import (
    OWN_KEYS_INSTEAD,
    keys_in,
    provider_for,
    signing_locally,
    signing_remotely,
)
from icewright.storage.stores.settings import Current, Settings, given

if TYPE_CHECKING:
    from icewright.storage.stores.direct import Authorize
    from icewright.storage.stores.s3_requests import S3Requests

_CUSTOMER_KEY = "sse-c"
_ENCRYPTIONS = {
    "none": None,
    **dict.fromkeys(("s3", "aes256"), "AES256"),
    **dict.fromkeys(("kms", "aws:kms"), "aws:kms"),
    **dict.fromkeys(("dsse-kms", "aws:kms:dsse"), "aws:kms:dsse"),
    **dict.fromkeys(("custom", _CUSTOMER_KEY), _CUSTOMER_KEY),
}
_ACLS = (
    *("private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read"),
    *("bucket-owner-read", "bucket-owner-full-control"),
)
_REGION = re.compile(r"[A-Za-z0-9_-]+")
_WRONG_REGION = re.compile(
    r"redirect without LOCATION|code: 30[17]|AuthorizationHeaderMalformed|IllegalLocation|400 Bad Request: *$",
    re.MULTILINE,
)
_NAMED_REGION = re.compile(r"<Region>([\w-]+)</Region>")
_DIRECTORY_BUCKET = re.compile(r".+--([a-z0-9-]+?)--x-s3")
_DOMAINS = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}
"""By the first part of a region's name."""
_HOST_LABEL = re.compile(r"[a-z0-9][a-z0-9-]*")
_HAS_NO_SUBDOMAINS = re.compile(r"localhost|[\d.]+|.*:.*")


class Encryption(NamedTuple):
    kind: str | None
    key: str | None

    @classmethod
    def of(cls, settings: Settings) -> "Encryption | None":
        """From Java's keys or PyIceberg's. A doubt is refused, since a file under the wrong key stays there."""
        kinds = set()
        for name in ("s3.sse.type", "s3.server-side-encryption"):
            if typed := settings.text(name):
                if typed.lower() not in _ENCRYPTIONS:
                    raise InvalidRequestError(f"The setting '{name}' must be one of {', '.join(_ENCRYPTIONS)}")
                kinds.add(_ENCRYPTIONS[typed.lower()])
        keys = {key for name in ("s3.sse.key", "s3.sse-kms-key-id") if (key := settings.text(name))}
        if len(kinds) > 1:
            raise InvalidRequestError("The settings 's3.sse.type' and 's3.server-side-encryption' disagree")
        if len(keys) > 1:
            raise InvalidRequestError("The settings 's3.sse.key' and 's3.sse-kms-key-id' disagree")
        kind, key = next(iter(kinds), None), next(iter(keys), None)
        if kinds == {None}:
            return cls(None, None)
        if key and kind in (None, "AES256"):
            raise InvalidRequestError(
                "The key in 's3.sse.key' or 's3.sse-kms-key-id' would not be used. "
                "Set 's3.sse.type' to kms, dsse-kms or custom, or remove the key."
            )
        if kind == _CUSTOMER_KEY and not re.fullmatch(r"[A-Za-z0-9+/]{43}=", key or ""):
            raise InvalidRequestError("With s3.sse.type=custom, 's3.sse.key' must be a key of 256 bits in base 64")
        return cls(kind, key) if kind else None

    @classmethod
    def ambient(cls) -> "Encryption":
        """By obstore's variables, so that the requests that it does not send are encrypted alike."""
        text = Settings(os.environ).text
        kind, key = text("AWS_SERVER_SIDE_ENCRYPTION"), text("AWS_SSE_KMS_KEY_ID", "AWS_SSE_CUSTOMER_KEY_BASE64")
        return cls.of(Settings({"s3.sse.type": kind, "s3.sse.key": kind and key})) or cls(None, None)


class S3Bucket(Bucket):
    def __init__(self, name: str, current: Current, region: str | None = None) -> None:
        """`region` is the one that was discovered."""
        self._name, self._settings = name, (settings := Settings(current()))
        region = region or settings.text("s3.region", "client.region", "client.assume-role.region")
        self._limits, self._encryption = settings.limits("s3"), Encryption.of(settings) or Encryption.ambient()
        self._is_anonymous = settings.switch("s3.anonymous")
        region = self._find_credentials(current, region)
        self._region = region or Settings(os.environ).text("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
        if not _REGION.fullmatch(self._region):
            raise InvalidRequestError(f"The setting 's3.region' must be a name such as eu-west-1, not '{self._region}'")
        self._root = self._url()
        self._is_directory_bucket = ".s3express-" in self._root
        self._sends_checksums = settings.switch("s3.checksum-enabled")

        self._acl = (settings.text("s3.acl") or "").lower().replace("_", "-")
        if self._acl and self._acl not in _ACLS:
            raise InvalidRequestError(f"The setting 's3.acl' must be one of {', '.join(_ACLS)}")
        self._storage_class = (settings.text("s3.write.storage-class") or "").upper()
        self._write_tags, self._delete_tags = settings.under("s3.write.tags."), settings.under("s3.delete.tags.")
        attributes = {"Storage-Class": self._storage_class} if self._storage_class else None
        self.put_options = given(tags=self._write_tags or None, attributes=attributes)
        self.tags_deletes, self.erases = bool(self._delete_tags), settings.switch("s3.delete-enabled", default=True)
        self._connect()

    def _find_credentials(self, current: Current, region: str | None) -> str | None:
        self._provider, region = (None, region) if self._is_anonymous else provider_for(current, region)
        return region

    def _connect(self) -> None:
        self.client = self._store()

    def _url(self) -> str:
        settings, variables = self._settings, ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        service = "s3.dualstack" if settings.switch("s3.dualstack-enabled") else "s3"
        domain = _DOMAINS.get(self._region.partition("-")[0], "amazonaws.com")
        endpoint = settings.url("s3.endpoint") or Settings(os.environ).url(*variables)
        if not endpoint and (zone := _DIRECTORY_BUCKET.fullmatch(self._name)):
            return f"https://{self._name}.s3express-{zone[1]}.{self._region}.{domain}"
        endpoint = endpoint or f"https://{service}.{self._region}.{domain}"
        # Java's client also keeps to the path where the bucket cannot be part of the host's name.
        can_be_host = _HOST_LABEL.fullmatch(self._name) and not _HAS_NO_SUBDOMAINS.fullmatch(
            urlsplit(endpoint).hostname or ""
        )
        is_virtual = can_be_host and not settings.switch("s3.path-style-access", default=True)
        if settings.switch("s3.force-virtual-addressing", default=bool(is_virtual)):
            return endpoint.replace("://", f"://{self._name}.", 1)
        return f"{endpoint}/{self._name}"

    def _store(self, **more: bool) -> S3Store:
        kind, key = self._encryption
        config = given(
            # obstore takes the endpoint of a virtual host as the bucket's URL. Its variable would win over `endpoint`.
            aws_endpoint_url_s3=self._root,
            virtual_hosted_style_request=True,
            region=self._region,
            s3_express=self._is_directory_bucket or None,
            checksum_algorithm="SHA256" if self._sends_checksums else None,
            skip_signature=self._is_anonymous or None,
            server_side_encryption=kind,
            **{"sse_customer_key_base64" if kind == _CUSTOMER_KEY else "sse_kms_key_id": key},
            **more,
        )
        options = self._limits.for_obstore(self._root)
        return S3Store(self._name, config=config, credential_provider=self._provider, **options)

    def _authorize(self) -> "Authorize | None":
        service = "s3express" if self._is_directory_bucket else "s3"
        return None if self._is_anonymous else signing_locally(self._settings, self._provider, service, self._region)

    @cached_property
    def _direct(self) -> "S3Requests":
        from icewright.storage.stores.direct import Http
        from icewright.storage.stores.s3_requests import S3Requests, encoded, md5_of

        (kind, key), sse = self._encryption, "x-amz-server-side-encryption"
        writing = {
            "x-amz-acl": self._acl,
            "x-amz-storage-class": self._storage_class,
            "x-amz-tagging": encoded(self._write_tags),
        }
        customers = {}
        if kind == _CUSTOMER_KEY and key:
            parts = {"algorithm": "AES256", "key": key, "key-md5": md5_of(base64.b64decode(key))}
            customers = {f"{sse}-customer-{name}": value for name, value in parts.items()}
        else:
            writing |= {sse: kind or "", f"{sse}-aws-kms-key-id": key or ""}
        return S3Requests(
            http=Http(self._limits, self._authorize()),
            root=self._root,
            write_headers={name: value for name, value in writing.items() if value},
            key_headers=customers,
            sends_checksums=self._sends_checksums,
        )

    @cached_property
    def _without_bulk(self) -> S3Store:
        return self._store(disable_bulk_delete=True)

    def list_directly(self, prefix: str) -> Iterator[Entry]:
        return self._direct.entries(prefix)

    def put(self, key: str, data: bytes | Iterator[bytes]) -> None:
        """obstore has no way to give a new object an ACL."""
        (self._direct.put if self._acl else super().put)(key, data)

    def put_if_absent(self, key: str, data: bytes) -> bool:
        return (self._direct.put_if_absent if self._acl else super().put_if_absent)(key, data)

    def tag_as_deleted(self, key: str) -> None:
        self._direct.add_tags(key, self._delete_tags)

    def delete_alone(self, key: str) -> None:
        obstore.delete(self._without_bulk, key)

    def relocated(self, error: Exception) -> str | None:
        """S3 names the region in a header that obstore does not pass on, and does so without credentials too."""
        if not _WRONG_REGION.search(str(error)):
            return None
        from icewright.storage.stores.direct import Http

        if named := _NAMED_REGION.search(str(error)):
            region = named[1]
        else:
            try:
                region = Http(self._limits).answer("HEAD", self._root, {})[0].headers.get("x-amz-bucket-region", "")
            except OSError:
                return None
        if region == self._region or not _REGION.fullmatch(region):
            return None
        if not self._settings.switch("s3.resolve-region", "s3.cross-region-access-enabled", default=True):
            raise AccessError(f"The bucket {self._name} is in {region}, not {self._region}. Set s3.region to that.")
        return region


class RemotelySignedBucket(S3Bucket):
    """Each request is signed by the REST catalog, so icewright holds no credentials for the store."""

    def __init__(self, name: str, current: Current, region: str | None, signer: Signer) -> None:
        self._signer = signer
        super().__init__(name, current, region)

    def _find_credentials(self, current: Current, region: str | None) -> str | None:
        return region

    def _connect(self) -> None:
        self._requests = self._direct

    def _authorize(self) -> "Authorize":
        return signing_remotely(self._signer, self._region)

    def read(self, key: str) -> bytes:
        return self._requests.read(key)

    def read_range(self, key: str, span: Span) -> tuple[bytes, int]:
        return self._requests.read_range(key, span)

    def size(self, key: str) -> int:
        return self._requests.size(key)

    def entries(self, directory: str) -> list[Entry]:
        return list(self.list_directly(f"{directory}/" if directory else ""))

    def names(self, directory: str) -> list[str]:
        return self.names_directly(directory)

    def put(self, key: str, data: bytes | Iterator[bytes]) -> None:
        self._requests.put(key, data)

    def put_if_absent(self, key: str, data: bytes) -> bool:
        return self._requests.put_if_absent(key, data)

    def delete_in_bulk(self, keys: Sequence[str]) -> None:
        self._requests.delete_in_bulk(keys)

    def delete_alone(self, key: str) -> None:
        self._requests.delete(key)


def s3_bucket(name: str, current: Current, region: str | None, signer: Signer | None) -> Bucket:
    settings = Settings(current())
    if keys_in(settings) or not settings.switch("s3.remote-signing-enabled", default=bool(settings.text("s3.signer"))):
        return S3Bucket(name, current, region)
    if signer is None:
        raise InvalidRequestError(
            "Remote signing needs the table's REST catalog, which neither a Ray worker nor a table that is named by "
            f"its location talks to. {OWN_KEYS_INSTEAD}"
        )
    return RemotelySignedBucket(name, current, region, signer)
