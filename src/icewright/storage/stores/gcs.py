"""A bucket of Google Cloud Storage, through its XML API."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from obstore.store import GCSStore

from icewright.errors import InvalidRequestError
from icewright.storage.stores.bucket import Bucket, Entry
from icewright.storage.stores.gcs_credentials import default_provider, provider_for
from icewright.storage.stores.settings import Current, Settings, given, remembered

if TYPE_CHECKING:
    from icewright.storage.stores.direct import Headers


class GcsBucket(Bucket):
    refuses_bulk_deletes = True
    """obstore sends Google none."""

    def __init__(self, name: str, current: Current) -> None:
        settings = Settings(current())
        endpoint = settings.url("gcs.service.host") or Settings(os.environ).url("GOOGLE_BASE_URL")
        self._limits = settings.limits("gcs")
        self._root = f"{endpoint or 'https://storage.googleapis.com'}/{quote(name)}"
        payer = settings.text("gcs.user-project")
        if not payer and settings.switch("gcs.requester-pays") and not (payer := settings.text("gcs.project-id")):
            raise InvalidRequestError("The setting 'gcs.requester-pays' needs 'gcs.project-id', the project that pays")
        self._headers = {"x-goog-user-project": payer} if payer else {}
        self._is_anonymous = settings.switch("gcs.no-auth")
        self._provider = _no_token if self._is_anonymous else provider_for(current, self._limits)
        self.client = GCSStore(
            name,
            config=given(base_url=endpoint, skip_signature=self._is_anonymous or None),
            credential_provider=self._provider,
            **self._limits.for_obstore(endpoint, self._headers or None),
        )

    def list_directly(self, prefix: str) -> Iterator[Entry]:
        from icewright.storage.stores.direct import Http
        from icewright.storage.stores.s3_requests import S3Requests

        credential = remembered(self._provider or default_provider(self._limits))

        def authorize(_: str, url: str, headers: "Headers", __: bytes) -> tuple[str, "Headers"]:
            bearer = {} if self._is_anonymous else {"Authorization": f"Bearer {credential()['token']}"}
            return url, {**headers, **self._headers, **bearer}

        return S3Requests(http=Http(self._limits, authorize), root=self._root).entries(prefix)


def _no_token() -> Any:
    """Without a provider, obstore would look for credentials that nobody asked for."""
    return {"token": "", "expires_at": None}
