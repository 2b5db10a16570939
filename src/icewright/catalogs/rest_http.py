"""One request to a REST catalog, its token endpoint or its signer: the timeouts, the retries and the error."""

import json
import os
import re
import ssl
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import quote, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.cookies import extract_cookies_to_jar
from requests.structures import CaseInsensitiveDict
from urllib3.exceptions import ConnectTimeoutError

from icewright.catalogs.settings import CatalogSettings
from icewright.errors import AccessError, IcewrightError, InvalidRequestError
from icewright.runtime.environment import Environment
from icewright.runtime.meter import count_request
from icewright.storage.access import without_secrets
from icewright.version import VERSION

_TOKEN_REFUSED = (401, 419)
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)
_MOVED = (301, 307, 308)
_MOST_REDIRECTS = 5
_MOST_CONNECTIONS = 128
"""A signer is called by every thread that reads or writes a file."""
_LONGEST_WAIT_SECONDS = 60
_LONGEST_TIMEOUT_SECONDS = 86_400
_LONGEST_CAUSE = 500
"""In characters. A proxy may answer with a whole page."""
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECRET_KEY = re.compile(r"(credential|secret|token|password)$")
_SHORTEST_SECRET = 6
"""A shorter one would be cut out of ordinary words."""


class NotSentError(AccessError):
    """It is certain that the server has not acted on the request."""


class _NoAnswerError(AccessError):
    def __init__(self, message: str, *, was_sent: bool) -> None:
        super().__init__(message)
        self.was_sent = was_sent


class Login(Protocol):
    def header(self) -> str | None:
        """The value of `Authorization`."""

    def renew(self, refused: str | None) -> bool:
        """After a server has refused that value. Says whether there may be another to try."""


class Http:
    def __init__(self, settings: CatalogSettings, environment: Environment) -> None:
        self._name, self._environment = settings.catalog, environment
        self._retries = settings.integer("rest.client.max-retries", 4)
        self._timeouts = tuple(
            min(settings.integer(f"rest.client.{name}-timeout-ms", default, 1) / 1000, _LONGEST_TIMEOUT_SECONDS)
            for name, default in (("connection", 10_000), ("socket", 60_000))
        )
        self._options = _tls(settings) | _proxy(settings)
        self._options_by_origin: dict[tuple[str, ...], Mapping[str, Any]] = {}
        self._secrets = [
            str(value).rpartition(":")[2] for key, value in settings.properties.items() if _SECRET_KEY.search(key)
        ]
        self.sign: Callable[[requests.PreparedRequest], None] | None = None
        self._session = session = requests.Session()
        weakref.finalize(self, session.close)
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(pool_maxsize=_MOST_CONNECTIONS))
        agent = settings.text("rest.client.user-agent") or f"icewright/{VERSION}"
        session.headers.update({"User-Agent": agent, "X-Iceberg-Access-Delegation": "vended-credentials"})
        for name in settings.under("header."):
            value = settings.text(key := f"header.{name}") or ""
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise InvalidRequestError(f"{settings.named(key)} holds a character that no HTTP header can")
            session.headers[name] = value or None  # type: ignore[assignment]  # An empty one is not sent.

    def send(
        self, method: str, url: str, login: Login, *, is_commit: bool = False, who: str = "", **arguments: Any
    ) -> requests.Response:
        """A commit is sent again only if it did not arrive, or if the server asks for that.

        If an earlier try of a commit may have had an effect, any answer but success is raised as an `AccessError`.
        """
        is_in_doubt, retries = False, 0
        while True:
            is_last, asked = retries == self._retries, None
            try:
                response = self._logged_in(method, url, login, who, arguments)
            except IcewrightError as error:
                if isinstance(error, _NoAnswerError):
                    is_in_doubt |= error.was_sent and is_commit
                if is_in_doubt:
                    raise AccessError(str(error)) from None
                if not isinstance(error, AccessError):
                    raise
                if is_last or not isinstance(error, _NoAnswerError):
                    raise NotSentError(str(error)) from None
            else:
                status, asked = response.status_code, self._retry_after(response)
                is_invited = status == 429 or (status == 503 and asked is not None)
                if is_last or not (is_invited if is_commit else status in _WORTH_RETRYING):
                    if is_in_doubt and status not in (200, 204):
                        raise AccessError(self.refusal(response, who))
                    return response
                is_in_doubt |= is_commit and status == 503  # The specification: it may be partly processed.
            backoff = 0.2 * 2 ** min(retries, 16) * self._environment.randomness.uniform(0.75, 1.25)
            self._environment.sleep(min(max(backoff, asked or 0), _LONGEST_WAIT_SECONDS))
            retries += 1

    def document(self, response: requests.Response, who: str = "") -> dict[str, Any]:
        """The JSON object of a successful answer."""
        document = _json(response)
        if response.status_code != 200 or "error" in (document or ()):
            raise AccessError(self.refusal(response, who))
        if document is None:
            raise self.malformed("something other than a JSON object", who)
        return document

    def malformed(self, what: str, who: str = "") -> AccessError:
        return AccessError(f"{self._subject(who)} answered with {what}")

    def refusal(self, response: requests.Response, who: str = "") -> str:
        document = _json(response) or {}
        if isinstance(error := document.get("error"), dict):
            cause = error.get("message")
        else:  # OAuth's form, and that of gateways.
            words = (error, document.get("error_description"), document.get("message"), document.get("Message"))
            cause = ": ".join(str(each) for each in words if each)
        if response.is_redirect:
            cause = f"it redirects to {response.headers['Location']}, where no credentials are sent. Check the address."
        token = str(response.request.headers.get("Authorization", "")).rpartition(" ")[2]
        return f"{self._subject(who)} answered {response.status_code}: {self._clean(cause or response.reason, token)}"

    def _subject(self, who: str) -> str:
        return f"The {who} of the REST catalog '{self._name}'" if who else f"The REST catalog '{self._name}'"

    def _clean(self, cause: object, *tokens: str) -> str:
        """A server may quote what it was sent."""
        text = without_secrets(cause)
        for secret in (*tokens, *self._secrets):
            text = text.replace(secret, "...") if len(secret) >= _SHORTEST_SECRET else text
        return " ".join(text.split())[:_LONGEST_CAUSE]

    def _retry_after(self, response: requests.Response) -> float | None:
        """In seconds. The header holds a number or a date."""
        asked = response.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
            return float(asked)
        with suppress(ValueError, OverflowError):
            return max(parsedate_to_datetime(asked).timestamp() - self._environment.clock(), 0)
        return None

    def _logged_in(self, method: str, url: str, login: Login, who: str, arguments: dict[str, Any]) -> requests.Response:
        response = self._redirected(method, url, header := login.header(), who, arguments)
        if response.status_code in _TOKEN_REFUSED and login.renew(header):
            return self._redirected(method, url, login.header(), who, arguments)
        return response

    def _redirected(
        self, method: str, url: str, header: str | None, who: str, arguments: dict[str, Any]
    ) -> requests.Response:
        """The library would carry headers to any host, and turn a commit into a GET whose answer looks like success."""
        for _ in range(_MOST_REDIRECTS):
            response = self._once(method, url, header, who, arguments)
            if not response.is_redirect or (method != "GET" and response.status_code not in _MOVED):
                break
            try:
                target = urljoin(url, response.headers["Location"])
                if self._session.should_strip_auth(url, target):  # type: ignore[no-untyped-call, unused-ignore]
                    break
            except ValueError:
                break
            url = target
        return response

    def _prepared(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, data: Any = None
    ) -> requests.PreparedRequest:
        """The session's own way merges many settings that are never made here, which a poll would pay for."""
        request, merged = requests.PreparedRequest(), CaseInsensitiveDict[Any](self._session.headers)
        merged.update(headers or {})
        request.prepare_method(method)
        request.url = _encoded(url)
        request.prepare_headers({name: value for name, value in merged.items() if value is not None})
        if self._session.cookies:
            request.prepare_cookies(self._session.cookies)
        request.prepare_body(data, None)
        return request

    def _exchange(self, request: requests.PreparedRequest) -> requests.Response:
        """Of what the session would add, only cookies are needed, with which a load balancer keeps to one server."""
        url, (connecting, reading) = str(request.url), self._timeouts
        response = self._session.get_adapter(url).send(request, timeout=(connecting, reading), **self._options_for(url))
        if "Set-Cookie" in response.headers:
            extract_cookies_to_jar(self._session.cookies, request, response.raw)  # type: ignore[no-untyped-call, unused-ignore]
        _ = response.content  # A connection that breaks in the middle fails here, like any other.
        return response

    def _options_for(self, url: str) -> Mapping[str, Any]:
        """The library would search the environment for proxies on each request, which is half of a poll's time."""
        if (origin := urlsplit(url)[:2]) not in self._options_by_origin:
            own = self._options
            self._options_by_origin[origin] = self._session.merge_environment_settings(
                url, dict(own.get("proxies", {})), None, own.get("verify"), own.get("cert")
            )
        return self._options_by_origin[origin]

    def _once(
        self, method: str, url: str, header: str | None, who: str, arguments: dict[str, Any]
    ) -> requests.Response:
        def authorized(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if header:
                request.headers["Authorization"] = header
            if self.sign:
                self.sign(request)
            return request

        if header and not _HEADER_VALUE.fullmatch(header):
            raise AccessError(f"The token for catalog '{self._name}' holds a character that no HTTP header can")
        count_request()
        try:
            return self._exchange(authorized(self._prepared(method, url, **arguments)))
        except (OSError, ValueError) as error:  # The errors of requests are among these.
            causes = list(_causes(error))
            is_unsent = any(isinstance(each, ConnectTimeoutError | ssl.SSLCertVerificationError) for each in causes)
            if isinstance(error, requests.Timeout):
                key, seconds = ("connection", self._timeouts[0]) if is_unsent else ("socket", self._timeouts[1])
                cause = f"it timed out after {seconds:g} s (rest.client.{key}-timeout-ms)"
            else:
                cause = self._clean(causes[-1]) or type(causes[-1]).__name__
            message = f"{self._subject(who)} failed at {urlsplit(url).netloc.rpartition('@')[2]}: {cause}"
            raise _NoAnswerError(message, was_sent=not is_unsent) from None


@lru_cache(maxsize=4096)
def _encoded(url: str) -> str | None:
    (request := requests.PreparedRequest()).prepare_url(url, {})
    return request.url


def address(text: str, what: str, base: str = "") -> str:
    """A whole URL, or one that is relative to `base`, as Java takes it."""
    url = f"{base.rstrip('/')}/{text.lstrip('/')}" if base and "://" not in text else text
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise InvalidRequestError(f"{what} must be an address such as https://host/path")


def _json(response: requests.Response) -> dict[str, Any] | None:
    try:
        document = json.loads(response.content)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """From the outermost, which quotes the whole URL, to the one that says what happened."""
    yield error
    held = [getattr(error, "reason", None), *error.args, error.__cause__]
    if inner := next((each for each in held if isinstance(each, BaseException)), None):
        yield from _causes(inner)


def _tls(settings: CatalogSettings) -> dict[str, Any]:
    paths = {key: settings.text(f"ssl.{key}") for key in ("cabundle", "client.cert", "client.key")}
    options: dict[str, Any] = {}
    if isinstance(verifies := settings.properties.get("ssl.cabundle"), bool):
        options["verify"], paths["cabundle"] = verifies, None
    for key, path in paths.items():
        if path and not os.path.exists(path):
            raise InvalidRequestError(f"{settings.named(f'ssl.{key}')} must name a file that exists")
    if paths["cabundle"]:
        options["verify"] = paths["cabundle"]
    if cert := paths["client.cert"]:
        options["cert"] = (cert, paths["client.key"]) if paths["client.key"] else cert
    return options


def _proxy(settings: CatalogSettings) -> dict[str, Any]:
    if not (host := settings.text("rest.client.proxy.hostname")):
        return {}
    user, password = (quote(settings.text(f"rest.client.proxy.{key}") or "", "") for key in ("username", "password"))
    url = f"http://{f'{user}:{password}@' if user else ''}{host}:{settings.integer('rest.client.proxy.port', 80)}"
    return {"proxies": dict.fromkeys(("http", "https"), address(url, settings.named("rest.client.proxy.hostname")))}
