"""A session with a REST catalog: its configuration, its routes and its paged lists.

https://github.com/apache/iceberg/blob/main/open-api/rest-catalog-open-api.yaml
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote, urlencode

import requests

from icewright.catalogs.base import SwapRefusedError
from icewright.catalogs.rest_auth import login_for, sigv4_for
from icewright.catalogs.rest_http import Http, NotSentError, address
from icewright.catalogs.settings import CatalogSettings
from icewright.errors import AccessError, InvalidRequestError
from icewright.runtime.environment import Environment

LIST_NAMESPACES = "GET /v1/{prefix}/namespaces"
LIST_TABLES = "GET /v1/{prefix}/namespaces/{namespace}/tables"
LOAD_TABLE = "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"
UPDATE_TABLE = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}"
SIGN = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/sign"
CREATE_TABLE = "POST /v1/{prefix}/namespaces/{namespace}/tables"
DROP_TABLE = "DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}"
REGISTER_TABLE = "POST /v1/{prefix}/namespaces/{namespace}/register"
UNREGISTER_TABLE = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/unregister"
RENAME_TABLE = "POST /v1/{prefix}/tables/rename"
LOAD_NAMESPACE = "GET /v1/{prefix}/namespaces/{namespace}"
CREATE_NAMESPACE = "POST /v1/{prefix}/namespaces"
DROP_NAMESPACE = "DELETE /v1/{prefix}/namespaces/{namespace}"
_DEFAULT_ENDPOINTS = (
    *(LIST_NAMESPACES, LOAD_NAMESPACE, CREATE_NAMESPACE, DROP_NAMESPACE),
    *(LIST_TABLES, LOAD_TABLE, UPDATE_TABLE, CREATE_TABLE, DROP_TABLE, REGISTER_TABLE, RENAME_TABLE),
)
JSON = {"Content-Type": "application/json"}
_TIMED_OUT, _CONFLICT = 408, 409

_CLIENTS_OWN = ("auth.", "ssl.", "gcp.auth.")
"""They name code and files of this machine, so a server has no say in them."""
_OF_THE_SESSION = ("header.", "rest.", "client.", "token", "credential", "oauth2-", "scope", "audience", "resource")


class RefusedListError(AccessError):
    """The catalog turned down the request for the first page of a list."""

    def __init__(self, message: str, response: requests.Response) -> None:
        super().__init__(message)
        self.status = response.status_code
        self.is_from_catalog = response.content.lstrip().startswith(b"{")
        """A gateway that has lost its catalog also answers 404, but not in JSON."""


class RestClient:
    def __init__(self, own: CatalogSettings, environment: Environment) -> None:
        self.uri = address(own.required("uri"), own.named("uri")).rstrip("/")
        self._connect(own, environment)
        response = self.get(f"{self.uri}/v1/config", warehouse=own.text("warehouse"))
        if response.status_code == 404:
            raise AccessError(f"{self.http.refusal(response)}. Check its 'uri' and 'warehouse'.")
        answer = self.http.document(response)
        defaults, self.overrides = (self._from_server(answer, key) for key in ("defaults", "overrides"))
        self.settings = settings = CatalogSettings(own.catalog, {**defaults, **own.properties, **self.overrides})
        self.uri = address(settings.required("uri"), settings.named("uri")).rstrip("/")
        changed = (key for key, value in settings.properties.items() if own.properties.get(key) != value)
        if any(key == "uri" or key.startswith(_OF_THE_SESSION) for key in changed):
            self._connect(settings, environment)
        self._separator = unquote(settings.text("namespace-separator") or "%1F")
        self._page_size = settings.integer("rest-page-size", 0, minimum=1)
        endpoints = answer.get("endpoints") or _DEFAULT_ENDPOINTS
        if not isinstance(endpoints, list | tuple) or not all(isinstance(each, str) for each in endpoints):
            raise self.http.malformed("'endpoints' that are not a list of routes")
        self._endpoints = set(map(_route, endpoints))

    def _connect(self, settings: CatalogSettings, environment: Environment) -> None:
        self.http = Http(settings, environment)
        self.http.sign = sigv4_for(settings)
        self.login = login_for(settings, self.http, environment)

    def _from_server(self, answer: Mapping[str, Any], key: str) -> dict[str, Any]:
        return {name: each for name, each in self.mapping(answer, key).items() if not name.startswith(_CLIENTS_OWN)}

    def mapping(self, answer: Mapping[str, Any], key: str) -> dict[str, Any]:
        if not isinstance(found := answer.get(key) or {}, dict):
            raise self.http.malformed(f"a '{key}' that is not an object")
        return found

    def offers(self, endpoint: str) -> bool:
        return _route(endpoint) in self._endpoints

    def require(self, endpoint: str, to: str) -> None:
        if not self.offers(endpoint):
            raise InvalidRequestError(
                f"The REST catalog '{self.settings.catalog}' offers no way to {to}: its endpoints lack {endpoint}"
            )

    def url(self, namespace: Sequence[str] = (), *rest: str) -> str:
        levels = quote(self._separator, safe="").join(quote(level, safe="") for level in namespace)
        return "/".join([*filter(None, (self.root, "namespaces", levels)), *rest])

    @property
    def root(self) -> str:
        return "/".join(filter(None, (self.uri, "v1", (self.settings.text("prefix") or "").strip("/"))))

    def change(self, method: str, url: str, body: Mapping[str, Any] | None = None) -> requests.Response | None:
        """None if the server answers that it conflicts with what is there. The other outcomes are those of a swap."""
        content: dict[str, Any] = {} if body is None else {"data": json.dumps(body).encode(), "headers": JSON}
        try:
            response = self.http.send(method, url, self.login, is_commit=True, **content)
        except NotSentError as error:
            raise SwapRefusedError(str(error)) from error
        if (status := response.status_code) == _CONFLICT:
            return None
        if status in (400, 404, 406, 422):
            raise InvalidRequestError(self.http.refusal(response))
        if 400 <= status < 500 and status != _TIMED_OUT:
            raise SwapRefusedError(self.http.refusal(response))
        # A proxy in between can answer 200 with a page of its own.
        if status not in (200, 204) or response.content.strip()[:1] not in (b"", b"{"):
            raise AccessError(self.http.refusal(response))
        return response

    def joined(self, namespace: Sequence[str]) -> str:
        return self._separator.join(namespace)

    def get(self, url: str, etag: str | None = None, **parameters: str | None) -> requests.Response:
        # SigV4 wants a space as %20, and the library would write a plus.
        query = urlencode({key: value for key, value in parameters.items() if value is not None}, quote_via=quote)
        headers = {"If-None-Match": etag} if etag else {}
        return self.http.send("GET", f"{url}?{query}" if query else url, self.login, headers=headers)

    def pages(self, url: str, key: str, **parameters: str | None) -> Iterator[Any]:
        size = str(self._page_size) if self._page_size else None
        token, seen = "" if size else None, set[str]()
        while True:
            response = self.get(url, None, **parameters, pageToken=token, pageSize=size)
            if response.status_code != 200 and not seen:
                raise RefusedListError(self.http.refusal(response), response)
            page = self.http.document(response)
            # A server may leave out an empty list, but a page of other things is no list.
            items = page.get(key, page.keys() - {"next-page-token"}) or []
            if not isinstance(items, list):
                raise self.http.malformed(f"no list of '{key}'")
            yield from items
            if not (following := page.get("next-page-token")):
                return
            if (token := str(following)) in seen:
                raise self.http.malformed("a page token that it had given before")
            seen.add(token)


def _route(endpoint: str) -> str:
    """Servers differ in the first slash, and in what they call the variables."""
    return re.sub(r"\{[^}]*\}", "{}", re.sub(r"\s+/?", " ", endpoint.strip()).replace("{prefix}/", ""))
