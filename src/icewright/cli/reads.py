"""Commands that only read a table."""

from typing import Annotated

import typer

import icewright
from icewright.cli import describe
from icewright.cli import options as flags
from icewright.cli.output import report, run_options

commands = typer.Typer()

Version = Annotated[str | None, typer.Option("--snapshot", metavar="ID|REF", help="A snapshot id, a branch or a tag.")]


@commands.command()
def fingerprint(
    table: flags.TableName,
    snapshot: Version = None,
    against_parent: Annotated[
        bool,
        typer.Option("--against-parent", help="Compare with the snapshot before. Exits 5 if a rewrite changed rows."),
    ] = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Count the live rows and compute their checksum."""
    with run_options(threads, memory_limit, temp_dir) as run:
        opened = icewright.open_table(table, catalog=catalog)
        result = opened.fingerprint(snapshot=snapshot, against_parent=against_parent, **run)
    report(result, as_json, describe.fingerprint)
