"""The procedures that add a table to a catalog, or take it out. Spark and Trino both reach them with CALL."""

from collections.abc import Callable, Sequence

from icewright.catalogs.names import parts_of
from icewright.errors import InvalidRequestError, without_suggestions
from icewright.query.expressions.cursor import Cursor
from icewright.statements.arguments import read_arguments
from icewright.statements.places import running_on, table_place
from icewright.statements.procedures.base import Procedure, row_of
from icewright.statements.result import Rows
from icewright.statements.session import Session

_SPARKS = ("table", "metadata_file")
_TRINOS = ("schema_name", "table_name", "table_location", "metadata_file_name")


def register_table(session: Session, cursor: Cursor, catalog: str | None) -> Rows:
    from icewright.operations.tables import naming

    arguments = cursor.bracketed()
    cursor.expect_end()
    items = Cursor(arguments.text, arguments.tokens).items()
    named = {item.tokens[0].value.lower() for item in items if (arrow := item.peek(1)) and arrow.is_("=>")}
    if not named & set(_SPARKS) and (len(items) > len(_SPARKS) or named & set(_TRINOS)):
        namespace, name, directory, file = _texts(session, arguments, "register_table", _TRINOS, optional=1)
        parts, is_directory = [*parts_of(namespace), name], not file
        location = directory if is_directory else f"{directory.rstrip('/')}/metadata/{file}"
    else:
        name, location = _texts(session, arguments, "register_table", _SPARKS)
        parts, is_directory = parts_of(name), False
    table = table_place(session, parts, catalog)
    result = naming.register_table(table, location, is_directory=is_directory, dry_run=session.dry_run)
    return row_of(result, "current_snapshot_id", "total_records_count", "total_data_files_count")


@without_suggestions()
def unregister_table(session: Session, cursor: Cursor, catalog: str | None) -> Rows:
    from icewright.operations.tables.drop import drop_table

    namespace, name = _texts(session, cursor.bracketed(), "unregister_table", _TRINOS[:2])
    cursor.expect_end()
    with running_on(session, table_place(session, [*parts_of(namespace), name], catalog)) as context:
        result = drop_table(
            context, purge=False, if_exists=False, dry_run=session.dry_run, confirm=session.confirm, unregisters=True
        )
    return row_of(result, "table", "metadata_location")


def _texts(session: Session, cursor: Cursor, procedure: str, parameters: Sequence[str], optional: int = 0) -> list[str]:
    """The last `optional` ones are empty if they are left out."""
    given = read_arguments(session, cursor, procedure, parameters)
    for at, name in enumerate(parameters):
        if not isinstance(value := given.get(name, ""), str) or not (value or at >= len(parameters) - optional):
            raise InvalidRequestError(f"{procedure} needs the argument {name}, as a string")
    return [given.get(name, "") for name in parameters]


SPARK: dict[str, Procedure] = {}
TRINO: dict[str, Procedure] = {}
ON_CATALOG: dict[str, Callable[[Session, Cursor, str | None], Rows]] = {
    "register_table": register_table,
    "unregister_table": unregister_table,
}
"""Each takes the cursor at its arguments, and the catalog that the call names."""
