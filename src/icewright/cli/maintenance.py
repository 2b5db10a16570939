"""Commands that rewrite a table's files and leave its rows as they are."""

from typing import Annotated

import typer

import icewright
from icewright.cli import describe
from icewright.cli import options as flags
from icewright.cli.output import others_on_stderr, report, run_options
from icewright.errors import InvalidRequestError

commands = typer.Typer()


@commands.command()
def compact(
    table: flags.TableName,
    target_file_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 256MB. Default: the table's, or 512MB.")
    ] = None,
    where: flags.FileFilter = None,
    rewrite_all: Annotated[bool, typer.Option("--rewrite-all", help="Rewrite well-sized files too.")] = False,
    sort: Annotated[
        str | None,
        typer.Option(metavar="ORDER", help="Such as 'a, b desc'. Default: the table's order, if it has one."),
    ] = None,
    zorder: Annotated[str | None, typer.Option(metavar="COLUMNS", help="Cluster by all of these, such as a,b.")] = None,
    no_sort: Annotated[bool, typer.Option("--no-sort", help="Only merge, even if the table has a sort order.")] = False,
    verify: Annotated[
        str, typer.Option(metavar="counts|content", help="With content, read the new files back before the commit.")
    ] = "counts",
    no_splice: Annotated[bool, typer.Option("--no-splice", help="Decode every page instead of copying it.")] = False,
    option: flags.SparkOptions = None,
    on_duplicates: flags.OnDuplicates = "repair",
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    ray: flags.Ray = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Merge small files and apply their deletes."""
    if no_sort and (sort is not None or zorder is not None):
        raise InvalidRequestError("--no-sort cannot go with --sort or --zorder")
    with run_options(threads, memory_limit, temp_dir) as run, others_on_stderr():
        result = icewright.open_table(table, catalog=catalog).compact(
            target_file_size=target_file_size,
            where=where,
            rewrite_all=rewrite_all,
            sort=False if no_sort else sort,
            zorder=zorder,
            ray=ray,
            verify=verify,
            splice=not no_splice,
            on_duplicates=on_duplicates,
            branch=branch,
            options=flags.pairs(option, "-o"),
            dry_run=dry_run,
            **run,
        )
    report(result, as_json, describe.compaction)


@commands.command()
def remove_dangling_deletes(
    table: flags.TableName,
    exact: Annotated[bool, typer.Option("--exact", help="Also read keys, and drop deletes that match no row.")] = False,
    on_duplicates: flags.OnDuplicates = "repair",
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Drop delete files that apply to no data file."""
    with run_options(threads, memory_limit, temp_dir) as run:
        result = icewright.open_table(table, catalog=catalog).remove_dangling_deletes(
            exact=exact, on_duplicates=on_duplicates, branch=branch, dry_run=dry_run, **run
        )
    report(result, as_json, describe.dangling)


@commands.command()
def convert_equality_deletes(
    table: flags.TableName,
    where: flags.FileFilter = None,
    on_duplicates: flags.OnDuplicates = "repair",
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    ray: flags.Ray = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Turn equality deletes into positions or vectors."""
    with run_options(threads, memory_limit, temp_dir) as run, others_on_stderr():
        result = icewright.open_table(table, catalog=catalog).convert_equality_deletes(
            where=where, on_duplicates=on_duplicates, branch=branch, dry_run=dry_run, ray=ray, **run
        )
    report(result, as_json, describe.conversion)


@commands.command()
def rewrite_position_deletes(
    table: flags.TableName,
    where: flags.FileFilter = None,
    option: flags.SparkOptions = None,
    on_duplicates: flags.OnDuplicates = "repair",
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Merge position delete files."""
    with run_options(threads, memory_limit, temp_dir) as run:
        result = icewright.open_table(table, catalog=catalog).rewrite_position_deletes(
            where=where,
            options=flags.pairs(option, "-o"),
            on_duplicates=on_duplicates,
            branch=branch,
            dry_run=dry_run,
            **run,
        )
    report(result, as_json, describe.rewritten_deletes)


@commands.command()
def rewrite_manifests(
    table: flags.TableName,
    spec_id: Annotated[int | None, typer.Option(metavar="N", help="Default: the current partition spec.")] = None,
    on_duplicates: flags.OnDuplicates = "repair",
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Merge manifests and cluster them by partition."""
    with run_options(threads, memory_limit, temp_dir) as run:
        result = icewright.open_table(table, catalog=catalog).rewrite_manifests(
            spec_id=spec_id, on_duplicates=on_duplicates, branch=branch, dry_run=dry_run, **run
        )
    report(result, as_json, describe.rewritten_manifests)


@commands.command()
def repair_duplicates(
    table: flags.TableName,
    keep: Annotated[
        str | None, typer.Option(metavar="lowest|highest", help="The sequence number to keep, even if rows change.")
    ] = None,
    branch: flags.Branch = "main",
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    temp_dir: flags.TempDir = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Mend files that are registered twice."""
    with run_options(threads, memory_limit, temp_dir) as run:
        result = icewright.open_table(table, catalog=catalog).repair_duplicates(
            keep=keep, branch=branch, dry_run=dry_run, **run
        )
    report(result, as_json, describe.repair)


@commands.command()
def upgrade(
    table: flags.TableName,
    format_version: Annotated[str, typer.Option(metavar="2|3", help="Every reader of the table must support it.")],
    dry_run: flags.DryRun = False,
    catalog: flags.Catalog = None,
    as_json: flags.Json = False,
    debug: flags.Debug = False,
) -> None:
    """Raise a table's format version, for good."""
    result = icewright.open_table(table, catalog=catalog).upgrade(format_version=format_version, dry_run=dry_run)
    report(result, as_json, describe.upgrade)
