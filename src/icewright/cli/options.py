"""Arguments and flags that several commands share."""

from collections.abc import Sequence
from typing import Annotated

import typer

from icewright.errors import InvalidRequestError

TableName = Annotated[
    str,
    typer.Argument(
        metavar="TABLE", help="A name in the catalog (db.orders), a table's directory, or a *.metadata.json file."
    ),
]
Catalog = Annotated[
    str | None, typer.Option("--catalog", metavar="NAME", help="The catalog, as configured in .pyiceberg.yaml.")
]
Branch = Annotated[str, typer.Option("--branch", metavar="NAME", help="The branch to change.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Erase files without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
FileFilter = Annotated[
    str | None, typer.Option("--where", metavar="SQL", help="Only files that may hold rows meeting this condition.")
]
SparkOptions = Annotated[
    list[str] | None, typer.Option("-o", "--option", metavar="KEY=VALUE", help="An option of Spark's procedure.")
]
OnDuplicates = Annotated[
    str, typer.Option("--on-duplicates", metavar="repair|fail|skip", help="What to do about files that are live twice.")
]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", help="Default: one for each core.")]
MemoryLimit = Annotated[
    str | None, typer.Option("--memory-limit", metavar="SIZE", help="Such as 2GB. Default: half of the machine's.")
]
TempDir = Annotated[str | None, typer.Option("--temp-dir", metavar="DIR", help="Where to spill beyond that limit.")]
Ray = Annotated[str | None, typer.Option("--ray", metavar="ADDRESS", help="Do the work on this Ray cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]


def pairs(texts: Sequence[str] | None, flag: str, form: str = "KEY=VALUE") -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise InvalidRequestError(f"{flag} takes {form}, not '{text}'")
        if found.setdefault(key, value) != value:
            raise InvalidRequestError(f"{flag} {key} is given twice")
    return found
