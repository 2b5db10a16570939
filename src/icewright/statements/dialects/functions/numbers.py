"""Functions of numbers."""

from functools import partial

from icewright.statements.dialects.arithmetic import calculated
from icewright.statements.dialects.casts import cast
from icewright.statements.dialects.functions.arguments import Function, each, simple
from icewright.statements.dialects.values import (
    BIGINT,
    DOUBLE,
    INTEGER_DIGITS,
    MAX_PRECISION,
    NUMBERS,
    SqlType,
    UntranslatableError,
    Value,
    typed,
    wrong_types,
)


def _abs(_: str, value: Value) -> Value:
    if value.kind not in NUMBERS:
        raise wrong_types("abs", value)
    return Value(f"abs({value.sql})", value.type)


def _whole(name: str, dialect: str, value: Value) -> Value:
    if value.kind not in NUMBERS:
        raise wrong_types(name, value)
    if value.kind == "decimal":
        whole = value.type.precision - value.type.scale + bool(value.type.scale)
        return typed(f"{name}({value.sql})", SqlType("decimal", whole))
    sql = value.sql if value.kind in INTEGER_DIGITS else f"{name}({value.sql})"
    return typed(sql, BIGINT if dialect == "spark" else value.type)


def _round(dialect: str, value: Value, digits: Value | None = None) -> Value:
    places = digits.integer if digits else 0
    if places is None or not 0 <= places <= MAX_PRECISION // 2:
        raise UntranslatableError(f"the number of places must be written out, from 0 to {MAX_PRECISION // 2}")
    if value.kind in INTEGER_DIGITS:
        return Value(value.sql, value.type)
    if value.kind == "decimal":
        scale = value.type.scale if dialect == "trino" and digits else min(places, value.type.scale)
        precision = min(value.type.precision - value.type.scale + 1 + scale, MAX_PRECISION)
        return typed(f"round({value.sql}, {places})", SqlType("decimal", precision, scale))
    if value.kind != "double" or (dialect == "trino" and places):
        raise wrong_types("round", value)
    if not places:
        return Value(f"round({value.sql})", DOUBLE)
    # Spark rounds the digits that the double is written with.
    rounded = cast(cast(value, SqlType("decimal", MAX_PRECISION, places), dialect), DOUBLE, dialect).sql
    return Value(f"(CASE WHEN abs({value.sql}) < 1e17 THEN {rounded} ELSE {value.sql} END)", DOUBLE)


def _pmod(dialect: str, value: Value, divisor: Value) -> Value:
    if value.kind not in INTEGER_DIGITS or (divisor.integer or 0) < 1:
        raise UntranslatableError("it needs a whole number, and a positive divisor that is written out")
    return calculated(
        "%", calculated("+", calculated("%", value, divisor, dialect), divisor, dialect), divisor, dialect
    )


def _unless_zero(divisor: Value) -> Value:
    is_never_zero = divisor.kind in NUMBERS and divisor.constant is not None and float(divisor.constant)
    return divisor if is_never_zero else Value(f"nullif({divisor.sql}, 0)", divisor.type)


COMMON: dict[str, Function] = {
    "abs": _abs,
    "floor": partial(_whole, "floor"),
    **each("ceil ceiling", partial(_whole, "ceil")),
    "round": _round,
    "mod": lambda dialect, value, divisor: calculated("%", value, divisor, dialect),
}
SPARK: dict[str, Function] = {
    "isnan": simple("double", "boolean", "coalesce(isnan({0}), false)"),
    "pmod": _pmod,
    "try_divide": lambda dialect, value, divisor: calculated("/", value, _unless_zero(divisor), dialect),
}
TRINO: dict[str, Function] = {
    "is_nan": simple("double", "boolean", "isnan({0})"),
}
