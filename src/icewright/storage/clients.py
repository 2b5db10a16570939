"""Clients of S3, Google Cloud Storage and Azure, from the properties that PyIceberg and Java use."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from obstore.store import AzureStore, GCSStore, S3Store

from icewright.errors import AccessError, InvalidRequestError
from icewright.storage.access import Properties, expiry_of
from icewright.storage.paths import Uri

Client = S3Store | GCSStore | AzureStore
Current = Callable[[], Properties]
"""Asked again whenever a credential is about to end, also in the middle of an upload."""

_RETRIES: Any = {
    "max_retries": 8,
    "retry_timeout": timedelta(minutes=3),
    "backoff": {"init_backoff": timedelta(milliseconds=50), "max_backoff": timedelta(seconds=15), "base": 2},
}
_AWS_OWN_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


def _first(properties: Properties, *keys: str) -> Any:
    return next((properties[key] for key in keys if properties.get(key) not in (None, "")), None)


def _is_on(properties: Properties, key: str) -> bool:
    return str(properties.get(key)).lower() == "true"


def _given(**settings: Any) -> Any:
    return {name: value for name, value in settings.items() if value is not None}


def _until(properties: Properties) -> datetime | None:
    return None if (end := expiry_of(properties)) is None else datetime.fromtimestamp(end, UTC)


def _options(properties: Properties, family: str, endpoint: str | None) -> Any:
    return {
        "retry_config": _RETRIES,
        "client_options": _given(
            allow_http=str(endpoint).startswith("http:"),
            proxy_url=properties.get(f"{family}.proxy-uri"),
            connect_timeout=timedelta(seconds=float(properties.get(f"{family}.connect-timeout", 10))),
            timeout=timedelta(seconds=float(properties.get(f"{family}.request-timeout", 120))),
        ),
    }


def client_for(uri: Uri, current: Current) -> Client:
    return {"s3": _s3, "gs": _gcs, "abfs": _azure}[uri.scheme](uri.authority, current)


def _s3(bucket: str, current: Current) -> Client:
    properties = current()

    def setting(name: str, source: Properties = properties) -> Any:
        return _first(source, f"s3.{name}", f"client.{name}")

    def credential() -> Any:
        now = current()
        keys = {"access_key_id": "access-key-id", "secret_access_key": "secret-access-key", "token": "session-token"}
        return {ours: setting(theirs, now) for ours, theirs in keys.items()} | {"expires_at": _until(now)}

    if not setting("access-key-id") and (
        properties.get("s3.signer") or _is_on(properties, "s3.remote-signing-enabled")
    ):
        raise InvalidRequestError("Remote signing of S3 requests is not supported. Have the catalog vend credentials.")
    endpoint = properties.get("s3.endpoint") or _first(
        os.environ, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
    )
    region, anonymous = setting("region"), _is_on(properties, "s3.anonymous")
    provider: Any = credential if setting("access-key-id") else None
    if not anonymous and (
        setting("role-arn") or setting("profile-name") or not (provider or _first(os.environ, *_AWS_OWN_SOURCES))
    ):
        provider, region = _from_botocore(setting, region)
    if is_virtual := _is_on(properties, "s3.force-virtual-addressing"):
        endpoint = endpoint and endpoint.replace("://", f"://{bucket}.", 1)
    encryption = {"kms": "aws:kms", "dsse-kms": "aws:kms:dsse", "s3": "AES256", "custom": "sse-c"}.get(
        properties.get("s3.sse.type", "")
    )
    config = _given(
        endpoint=endpoint,
        region=region,
        skip_signature=anonymous or None,
        virtual_hosted_style_request=is_virtual,
        server_side_encryption=encryption,
        **{"sse_customer_key_base64" if encryption == "sse-c" else "sse_kms_key_id": properties.get("s3.sse.key")},
    )
    return S3Store(bucket, config=config, credential_provider=provider, **_options(properties, "s3", endpoint))


def _from_botocore(setting: Callable[[str], Any], region: str | None) -> tuple[Any, str | None]:
    """Profiles, single sign-on and roles. Without boto3, the client's own search ends at the instance's role."""
    try:
        import boto3
        from botocore.exceptions import BotoCoreError
    except ImportError:
        if (
            setting("role-arn")
            or setting("profile-name")
            or _first(os.environ, "AWS_PROFILE")
            or _is_on(os.environ, "AWS_EC2_METADATA_DISABLED")
        ):
            raise AccessError(
                "There are no S3 credentials. Profiles and roles need: pip install 'icewright[aws]'"
            ) from None
        return None, region
    keys = {
        f"aws_{name.replace('-', '_')}": setting(name)
        for name in ("access-key-id", "secret-access-key", "session-token")
    }
    try:
        session = boto3.Session(profile_name=setting("profile-name"), region_name=region, **keys)
        found = session.get_credentials()
    except BotoCoreError as error:
        raise AccessError(f"Cannot get S3 credentials: {error}") from error
    if found is None:
        raise AccessError("There are no S3 credentials. Set s3.access-key-id for the catalog, or the AWS_* variables.")

    def credential() -> Any:
        if role := setting("role-arn"):
            name = setting("role-session-name") or "icewright"
            assumed = session.client("sts").assume_role(RoleArn=role, RoleSessionName=name)["Credentials"]
            parts = [assumed[key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")]
        else:
            parts = [*found.get_frozen_credentials()[:3], datetime.now(UTC) + timedelta(minutes=9)]
        return dict(zip(("access_key_id", "secret_access_key", "token", "expires_at"), parts, strict=True))

    return credential, session.region_name


def _gcs(bucket: str, current: Current) -> Client:
    def token() -> Any:
        return {"token": current()["gcs.oauth2.token"], "expires_at": _until(current())}

    properties = current()
    endpoint = properties.get("gcs.service.host")
    provider = token if "gcs.oauth2.token" in properties else None
    return GCSStore(
        bucket, config=_given(base_url=endpoint), credential_provider=provider, **_options(properties, "gcs", endpoint)
    )


def _azure(authority: str, current: Current) -> Client:
    properties = current()
    container, _, host = authority.partition("@")
    parts = (part.partition("=") for part in str(properties.get("adls.connection-string", "")).split(";"))
    connection = {name: value for name, _, value in parts}
    account = host.partition(".")[0] or properties.get("adls.account-name") or connection.get("AccountName")
    sas_keys = (f"adls.sas-token.{host}", f"adls.sas-token.{account}", "adls.sas-token")

    def signature() -> Any:
        return {"sas_token": _first(current(), *sas_keys), "expires_at": _until(current())}

    endpoint = connection.get("BlobEndpoint")
    if server := properties.get("adls.blob-storage-authority"):
        scheme = properties.get("adls.blob-storage-scheme", "https")
        endpoint = f"{scheme}://{account}{server}" if server.startswith(".") else f"{scheme}://{server}/{account}"
    config = _given(
        account_name=account,
        endpoint=endpoint,
        account_key=properties.get("adls.account-key") or connection.get("AccountKey"),
        sas_key=connection.get("SharedAccessSignature"),
        token=properties.get("adls.token"),
        **{
            name: properties.get(f"adls.{name.replace('_', '-')}")
            for name in ("tenant_id", "client_id", "client_secret")
        },
    )
    provider = signature if _first(properties, *sas_keys) else None
    return AzureStore(container, config=config, credential_provider=provider, **_options(properties, "adls", endpoint))
