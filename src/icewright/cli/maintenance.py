"""Commands that rewrite a table's files and leave its rows as they are."""

from typing import Annotated

import typer

import icewright
from icewright.cli import describe
from icewright.cli import options as flags
from icewright.cli.output import report, run_options

commands = typer.Typer()


@commands.command()
def compact(
    table: flags.TableName,
    target_file_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 256MB. Default: the table's, or 512MB.")
    ] = None,
    where: flags.FileFilter = None,
    rewrite_all: Annotated[bool, typer.Option("--rewrite-all", help="Rewrite well-sized files too.")] = False,
    verify: Annotated[
        str, typer.Option(metavar="counts|content", help="With content, read the new files back before the commit.")
    ] = "counts",
    no_splice: Annotated[bool, typer.Option("--no-splice", help="Decode every page instead of copying it.")] = False,
    option: flags.SparkOptions = None,
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Merge small files and apply their deletes."""
    with run_options(threads, memory_limit, temp_dir) as run:
        result = icewright.open_table(table, catalog=catalog).compact(
            target_file_size=target_file_size,
            where=where,
            rewrite_all=rewrite_all,
            verify=verify,
            splice=not no_splice,
            branch=branch,
            options=flags.pairs(option, "-o"),
            dry_run=dry_run,
            **run,
        )
    report(result, as_json, describe.compaction)
