"""Errors, grouped by what the caller does next. Each public class is one exit code of the command."""

from collections.abc import Iterable
from difflib import get_close_matches


class IcewrightError(Exception):
    """Base of every error that icewright raises on purpose."""

    kind = "bug"
    exit_code = 1
    committed_snapshot_ids: tuple[int, ...] = ()
    """Snapshots of earlier steps of the same run that did land."""


class InvalidRequestError(IcewrightError):
    """The request is wrong, or the table uses a feature that is not supported. Fix the request."""

    kind = "invalid_request"
    exit_code = 2


class ConflictError(IcewrightError):
    """Another writer changed what the work depends on, so it was not committed. Run it again."""

    kind = "conflict"
    exit_code = 3


class CommitUnknownError(IcewrightError):
    """The commit may or may not have landed. Nothing was deleted; look for the snapshot that the message names."""

    kind = "commit_unknown"
    exit_code = 4


class DamagedTableError(IcewrightError):
    """The table contradicts itself or a rewrite failed verification. That work was not committed."""

    kind = "damaged_table"
    exit_code = 5


class AccessError(IcewrightError):
    """Storage or the catalog could not be reached or refused access. Fix that and run it again."""

    kind = "access"
    exit_code = 6


class MissingFileError(DamagedTableError):
    """A file is not there. Callers that probe for a file catch it; for all others the table is damaged."""


class WrongCountError(DamagedTableError):
    """A file can be read, but holds another number of rows than its manifest says."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InvalidRequestError:
    """An error for a name that does not exist, which suggests the nearest one or lists the choices."""
    choices = list(known)
    by_folded = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(name.lower(), by_folded, n=1):
        return InvalidRequestError(f"Unknown {what} '{name}'. Did you mean '{by_folded[nearest[0]]}'?")
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return InvalidRequestError(f"Unknown {what} '{name}'. " + (f"Known: {listed}" if choices else "There are none."))
