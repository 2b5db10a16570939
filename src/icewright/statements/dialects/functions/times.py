"""Functions of dates and times."""

from collections.abc import Sequence
from functools import partial

from icewright.statements.dialects.arithmetic import calculated, interval
from icewright.statements.dialects.casts import as_text, cast
from icewright.statements.dialects.functions.arguments import Function, cast_to, each, simple, taken
from icewright.statements.dialects.patterns import time_format
from icewright.statements.dialects.values import (
    BIGINT,
    DATE,
    INT,
    MOMENTS,
    STRING,
    TIMESTAMP,
    TIMESTAMPTZ,
    SqlType,
    UntranslatableError,
    Value,
    guarded,
    string,
    typed,
    wrong_types,
)

_NOW, _SPARK_FORMAT = Value("now()", TIMESTAMPTZ), string("yyyy-MM-dd HH:mm:ss")
_TRUNCATIONS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_SPARK_UNITS = {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}
_MICROSECONDS = {"week": 604_800_000_000, "day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000}
_MICROSECONDS |= {"second": 1_000_000}


def _parsed_time(type_: SqlType, dialect: str, value: Value, pattern: Value | None = None) -> Value:
    """The text must be exactly what the format would write, since the engines are lenient in different ways."""
    if pattern is None and dialect == "spark" and value.kind in (*MOMENTS, "string", "null"):
        return cast(value, type_, dialect)
    if pattern is None or "%Y" not in (form := time_format(pattern, is_java=dialect == "spark")):
        raise UntranslatableError("it needs text, and a format with a year")
    if value.kind in MOMENTS:
        raise wrong_types("a format", value)
    text = as_text(value, dialect).sql
    parsed = f"strptime({text}, {form})"
    is_other = f"strftime({parsed}, {form}) <> {text}"
    return typed(guarded(parsed, unless=is_other, message="This text does not fit its format", shown=text), type_)


def _formatted_time(dialect: str, value: Value, pattern: Value, *, is_java: bool) -> Value:
    moment = cast(taken(value, "moment", dialect), TIMESTAMP, dialect)
    if dialect == "trino":  # It first rounds to milliseconds.
        moment = moment._replace(sql=f"({moment.sql} + to_microseconds(500))")
    return Value(f"strftime({moment.sql}, {time_format(pattern, is_java=is_java)})", STRING)


def _date_trunc(dialect: str, unit: Value, value: Value, units: Sequence[str] = _TRUNCATIONS) -> Value:
    name, moment = unit.text("the unit").lower(), taken(value, "moment", dialect)
    if (name := _SPARK_UNITS.get(name, name) if dialect == "spark" else name) not in units:
        raise UntranslatableError(f"the units that are translated are {', '.join(units)}")
    return typed(f"date_trunc('{name}', {moment.sql})", TIMESTAMPTZ if dialect == "spark" else moment.type)


def _trunc(dialect: str, value: Value, unit: Value) -> Value:
    return cast(_date_trunc(dialect, unit, taken(value, "date", dialect), _TRUNCATIONS[:4]), DATE, dialect)


def _shifted_date(operator: str, dialect: str, day: Value, days: Value) -> Value:
    return calculated(operator, taken(day, "date", dialect), taken(days, "int", dialect), dialect)


def _date_add(dialect: str, unit: Value, count: Value, value: Value) -> Value:
    if unit.text("the unit").lower() == "millisecond":
        raise UntranslatableError("Trino rounds the sum to the precision of the time, which is not known here")
    steps = interval(cast(taken(count, "int", dialect), INT, dialect).sql, unit.text("the unit"))
    return calculated("+", value, steps, dialect)


def _date_diff(dialect: str, unit: Value, start: Value, end: Value) -> Value:
    """Trino counts whole units, and DuckDB the boundaries between them."""
    if (size := _MICROSECONDS.get(unit.text("the unit").lower())) is None:
        raise UntranslatableError(f"the units that are translated are {', '.join(_MICROSECONDS)}")
    # It first cuts both times down to milliseconds.
    first, last = (f"epoch_us(date_trunc('millisecond', {taken(v, 'moment', dialect).sql}))" for v in (start, end))
    return Value(f"(({last} - {first}) // {size})", BIGINT)


def _unix_timestamp(dialect: str, value: Value = _NOW, pattern: Value | None = None) -> Value:
    if value.kind == "string":
        value = _parsed_time(TIMESTAMPTZ, dialect, value, pattern or _SPARK_FORMAT)
    elif pattern:
        raise wrong_types("a format", value)
    return Value(f"(epoch_us({taken(value, 'moment', dialect).sql}) // 1000000)", BIGINT)


def _from_unixtime(dialect: str, seconds: Value, pattern: Value = _SPARK_FORMAT) -> Value:
    moment = Value(f"to_timestamp({taken(seconds, 'int', dialect).sql})", TIMESTAMPTZ)
    return _formatted_time(dialect, moment, pattern, is_java=True)


COMMON: dict[str, Function] = {
    "current_date": simple("", "date", "CAST(now() AS DATE)"),
    **each("current_timestamp now", simple("", "timestamptz", "now()")),
    "localtimestamp": simple("", "timestamp", "CAST(now() AS TIMESTAMP)"),
    "date": partial(cast_to, DATE),
    **{name: simple("date", "count", f"{name}({{0}})") for name in ("year", "quarter", "month", "day")},
    **{name: simple("moment", "count", f"{name}(CAST({{0}} AS TIMESTAMP))") for name in ("hour", "minute", "second")},
    "date_trunc": _date_trunc,
}
SPARK: dict[str, Function] = {
    "timestamp": partial(cast_to, TIMESTAMPTZ),
    "dayofmonth": COMMON["day"],
    "dayofweek": simple("date", "count", "dayofweek({0}) + 1"),
    "dayofyear": simple("date", "count", "dayofyear({0})"),
    "weekofyear": simple("date", "count", "weekofyear({0})"),
    "last_day": simple("date", "date", "last_day({0})"),
    **each("date_add dateadd", partial(_shifted_date, "+")),
    "date_sub": partial(_shifted_date, "-"),
    **each("datediff date_diff", simple("date date", "count", "{0} - {1}")),
    "add_months": simple("date int", "date", "CAST({0} + to_months(CAST({1} AS INTEGER)) AS DATE)"),
    "trunc": _trunc,
    "to_date": partial(_parsed_time, DATE),
    "to_timestamp": partial(_parsed_time, TIMESTAMPTZ),
    "date_format": partial(_formatted_time, is_java=True),
    "unix_timestamp": _unix_timestamp,
    "from_unixtime": _from_unixtime,
    "timestamp_seconds": simple("int", "timestamptz", "to_timestamp({0})"),
    "timestamp_millis": simple("int", "timestamptz", "CAST(epoch_ms(CAST({0} AS BIGINT)) AS TIMESTAMPTZ)"),
}
TRINO: dict[str, Function] = {
    "day_of_month": COMMON["day"],
    **each("day_of_week dow", simple("date", "count", "isodow({0})")),
    **each("day_of_year doy", simple("date", "count", "dayofyear({0})")),
    **each("week week_of_year", simple("date", "count", "weekofyear({0})")),
    "last_day_of_month": simple("date", "date", "last_day({0})"),
    "date_add": _date_add,
    "date_diff": _date_diff,
    "date_format": partial(_formatted_time, is_java=False),
    "format_datetime": partial(_formatted_time, is_java=True),
    "date_parse": partial(_parsed_time, TIMESTAMP),
    "from_unixtime": simple("int", "timestamptz", "to_timestamp({0})"),
}
