"""Spark's procedures, with its arguments and its result columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from icewright.errors import InvalidRequestError, unknown_name
from icewright.statements.arguments import read_arguments
from icewright.statements.cursor import Cursor
from icewright.statements.result import Rows
from icewright.statements.session import Session
from icewright.table import Table
from icewright.units import parse_choice, parse_switch

Arguments = dict[str, Any]


class Procedure(NamedTuple):
    parameters: Sequence[str]
    """After `table`, in order."""
    run: Callable[[Session, Table, Arguments], Rows]


def _row_of(result: object, *columns: str) -> Rows:
    return Rows.of({column: [getattr(result, column)] for column in columns})


def _options(arguments: Arguments) -> Mapping[str, object]:
    if not isinstance(options := arguments.get("options", {}), dict):
        raise InvalidRequestError("options must be written as map('key', 'value', ...)")
    return options


def rewrite_data_files(session: Session, table: Table, arguments: Arguments) -> Rows:
    parse_choice(arguments.get("strategy", "binpack"), "strategy", ("binpack",))
    if "sort_order" in arguments:
        raise InvalidRequestError("Sorting is not supported")
    result = table.compact(
        where=arguments.get("where"), branch=arguments.get("branch", "main"), options=_options(arguments), **session.run
    )
    return _row_of(
        result,
        "rewritten_data_files_count",
        "added_data_files_count",
        "rewritten_bytes_count",
        "failed_data_files_count",
        "removed_delete_files_count",
    )


def rewrite_position_delete_files(session: Session, table: Table, arguments: Arguments) -> Rows:
    result = table.rewrite_position_deletes(where=arguments.get("where"), options=_options(arguments), **session.run)
    return _row_of(
        result, "rewritten_delete_files_count", "added_delete_files_count", "rewritten_bytes_count", "added_bytes_count"
    )


def rewrite_manifests(session: Session, table: Table, arguments: Arguments) -> Rows:
    if "sort_by" in arguments:
        raise InvalidRequestError("sort_by is not supported: manifests are clustered by all partition fields, in order")
    result = table.rewrite_manifests(spec_id=arguments.get("spec_id"), **session.run)
    return _row_of(result, "rewritten_manifests_count", "added_manifests_count")


def remove_dangling_deletes(session: Session, table: Table, arguments: Arguments) -> Rows:
    exact = parse_switch(arguments.get("exact", False), "exact")
    return _row_of(table.remove_dangling_deletes(exact=exact, **session.run), "removed_delete_files_count")


def convert_equality_deletes(session: Session, table: Table, arguments: Arguments) -> Rows:
    result = table.convert_equality_deletes(where=arguments.get("where"), **session.run)
    return _row_of(result, "converted_delete_files_count", "added_delete_files_count")


def repair_duplicates(session: Session, table: Table, arguments: Arguments) -> Rows:
    return _row_of(table.repair_duplicates(keep=arguments.get("keep"), **session.run), "removed_registrations_count")


PROCEDURES = {
    "rewrite_position_delete_files": Procedure(("options", "where"), rewrite_position_delete_files),
    "rewrite_manifests": Procedure(("use_caching", "spec_id", "sort_by"), rewrite_manifests),
    "remove_dangling_deletes": Procedure(("exact",), remove_dangling_deletes),
    "convert_equality_deletes": Procedure(("where",), convert_equality_deletes),
    "repair_duplicates": Procedure(("keep",), repair_duplicates),
    "rewrite_data_files": Procedure(("strategy", "sort_order", "options", "where", "branch"), rewrite_data_files),
}


def call(session: Session, cursor: Cursor) -> Rows:
    cursor.expect("call")
    *qualifiers, name = cursor.name("the name of a procedure")
    if len(qualifiers) > 2 or (qualifiers and qualifiers[-1].lower() != "system"):
        raise InvalidRequestError("A procedure is called as CALL [catalog.]system.procedure(...)")
    if (procedure := PROCEDURES.get(name.lower())) is None:
        raise unknown_name("procedure", name, PROCEDURES)
    arguments = read_arguments(session, cursor.bracketed(), name, ("table", *procedure.parameters))
    cursor.expect_end()
    if not isinstance(table := arguments.pop("table", None), str):
        raise InvalidRequestError(f"{name} needs the argument table, as a string")
    parts = (
        [table] if "/" in table or session.names.is_given([table]) else [part.strip('`"') for part in table.split(".")]
    )
    return procedure.run(
        session, session.names.table(parts, qualifiers[0] if len(qualifiers) == 2 else None), arguments
    )
