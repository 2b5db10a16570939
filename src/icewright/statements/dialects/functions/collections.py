"""Functions of arrays, maps and structs."""

from icewright.statements.dialects.casts import cast, struct_of, unified
from icewright.statements.dialects.functions.arguments import Function
from icewright.statements.dialects.values import (
    BIGINT,
    BOOLEAN,
    INT,
    INTEGER_DIGITS,
    NULL,
    UntranslatableError,
    Value,
    array_of,
    guarded,
    map_of,
    typed,
    wrong_types,
)


def array(dialect: str, *items: Value) -> Value:
    values = unified(items, dialect)
    return Value(f"[{', '.join(value.sql for value in values)}]", array_of(values[0].type if values else NULL))


def _map_of_arrays(_: str, keys: Value, values: Value) -> Value:
    if not keys.kind == values.kind == "array":
        raise wrong_types("map", keys, values)
    return Value(f"map({keys.sql}, {values.sql})", map_of(keys.type.member(0), values.type.member(0)))


def _map(dialect: str, *items: Value) -> Value:
    if len(items) % 2:
        raise UntranslatableError("it takes keys and values in turn")
    return _map_of_arrays(dialect, array(dialect, *items[::2]), array(dialect, *items[1::2]))


def _named_struct(_: str, *items: Value) -> Value:
    names = [item.text("the name of a field") for item in items[::2]]
    if not items or len(items) != 2 * len({name.lower() for name in names}):
        raise UntranslatableError("it takes distinct names and their values in turn")
    return struct_of(dict(zip(names, items[1::2], strict=True)))


def _row(_: str, first: Value, *others: Value) -> Value:
    return struct_of({f"field{at}": value for at, value in enumerate((first, *others))})


def _size(dialect: str, value: Value) -> Value:
    if value.kind not in ("array", "map"):
        raise wrong_types("the size", value)
    sql = f"{'len' if value.kind == 'array' else 'cardinality'}({value.sql})"
    if dialect == "trino":
        return typed(sql, BIGINT)
    message = "The size of a null is -1 in Spark 3 and null in Spark 4. Test for null first."
    return typed(guarded(sql, unless=f"{value.sql} IS NULL", message=message), INT)


def _contains(dialect: str, items: Value, value: Value) -> Value:
    """As with IN, a null among the items makes a miss null."""
    if items.kind != "array" or items.type.member(0).kind not in (*INTEGER_DIGITS, "string", "date", "boolean"):
        raise wrong_types("a search", items, value)
    unified([Value("", items.type.member(0)), value], dialect)
    found = f"list_contains({items.sql}, {value.sql})"
    return Value(f"({found} OR CASE WHEN list_count({items.sql}) = len({items.sql}) THEN false END)", BOOLEAN)


def element_at(dialect: str, container: Value, key: Value) -> Value:
    if container.kind == "map":
        wanted = container.type.member(0)
        if key.type != wanted and not {key.kind, wanted.kind} <= set(INTEGER_DIGITS):
            raise wrong_types("a lookup", Value("", wanted), key)
        return Value(f"map_extract_value({container.sql}, {cast(key, wanted, dialect).sql})", container.type.member(1))
    if container.kind != "array" or not key.integer:
        raise UntranslatableError("it needs a map, or an array and a position other than 0 that is written out")
    return Value(f"list_extract({container.sql}, {key.sql})", container.type.member(0))


def subscript(dialect: str, container: Value, key: Value) -> Value:
    """Spark counts from 0 and Trino from 1. Where Spark 3 gives a null for what is not there, Trino gives an error."""
    if container.kind == "array":
        if key.integer is None or (position := key.integer + (dialect == "spark")) < 1:
            raise UntranslatableError("the position in an array must be written out, and not before its start")
        key = Value(str(position), INT, str(position))
    found = element_at(dialect, container, key)
    if dialect == "spark":
        return found
    has = "len({}) >= {}" if container.kind == "array" else "map_contains({}, {})"
    is_missing = f"NOT {has.format(container.sql, key.sql)}"
    return found._replace(
        sql=guarded(found.sql, unless=is_missing, message="No such element. element_at gives a null.")
    )


COMMON: dict[str, Function] = {
    "cardinality": _size,
    "element_at": element_at,
}
SPARK: dict[str, Function] = {
    "array": array,
    "map": _map,
    "named_struct": _named_struct,
    "size": _size,
    "array_contains": _contains,
}
TRINO: dict[str, Function] = {
    "map": _map_of_arrays,
    "row": _row,
    "contains": _contains,
}
