"""Tables in a REST catalog. The server checks a commit's requirements, and applies its updates."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import requests

from icewright.catalogs.base import (
    Catalog,
    LoadedMetadata,
    NoSuchTableError,
    SwapRefusedError,
    TableExistsError,
    TableHandle,
    UpdatesRefusedError,
    Version,
    loaded,
    stored_spelling,
)
from icewright.catalogs.names import name_from, parts_of
from icewright.catalogs.namespaces import in_stored_namespace
from icewright.catalogs.rest_client import (
    CREATE_NAMESPACE,
    CREATE_TABLE,
    DROP_NAMESPACE,
    DROP_TABLE,
    JSON,
    LOAD_NAMESPACE,
    LOAD_TABLE,
    REGISTER_TABLE,
    RENAME_TABLE,
    SIGN,
    UNREGISTER_TABLE,
    UPDATE_TABLE,
    RestClient,
)
from icewright.catalogs.rest_creation import create_request, first_commit
from icewright.catalogs.rest_http import NotSentError, address
from icewright.catalogs.rest_listing import Listing
from icewright.catalogs.settings import CatalogSettings
from icewright.errors import AccessError, IcewrightError, InvalidRequestError, MissingFileError
from icewright.format.metadata import Document, TableMetadata
from icewright.format.updates import CommitRequest
from icewright.runtime.environment import Environment
from icewright.storage.access import Access
from icewright.storage.base import Storage
from icewright.storage.routing import AnyStorage
from icewright.storage.uncommitted import UncommittedFiles

_NOT_MODIFIED, _BAD_REQUEST, _FORBIDDEN, _NOT_FOUND, _TIMED_OUT, _LOST_RACE = 304, 400, 403, 404, 408, 409
_INVALID = (400, 406, 422)
_NESSIE_PROPERTIES = ("nessie.catalog.content-id", "nessie.commit.id")
_SIGNER = "signer"


class RestCatalog(Catalog):
    def __init__(self, settings: CatalogSettings, environment: Environment) -> None:
        self.name, self.client = settings.catalog, RestClient(settings, environment)
        self.settings, self._listing = self.client.settings, Listing(self.client)

    def table(self, name: str) -> "RestTable":
        return RestTable(self, name)

    def table_names(self, namespace: str | None) -> list[str]:
        return self._listing.names(namespace)

    def metadata_paths(self, namespace: str) -> dict[str, str]:
        paths = {}
        for name in self.table_names(namespace):
            with suppress(IcewrightError):  # A table that this user may not load, or that has just been dropped.
                paths[name] = self.table(name).version()[0]
        return paths

    def namespace_names(self, parent: str | None) -> list[str]:
        return self._listing.namespaces(parent)

    def namespace_properties(self, namespace: str) -> dict[str, str] | None:
        """Of a namespace that cannot be loaded, the listing tells whether it exists."""
        client = self.client
        response = client.get(client.url(parts_of(namespace))) if client.offers(LOAD_NAMESPACE) else None
        if response is None or response.status_code == _FORBIDDEN:
            return {} if namespace in self.namespace_names(name_from(parts_of(namespace)[:-1]) or None) else None
        if response.status_code == _NOT_FOUND and response.content.lstrip().startswith(b"{"):
            return None
        return {key: str(value) for key, value in client.mapping(client.http.document(response), "properties").items()}

    def create_namespace(self, namespace: str, properties: Mapping[str, str]) -> bool:
        self.client.require(CREATE_NAMESPACE, "create a namespace")
        body = {"namespace": parts_of(namespace), "properties": dict(properties)}
        return self.client.change("POST", self.client.url(), body) is not None

    def namespace_contents(self, namespace: str) -> list[str]:
        """The server itself refuses to drop a namespace that holds a view."""
        return [*self.namespace_names(namespace), *self.table_names(namespace)]

    def drop_namespace(self, namespace: str) -> None:
        self.client.require(DROP_NAMESPACE, "drop a namespace")
        if self.client.change("DELETE", self.client.url(parts_of(namespace))) is None:
            raise InvalidRequestError(f"The namespace {namespace} is not empty")


class RestTable(TableHandle):
    """It is also the login for its own commits and signatures, since a table can come with a token."""

    def __init__(self, catalog: RestCatalog, name: str) -> None:
        self.name, self._catalog, self._client = name, catalog, catalog.client
        self.catalog: Catalog | None = catalog
        self._access = Access(self._client.settings.properties, renew=lambda: self._fetch("refs"), signer=self.sign)
        self.storage: Storage = AnyStorage(self._access)
        self._config = CatalogSettings(catalog.name, {})
        self._signing: Mapping[str, Any] | None = None
        self._polled: tuple[str, Version] | None = None
        """An ETag, and the version that it stands for."""

    def _url(self) -> str:
        *namespace, table = parts_of(self.name)
        return self._client.url(namespace or ["default"], "tables", quote(table, safe=""))

    def _get(self, snapshots: str, etag: str | None = None) -> requests.Response:
        client = self._client
        client.require(LOAD_TABLE, "load a table")
        response = client.get(self._url(), etag, snapshots=snapshots)
        # A catalog of one level calls `db.orders.v2` a bad request, although it may have "orders.v2" in `db`.
        if (status := response.status_code) == _NOT_FOUND or (status == _BAD_REQUEST and len(parts_of(self.name)) > 2):
            try:
                self.name = stored_spelling(self._catalog, self.name)
            except NoSuchTableError:
                if status == _NOT_FOUND:
                    raise
                return response
            if (response := client.get(self._url(), snapshots=snapshots)).status_code == _NOT_FOUND:
                raise NoSuchTableError(f"There is no table {self.name}")
        return response

    def _fetch(self, snapshots: str) -> dict[str, Any]:
        return self._adopt(self._get(snapshots))

    def _adopt(self, response: requests.Response) -> dict[str, Any]:
        """The answer to a load, whose settings and credentials hold from now on."""
        client = self._client
        answer = client.http.document(response)
        if not isinstance(answer.get("metadata"), dict) or not isinstance(answer.get("metadata-location") or "", str):
            raise AccessError(f"The REST catalog '{self._catalog.name}' answered without the table's metadata")
        config, vended = client.mapping(answer, "config"), answer.get("storage-credentials") or []
        if not isinstance(vended, list) or not all(
            isinstance(each, dict) and isinstance(each.get("prefix"), str) for each in vended
        ):
            raise client.http.malformed("'storage-credentials' that have no prefix")
        if str((client.overrides | config).get("scan-planning-mode")).lower() == "server":
            raise InvalidRequestError(
                f"The catalog allows {self.name} to be read only through its own scan planning "
                "(scan-planning-mode=server), which is not supported"
            )
        if any(client.mapping(answer, "read-restrictions").values()):
            raise InvalidRequestError(
                f"The catalog hides rows or columns of {self.name} (read-restrictions), which is not supported"
            )
        signs = answer.get("remote-signing-config") is not None
        self._signing = client.mapping(answer, "remote-signing-config") if signs else None
        self._config = CatalogSettings(self._catalog.name, config)
        if signs:
            config = {"s3.remote-signing-enabled": "true"} | config
        self._access.vend(config, {each["prefix"]: client.mapping(each, "config") for each in vended})
        return answer

    def load(self) -> LoadedMetadata:
        answer = self._fetch("all")  # Some servers leave out old snapshots unless asked, and expiry must see them.
        path = answer.get("metadata-location") or self.name
        return loaded(path, TableMetadata.checked(lambda: answer["metadata"], path))

    def version(self) -> Version:
        polled = self._polled
        response = self._get("refs", polled[0] if polled else None)
        if polled and response.status_code == _NOT_MODIFIED:
            return polled[1]
        answer = self._adopt(response)
        version = answer.get("metadata-location") or self.name, answer["metadata"].get("last-updated-ms", 0)
        self._polled = (etag, version) if (etag := response.headers.get("ETag")) else None
        return version

    def require_writable(self, version: LoadedMetadata) -> None:
        """Whether this client may make the change shows only when it is tried."""
        self._client.require(UPDATE_TABLE, "change a table")

    def require_whole_history(self, version: LoadedMetadata) -> None:
        if key := next((key for key in _NESSIE_PROPERTIES if key in version.metadata.properties), None):
            raise InvalidRequestError(
                f"{self.name} is kept by Nessie (it has the property {key}), which shows only one snapshot of one "
                "branch. The files of all others would look unused, so none is deleted. Use Nessie's own GC tool."
            )
        if "/" not in version.path:
            return
        try:
            stored = TableMetadata.parse(self.storage.read(version.path), version.path)
        except MissingFileError:
            return  # The catalog keeps the metadata elsewhere, or has deleted this version since.
        if hidden := stored.snapshots.keys() - version.metadata.snapshots.keys():
            raise InvalidRequestError(
                f"The catalog '{self._catalog.name}' does not show {len(hidden):,} of the snapshots in {version.path}. "
                "Their files would look unused, so none is deleted."
            )

    def swap(self, base: LoadedMetadata, request: CommitRequest, uncommitted: UncommittedFiles) -> bool:
        return self._commit(request.to_json(), base)

    def _commit(self, request: Document, base: LoadedMetadata | None) -> bool:
        http, body = self._client.http, json.dumps(request).encode()
        try:
            response = http.send("POST", self._url(), self, is_commit=True, data=body, headers=JSON)
        except NotSentError as error:
            raise SwapRefusedError(str(error)) from error
        status = response.status_code
        if status == _LOST_RACE or (status == _BAD_REQUEST and base and self._has_moved(base)):
            return False
        if 400 <= status < 500 and status != _TIMED_OUT:
            raise (UpdatesRefusedError if status in _INVALID else SwapRefusedError)(http.refusal(response))
        # A proxy in between can answer 200 with a page of its own.
        if status != 200 or b'"metadata' not in response.content:
            raise AccessError(http.refusal(response))
        return True

    def _has_moved(self, base: LoadedMetadata) -> bool:
        """A commit to another branch makes our sequence number stale, which older servers call a bad request."""
        try:
            return self.load().metadata.raw != base.metadata.raw
        except IcewrightError:
            return False

    def after_commit(self, base: LoadedMetadata) -> None:
        """The server deletes its own old metadata files."""

    def first_version(self, document: Document, *, is_staged: bool) -> TableMetadata:
        """The server chooses the location of a staged table, and vends the credentials for it."""
        self._client.require(CREATE_TABLE, "create a table")
        self.name = in_stored_namespace(self._catalog, self.name)
        if not is_staged:
            return TableMetadata(document)
        if (response := self._post_table(TableMetadata(document), is_staged=True)) is None:
            raise TableExistsError(self.name)
        answer = self._adopt(response)
        return loaded(self.name, TableMetadata.checked(lambda: answer["metadata"], self.name)).metadata

    def create(self, first: TableMetadata, request: CommitRequest | None, uncommitted: UncommittedFiles) -> bool:
        if request:
            return self._commit(first_commit(first, request), None)
        return self._post_table(first, is_staged=False) is not None

    def _post_table(self, first: TableMetadata, *, is_staged: bool) -> requests.Response | None:
        *namespace, name = parts_of(self.name)
        body = create_request(name, first, is_staged=is_staged)
        return self._client.change("POST", self._client.url(namespace, "tables"), body)

    def register(self, version: LoadedMetadata) -> bool:
        self._client.require(REGISTER_TABLE, "register a table")
        *namespace, name = parts_of(self.name)
        body = {"name": name, "metadata-location": version.path}
        return self._client.change("POST", self._client.url(namespace, "register"), body) is not None

    def rename(self, version: LoadedMetadata, name: str) -> bool:
        self._client.require(RENAME_TABLE, "rename a table")
        names = {"source": parts_of(self.name), "destination": parts_of(name)}
        body = {key: {"namespace": parts[:-1] or ["default"], "name": parts[-1]} for key, parts in names.items()}
        return self._client.change("POST", f"{self._client.root}/tables/rename", body) is not None

    def drop(self, *, may_purge: bool) -> bool:
        """A server signs no request for a table that it has dropped, so then only it can delete the files."""
        client = self._client
        client.require(DROP_TABLE, "drop a table")
        is_signed = self._signing is not None or self._config.switch("s3.remote-signing-enabled", default=False)
        purges = may_purge and client.settings.switch("rest-catalog-purge", default=is_signed)
        if client.change("DELETE", f"{self._url()}?purgeRequested={str(purges).lower()}") is None:
            raise InvalidRequestError(f"The REST catalog '{self._catalog.name}' does not let {self.name} be dropped")
        return purges

    def unregister(self) -> str | None:
        """A catalog that manages a table's files may delete them some time after a drop, but not after this."""
        client = self._client
        if not client.offers(UNREGISTER_TABLE):
            return super().unregister()
        if (response := client.change("POST", f"{self._url()}/unregister")) is None:
            raise InvalidRequestError(f"The REST catalog '{self._catalog.name}' does not let {self.name} go")
        if not isinstance(path := client.http.document(response).get("metadata-location"), str):
            raise client.http.malformed("no 'metadata-location'")
        return path

    def header(self) -> str | None:
        return f"Bearer {token}" if (token := self._config.text("token")) else self._client.login.header()

    def renew(self, refused: str | None) -> bool:
        if not self._config.text("token"):
            return self._client.login.renew(refused)
        if self.header() == refused:
            self._fetch("refs")
        return self.header() != refused

    def sign(self, request: dict[str, Any]) -> dict[str, Any]:
        """Has an S3 request signed. Both are JSON: a `RemoteSignRequest`, and the `uri` and `headers` to use."""
        client, signing = self._client, self._signing or {}
        headers = {
            name: ", ".join(map(str, values)) if isinstance(values, list) else str(values)
            for name, values in client.mapping(signing, "headers").items()
        }
        if properties := client.mapping(signing, "properties"):
            request = request | {"properties": properties}
        body = json.dumps(request).encode()
        response = client.http.send("POST", self._signer_url(), self, who=_SIGNER, data=body, headers=headers | JSON)
        answer = client.http.document(response, _SIGNER)
        if not isinstance(answer.get("uri"), str) or not isinstance(answer.get("headers"), dict):
            raise client.http.malformed("no 'uri' and 'headers'", _SIGNER)
        return answer

    def _signer_url(self) -> str:
        client = self._client
        settings = CatalogSettings(self._catalog.name, {**client.settings.properties, **self._config.properties})
        base, route = (
            settings.text("signer.uri", "s3.signer.uri"),
            settings.text("signer.endpoint", "s3.signer.endpoint"),
        )
        if not (base or route) and (self._signing is not None or client.offers(SIGN)):
            return f"{self._url()}/sign"
        return address(route or "v1/aws/s3/sign", settings.named("signer.uri"), base or client.uri)
