"""HTTP requests that do not go through obstore, with the same timeouts and with errors of the same wording."""

import json
import random
import re
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from time import monotonic, sleep, time
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass
from xml.etree import ElementTree

import urllib3

from icewright.runtime.threads import FETCHES_AT_ONCE
from icewright.storage.stores.settings import RETRY_SECONDS, Limits

Headers = Mapping[str, str]
Authorize = Callable[[str, str, Headers, bytes], tuple[str, Headers]]
"""From a request's method, URL, headers and body to the URL and headers that are sent."""
Response = urllib3.BaseHTTPResponse

_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)
_PASSING_FAULT = re.compile(
    rb"<Code>(InternalError|SlowDown|RequestTimeout|ConditionalRequestConflict|OperationAborted)</Code>"
)
"""S3 asks for another try after these, although their status is 400 or 409, or 200 at the end of an upload."""
_ERRORS: dict[int, type[OSError]] = {
    401: PermissionError,
    403: PermissionError,
    404: FileNotFoundError,
    412: FileExistsError,
}
_LONGEST_BODY = 2_000


class Http:
    """Follows no redirect, so that credentials reach only the host that they are for."""

    def __init__(self, limits: Limits, authorize: Authorize | None = None) -> None:
        self._limits, self._authorize = limits, authorize
        self._pools: dict[tuple[str, str], urllib3.PoolManager] = {}

    def send(self, method: str, url: str, headers: Headers | None = None, body: bytes = b"") -> Response:
        """A successful answer, or an `OSError`."""
        response, retries = self.answer(method, url, headers or {}, body)
        if 200 <= response.status < 300:
            return response
        tries = f" after {retries} retries" if retries else ""
        said = response.data[:_LONGEST_BODY].decode(errors="replace")
        raise _ERRORS.get(response.status, OSError)(
            f"{urlsplit(url).hostname} answered{tries} with status code: {response.status} {response.reason}: {said}"
        )

    def answer(self, method: str, url: str, headers: Headers, body: bytes = b"") -> tuple[Response, int]:
        """The last answer, and how many retries it took."""
        limits, deadline, retries = self._limits, monotonic() + RETRY_SECONDS, 0
        while True:
            sent_to, sent = self._authorize(method, url, headers, body) if self._authorize else (url, headers)
            wait = min(limits.first_wait * 2 ** min(retries, 20), limits.longest_wait) * random.uniform(0.5, 1)
            try:
                response = self._pool(sent_to).urlopen(
                    method, sent_to, body=body or None, headers=sent, redirect=False, decode_content=False
                )
            except urllib3.exceptions.HTTPError as error:
                if retries >= limits.retries or monotonic() + wait > deadline:
                    raise OSError(f"No answer from {urlsplit(url).hostname} after {retries} retries: {error}") from None
            else:
                wait = max(wait, _asked_wait(response))
                is_last = retries >= limits.retries or monotonic() + wait > deadline
                if is_last or not _is_worth_retrying(method, response):
                    return response, retries
            sleep(wait)
            retries += 1

    def _pool(self, url: str) -> urllib3.PoolManager:
        scheme, host = place = urlsplit(url)[:2]
        if place not in self._pools:
            timeout = urllib3.Timeout(connect=self._limits.connect, read=self._limits.request)
            options: dict[str, Any] = {"timeout": timeout, "retries": False, "maxsize": FETCHES_AT_ONCE}
            if proxy := self._limits.proxy or (not proxy_bypass(host) and getproxies().get(scheme)):
                login = urllib3.util.parse_url(proxy).auth
                headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
                self._pools[place] = urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
            else:
                self._pools[place] = urllib3.PoolManager(**options)
        return self._pools[place]


def _is_worth_retrying(method: str, response: Response) -> bool:
    is_content = method == "GET" and response.status < 300
    return response.status in _WORTH_RETRYING or (
        not is_content and bool(_PASSING_FAULT.search(response.data[:_LONGEST_BODY]))
    )


def _asked_wait(response: Response) -> float:
    asked = response.headers.get("Retry-After", "").strip()
    try:
        return int(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time()
    except ValueError:
        return 0


def xml_of(response: Response, root: str) -> ElementTree.Element:
    """A proxy may answer with a page of its own, and S3 reports some failures under the status 200."""
    try:
        element = ElementTree.fromstring(response.data)
    except ElementTree.ParseError:
        raise OSError(f"The answer is not the XML of a {root}") from None
    if element.tag.rpartition("}")[2] != root:
        raise OSError(f"The answer is not a {root}: {element.findtext('{*}Code') or element.tag}")
    return element


def fields_of(response: Response, *names: str) -> list[Any]:
    """Of an answer in JSON."""
    try:
        answer = json.loads(response.data)
        return [answer[name] for name in names]
    except (ValueError, KeyError, TypeError):
        raise OSError(f"The answer to the request for a token lacks {' or '.join(names)}") from None
