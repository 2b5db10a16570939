"""What a store's error means. obstore tells most of it only in words."""

import re

from obstore import exceptions

from icewright.errors import AccessError, MissingFileError
from icewright.storage.access import without_secrets
from icewright.storage.stores.bucket import MISSING

ENDED_CREDENTIALS = re.compile(r"ExpiredToken|InvalidToken|TokenRefreshRequired|401 Unauthorized")
REFUSED_CREDENTIALS = re.compile(rf"{ENDED_CREDENTIALS.pattern}|403 Forbidden|400 Bad Request: *$", re.MULTILINE)
"""The answer to a HEAD has no body, so S3 reports an expired token there as a bare 400."""
THROTTLED = re.compile(r"^Generic .*status code: (429|503) ")
"""Only as obstore words it. A direct request has waited for as long as the store asked."""
CONNECTION_LOST = "error sending request"
"""A server may close an idle connection. The client then resends no delete and no conditional put, but we may."""
BEYOND_THE_END = re.compile(r"code: 416 |InvalidRange")
NO_SUCH_REQUEST = re.compile(r"NotImplemented|MethodNotAllowed|MissingContentMD5|code: (405|501) ")

_RETRIED = re.compile(r"after \d+ retries")
_DENIALS = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, PermissionError)
NO_BUCKET = re.compile(r"NoSuchBucket|ContainerNotFound")
_ROOT_CAUSES = {
    "TimedOut": "the request timed out",
    "ConnectionRefused": "the connection was refused",
    "dns error": "the host's name was not found",
    "InvalidCertificate": "the server's certificate is not trusted",
    "InvalidContentType": "the server does not speak TLS, so its address may need http://",
    "Object Lock parameters": "a bucket with Object Lock needs s3.checksum-enabled=true",
}
_LONGEST_CAUSE = 600


def is_certain_denial(error: Exception) -> bool:
    """A try that the client repeated may have got through."""
    return isinstance(error, _DENIALS) and not _RETRIED.search(str(error))


def failure(action: str, path: str, error: BaseException) -> Exception:
    if isinstance(error, MISSING) and action == "read" and not NO_BUCKET.search(str(error)):
        return MissingFileError(f"A file is missing: {path}")
    said = str(error).partition("Debug source:")[0]
    cause = " ".join(without_secrets(said).split())
    # An error's XML repeats the request's token and signature after its code and message.
    cause = re.sub(r"(?:<\?xml|<Error>).*?<Code>(.*?)</Code>(?:\s*<Message>(.*?)</Message>)?.*", r"\1: \2", cause)
    root = next((f" ({words})" for sign, words in _ROOT_CAUSES.items() if sign in str(error)), "")
    return AccessError(f"Cannot {action} {path}: {cause[:_LONGEST_CAUSE]}{root}")
