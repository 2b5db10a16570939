"""Who signs a request to S3: the configured keys, AWS's usual search, a role, or the REST catalog."""

import os
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from icewright.errors import AccessError, InvalidRequestError
from icewright.storage.access import Signer
from icewright.storage.stores.settings import Current, Provider, Settings, given, remembered

if TYPE_CHECKING:
    from icewright.storage.stores.direct import Authorize, Headers

_OBSTORES_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_FIELDS = ("access_key_id", "secret_access_key", "token")
_INSTALL = "pip install 'icewright[aws]'"
OWN_KEYS_INSTEAD = "To use keys of your own instead, set s3.access-key-id and s3.secret-access-key for the catalog."


def keys_in(settings: Settings) -> list[str | None] | None:
    """All from one family, since the session token of another identity would spoil them."""
    for family in ("s3", "client"):
        if key_id := settings.text(f"{family}.access-key-id"):
            if not (secret := settings.text(f"{family}.secret-access-key", "client.secret-access-key")):
                raise InvalidRequestError(f"The setting '{family}.access-key-id' needs '{family}.secret-access-key'")
            return [key_id, secret, settings.text(f"{family}.session-token")]
    return None


def _role(settings: Settings) -> str | None:
    return settings.text("s3.role-arn", "client.role-arn", "client.assume-role.arn")


def _profile(settings: Settings) -> str | None:
    return settings.text("s3.profile-name", "client.profile-name")


def provider_for(current: Current, region: str | None) -> tuple[Provider | None, str | None]:
    """None where obstore's own search will do. A profile may also name the region."""

    def configured() -> Any:
        now = Settings(current())
        return dict(zip(_FIELDS, keys_in(now) or (), strict=True)) | {"expires_at": now.expiry()}

    settings, environment = Settings(current()), Settings(os.environ)
    is_chosen = _role(settings) or _profile(settings)
    if not is_chosen and keys_in(settings):
        return configured, region
    if not is_chosen and environment.text(*_OBSTORES_SOURCES):
        return None, region
    try:
        return _from_botocore(settings, region)
    except ImportError:
        is_off = (environment.text("AWS_EC2_METADATA_DISABLED") or "").lower() == "true"
        if is_chosen or environment.text("AWS_PROFILE") or is_off:
            raise AccessError(f"There are no S3 credentials. Profiles and roles need: {_INSTALL}") from None
        return None, region  # obstore's search ends at the instance's role.


def _from_botocore(settings: Settings, region: str | None) -> tuple[Provider, str | None]:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    try:
        keys = dict(zip(names, keys_in(settings) or (), strict=False))
        session = boto3.Session(profile_name=_profile(settings), region_name=region, **keys)
        found = session.get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise AccessError(f"Cannot get S3 credentials: {error}") from error
    if found is None:
        raise AccessError("There are no S3 credentials. Set s3.access-key-id for the catalog, or the AWS_* variables.")
    limits = settings.limits("s3")
    config = Config(connect_timeout=limits.connect, read_timeout=limits.request, retries={"mode": "standard"})
    role = given(
        RoleArn=_role(settings),
        RoleSessionName=settings.text(
            "s3.role-session-name", "client.role-session-name", "client.assume-role.session-name"
        )
        or "icewright",
        ExternalId=settings.text("client.assume-role.external-id"),
        DurationSeconds=settings.integer("client.assume-role.timeout-sec", 0) or None,
        Tags=[{"Key": key, "Value": value} for key, value in settings.under("client.assume-role.tags.").items()]
        or None,
    )

    def credential() -> Any:
        try:
            if "RoleArn" in role:
                assumed = session.client("sts", config=config).assume_role(**role)["Credentials"]
                parts = [assumed[key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
                parts.append(assumed["Expiration"].astimezone(UTC))  # obstore takes no other library's UTC.
            else:
                parts = [*found.get_frozen_credentials()[:3], datetime.now(UTC) + timedelta(minutes=9)]
        except MemoryError:
            raise
        except Exception as error:  # A malformed answer raises whatever botocore's parser runs into.
            raise AccessError(f"Cannot get S3 credentials: {error}") from None
        return dict(zip((*_FIELDS, "expires_at"), parts, strict=True))

    return credential, session.region_name


def signing_locally(settings: Settings, provider: Provider | None, service: str, region: str) -> "Authorize":
    try:
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials
    except ImportError:
        raise InvalidRequestError(f"s3.acl, s3.delete.tags and listing odd names in S3 need: {_INSTALL}") from None
    credential = remembered(provider or _from_botocore(settings, region)[0])

    def authorize(method: str, url: str, headers: "Headers", body: bytes) -> tuple[str, "Headers"]:
        request, keys = AWSRequest(method, url, dict(headers), body), credential()
        S3SigV4Auth(Credentials(*(keys[name] for name in _FIELDS)), service, region).add_auth(request)
        return url, dict(request.headers.items())

    return authorize


def signing_remotely(signer: Signer, region: str) -> "Authorize":
    """https://github.com/apache/iceberg/blob/main/open-api/rest-catalog-open-api.yaml, `RemoteSignRequest`."""

    def authorize(method: str, url: str, headers: "Headers", body: bytes) -> tuple[str, "Headers"]:
        listed = {name: [value] for name, value in headers.items()}
        request = {"method": method, "region": region, "uri": url, "headers": listed, "provider": "s3"}
        if url.endswith("?delete"):  # Only the body says which objects are meant.
            request["body"] = body.decode()
        try:
            answer = signer(request)
        except AccessError as error:
            raise OSError(f"The catalog did not sign the request. {error}. {OWN_KEYS_INSTEAD}") from None
        try:
            signed = {name.lower(): _joined(values) for name, values in answer["headers"].items()}
            signed_url = answer["uri"].strip()
        except (KeyError, TypeError, AttributeError):
            raise OSError(f"The catalog's signer answered without a uri and headers. {OWN_KEYS_INSTEAD}") from None
        signed.pop("cache-control", None)  # It is meant for the client.
        return signed_url, {name.lower(): value for name, value in headers.items()} | signed

    return authorize


def _joined(values: str | list[str]) -> str:
    text = values if isinstance(values, str) else ",".join(values)
    if not (text.isascii() and text.isprintable()):
        raise TypeError  # The HTTP client's own error would quote the signature.
    return text
