"""Functions that choose among values, test for null, cast or make a UUID."""

from collections.abc import Sequence
from functools import partial

from icewright.statements.dialects.casts import unified
from icewright.statements.dialects.comparisons import comparable, compared, condition
from icewright.statements.dialects.functions.arguments import Function, cast_to, each, simple
from icewright.statements.dialects.values import (
    FLOATS,
    NULL,
    STRING,
    SqlType,
    Value,
    typed,
    wrong_types,
)

_NULL = Value("NULL", NULL)


def _coalesce(dialect: str, first: Value, *others: Value) -> Value:
    values = unified([first, *others], dialect)
    return Value(f"coalesce({', '.join(value.sql for value in values)})", values[0].type)


def chosen(dialect: str, conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """A CASE. The last of the results is for when no condition holds."""
    *values, otherwise = unified(results, dialect)
    cases = " ".join(f"WHEN {condition(test)} THEN {value.sql}" for test, value in zip(conditions, values, strict=True))
    return Value(f"(CASE {cases} ELSE {otherwise.sql} END)", otherwise.type)


def _if(dialect: str, test: Value, then: Value, otherwise: Value = _NULL) -> Value:
    return chosen(dialect, [test], [then, otherwise])


def _nullif(dialect: str, value: Value, other: Value) -> Value:
    return _if(dialect, compared("=", value, other, dialect), _NULL, value)


def _extreme(name: str, dialect: str, first: Value, *others: Value) -> Value:
    """Spark passes over a null, and Trino gives one."""
    values = comparable(unified([first, *others], dialect), dialect)
    if dialect == "trino" and values[0].kind in FLOATS:
        raise wrong_types(name, values[0])
    sql = f"{name}({', '.join(value.sql for value in values)})"
    known = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
    return Value(sql if dialect == "spark" else f"(CASE WHEN {known} THEN {sql} END)", values[0].type)


COMMON: dict[str, Function] = {
    "coalesce": _coalesce,
    "if": _if,
    "nullif": _nullif,
    **{name: partial(_extreme, name) for name in ("greatest", "least")},
    "uuid": lambda dialect: typed("uuid()", STRING if dialect == "spark" else SqlType("uuid")),
}
SPARK: dict[str, Function] = {
    **each("nvl ifnull", lambda dialect, value, otherwise: _coalesce(dialect, value, otherwise)),
    "isnull": simple("any", "boolean", "({0} IS NULL)"),
    "isnotnull": simple("any", "boolean", "({0} IS NOT NULL)"),
    **{name: partial(cast_to, SqlType(name)) for name in ("int", "bigint", "double", "string", "boolean")},
}
TRINO: dict[str, Function] = {}
