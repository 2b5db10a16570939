"""Values from SQL put into a table's columns. One that does not fit is an error that names the column."""

import re
from collections.abc import Mapping
from typing import Any

import duckdb
import pyarrow as pa

from icewright.datafiles.parquet.encoding import leaf_arrays
from icewright.datafiles.projection import Projection
from icewright.datafiles.source import StoredField, stored_field
from icewright.errors import DamagedTableError, InvalidRequestError
from icewright.format.types import Field, ListOf, MapOf, Primitive, Struct, Type, children, find_field
from icewright.scan.engine import Engine, literal, quoted
from icewright.scan.sql_types import sql_type
from icewright.times import iso_moment

_FRACTIONAL = ("decimal", "float", "double")
_ENGINE_TALK = re.compile(
    r"^\w[\w ]* Error: |Python exception .*?Error: | when casting from source column.*|\n.*", re.DOTALL
)
_MACROS = (
    # A lone separator before three digits could mark thousands or a fraction, so a comma there is left to fail.
    r"""icewright_number(v) AS CASE
        WHEN regexp_full_match(trim(v), '[+-]?\d{1,3}((,\d{3})+\.\d*|(,\d{3}){2,})') THEN replace(v, ',', '')
        WHEN regexp_full_match(trim(v), '[+-]?\d{1,3}((\.\d{3})+,\d*|(\.\d{3}){2,})')
            OR regexp_full_match(trim(v), '[+-]?(0,\d+|\d+,(\d\d?|\d{4,})|\d{4,},\d+)')
            THEN replace(replace(v, '.', ''), ',', '.')
        ELSE nullif(trim(v), '') END""",
    r"""icewright_moment(v) AS CASE
        WHEN regexp_full_match(v, '\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?)?') THEN v
        ELSE icewright_iso(nullif(trim(v), '')) END""",
    "icewright_whole(v) AS CASE WHEN v <> trunc(v) THEN error(v::VARCHAR || ' is not a whole number') ELSE v END",
    """icewright_float(v) AS CASE
        WHEN isfinite(v) AND isinf(TRY_CAST(v AS FLOAT)) THEN error(v::VARCHAR || ' is too large') ELSE v END""",
)


def _iso(text: str) -> str:
    return iso_moment(text) or text


def _define_functions(engine: Engine) -> None:
    if not engine.execute("FROM duckdb_variables() WHERE name = 'icewright_fitting'"):
        engine.connection.create_function("icewright_iso", _iso, ["VARCHAR"], "VARCHAR")
        engine.execute(
            "".join(f"CREATE TEMP MACRO {macro};" for macro in _MACROS) + "SET VARIABLE icewright_fitting = 1"
        )


def fitted_sql(engine: Engine, value: str, source_type: str, field: Field) -> str:
    """An expression of the field's type. Decimals are rounded to their scale, as in Spark; integers are not."""
    _define_functions(engine)
    try:
        return _fitted(value, engine.connection.sqltype(source_type), field.type, 0)
    except (InvalidRequestError, duckdb.Error) as error:
        raise _misfit(field.name, error) from error


def _misfit(name: str, cause: object) -> InvalidRequestError:
    return InvalidRequestError(f"A value does not fit column '{name}': {cause}")


def _fitted(value: str, source: Any, type_: Type, depth: int) -> str:
    is_null, is_json = source.id == "null", str(source) == "JSON"
    if isinstance(type_, Primitive) and type_.kind == "variant":
        is_encoded = source.id == "struct" and [name for name, _ in source.children] == ["metadata", "value"]
        return value if is_encoded else f"CAST({value} AS VARIANT)"
    if isinstance(type_, Primitive):
        return f"CAST({value if is_null else _prepared(value, source.id, type_)} AS {sql_type(type_)})"
    item = f"item{depth}"
    if isinstance(type_, Struct) and source.id in ("struct", "tuple"):
        # An unnamed struct, such as (1, 'a'), is taken in order.
        given = {
            find_field(type_.fields, name) if source.id == "struct" else type_.fields[min(at, len(type_.fields) - 1)]: (
                at,
                member,
            )
            for at, (name, member) in enumerate(source.children)
        }
        if len(given) != len(source.children):
            raise InvalidRequestError(f"it has {len(type_.fields)} fields, and the value {len(source.children)}")
        members = (
            f"{quoted(f.name)} := "
            + (
                _fitted(f"struct_extract_at({value}, {given[f][0] + 1})", given[f][1], f.type, depth)
                if f in given
                else "NULL"
            )
            for f in type_.fields
        )
        return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(members)}) END"
    if isinstance(type_, ListOf) and source.id in ("list", "array"):
        element = _fitted(item, source.children[0][1], type_.element.type, depth + 1)
        return f"list_transform({value}, lambda {item}: {element})"
    if isinstance(type_, MapOf) and source.id == "map":
        key, entry = (
            _fitted(f"{item}.{f.name}", kind, f.type, depth + 1)
            for f, (_, kind) in zip(children(type_), source.children, strict=True)
        )
        return (
            f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {{'key': {key}, 'value': {entry}}}))"
        )
    if is_null or is_json:
        return f"CAST({value} AS {sql_type(type_)})"
    raise InvalidRequestError(f"it is {sql_type(type_)}, and the value is {source}")


def _prepared(value: str, source: str, type_: Primitive) -> str:
    is_text = source == "varchar"
    if type_.kind == "unknown":
        return f"CASE WHEN {value} IS NOT NULL THEN error({literal('its type is unknown, so it holds only nulls')}) END"
    if type_.kind in ("int", "long"):
        whole = f"icewright_whole(CAST(icewright_number({value}) AS DECIMAL(38, 18)))"
        return whole if is_text else f"icewright_whole({value})" if source in _FRACTIONAL else value
    if type_.kind in _FRACTIONAL:
        number = f"icewright_number({value})" if is_text else value
        return (
            f"icewright_float(CAST({number} AS DOUBLE))"
            if type_.kind == "float" and source in ("double", "varchar")
            else number
        )
    if is_text and (type_.kind == "date" or type_.is_timestamp):
        return f"icewright_moment({value})"
    return f"nullif(trim({value}), '')" if is_text and type_.kind in ("boolean", "time", "uuid") else value


def require_fit(engine: Engine, values: Mapping[str, str], relation: str) -> None:
    """Tries the expressions of `fitted_sql` column by column, since DuckDB does not say which one a cast was for."""
    for name, value in values.items():
        try:
            engine.execute(f"SELECT count({value}) FROM {relation}")
        except InvalidRequestError as error:
            raise _misfit(name, _ENGINE_TALK.sub("", str(error))) from error


def stored_values(array: pa.Array, field: Field, name: str) -> pa.Array:
    """What DuckDB gave for `fitted_sql`, in the form in which it is stored."""
    try:
        stored = _numbered(stored_field(pa.field(field.name, array.type), b""), field)
        (values,) = Projection([stored], [field], frozenset()).apply(lambda _: array, len(array), {})
    except (ValueError, pa.ArrowException) as error:
        raise _misfit(name, error) from error
    return values


def _numbered(stored: StoredField, field: Field) -> StoredField:
    members = tuple(map(_numbered, stored.children, children(field.type))) or stored.children
    return StoredField(field.id, stored.name, stored.type, members)


def require_values(batch: pa.RecordBatch, schema: Struct) -> pa.RecordBatch:
    try:
        for field, array in zip(schema.fields, batch.columns, strict=True):
            list(leaf_arrays(array, (field,)))
    except DamagedTableError as error:
        raise InvalidRequestError(str(error).replace("holds a null", "would get a null")) from None
    return batch
