"""How a translated function takes its arguments."""

from collections.abc import Callable

from icewright.statements.dialects.casts import as_text, cast
from icewright.statements.dialects.values import (
    BIGINT,
    INT,
    INTEGER_DIGITS,
    MOMENTS,
    NUMBERS,
    TIMESTAMPTZ,
    SqlType,
    UntranslatableError,
    Value,
    typed,
)

Function = Callable[..., Value]
"""It takes the dialect, and then one `Value` for each argument."""


def taken(value: Value, kind: str, dialect: str) -> Value:
    """As an argument of that kind. A `moment` is a date or a timestamp."""
    if kind == "any" or (kind == "int" and value.kind in INTEGER_DIGITS):
        return value
    if kind == "string":
        return as_text(value, dialect)
    if kind == "moment" and value.kind in MOMENTS:
        return value
    sources = {"double": NUMBERS, "date": MOMENTS}.get(kind, (kind,))
    if value.kind in (*sources, "null") or (
        value.kind == "string" and kind in ("date", "moment") and dialect == "spark"
    ):
        return cast(value, TIMESTAMPTZ if kind == "moment" else SqlType(kind), dialect)
    raise UntranslatableError(
        f"it has {value.type} where {'a date or a timestamp' if kind == 'moment' else kind} belongs"
    )


def simple(parameters: str, result: str, template: str) -> Function:
    """A result that is a `count` is an int in Spark and a bigint in Trino."""

    def call(dialect: str, *values: Value) -> Value:
        if len(values) != len(kinds := parameters.split()):
            raise UntranslatableError(f"it is translated with the arguments ({', '.join(kinds)})")
        sql = template.format(*(taken(value, kind, dialect).sql for value, kind in zip(values, kinds, strict=True)))
        if result in ("count", "bigint"):
            return typed(sql, INT if result == "count" and dialect == "spark" else BIGINT)
        return Value(sql, SqlType(result))

    return call


def cast_to(type_: SqlType, dialect: str, value: Value) -> Value:
    return cast(value, type_, dialect)


def each(names: str, function: Function) -> dict[str, Function]:
    return dict.fromkeys(names.split(), function)
