"""The one filter syntax: a SQL condition on the columns of one table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from icewright.errors import InvalidRequestError
from icewright.format.predicates import Predicate
from icewright.format.types import Field, FieldPath, Struct, find_field, find_path
from icewright.scan.batches import empty_batch
from icewright.scan.conditions import Conditions, compared_with_columns, date_spellings
from icewright.scan.engine import Engine, literal, quoted
from icewright.scan.sql_types import labelled, labelled_schema
from icewright.scan.syntax import Node, descendants, edited, parse_select, place_of, tokens_of

_ROWS = "icewright_rows"


def path_or_none(schema: Struct, names: Sequence[str]) -> FieldPath | None:
    try:
        return find_path(schema, names)
    except InvalidRequestError:
        return None


def distinct_names(fields: Sequence[Field]) -> list[str]:
    """Names for SQL, which cannot tell `id` from `ID`: each later one of such a kind gets a suffix, as in DuckDB."""
    taken = {field.name.lower() for field in fields}
    seen, names = set(), []
    for field in fields:
        name, number = field.name, 0
        if name.lower() in seen:
            while (name := f"{field.name}_{(number := number + 1)}").lower() in taken:
                pass
        seen.add(name.lower())
        taken.add(name.lower())
        names.append(name)
    return names


@dataclass(frozen=True)
class Filter:
    engine: Engine
    predicate: Predicate
    columns: Struct
    """The top-level columns that it reads."""
    _statement: str

    @classmethod
    def parse(cls, engine: Engine, text: str, schema: Struct, *, double_quoted_strings: bool = False) -> "Filter":
        """With `double_quoted_strings`, `a = "b"` compares with a string if there is no column b, as in Spark."""

        def find(names: Sequence[str]) -> FieldPath | None:
            return path_or_none(schema, names)

        tokens = tokens_of(text)
        if not tokens or any(token.is_(";") for token in tokens):
            raise InvalidRequestError("A filter must be one SQL condition, such as: amount > 100")
        statement = f"SELECT ({text}\n) FROM {_ROWS}"
        if double_quoted_strings:
            tree = _condition(engine, statement)
            names = (node for _, node in compared_with_columns(tree, find) if node["class"] == "COLUMN_REF")
            statement = edited(
                statement,
                [
                    (*place, literal(node["column_names"][0]))
                    for node in names
                    if (place := place_of(node)) and statement.encode()[place[0]] == ord('"')
                    if len(node["column_names"]) == 1 and not find(node["column_names"])
                ],
            )
        statement = edited(statement, date_spellings(_condition(engine, statement), find))
        tree = _condition(engine, statement)
        statement, columns = _bound(statement, tree, schema)
        _require_boolean(engine, statement, tree, columns, schema)
        return cls(engine, Conditions(engine, find).rows_where(tree), columns, statement)

    def mask(self, batch: pa.RecordBatch) -> pa.Array:
        """True for each row that meets the condition. The batch holds `columns`."""
        _register(self.engine, self.columns, batch)
        _, results = self.engine.query(self._statement)
        return pa.concat_arrays([result.column(0) for result in results])


def _condition(engine: Engine, statement: str) -> Node:
    select = parse_select(engine, statement)
    assert select
    condition: Node = select["select_list"][0]
    return condition


def _bound(statement: str, tree: Node, schema: Struct) -> tuple[str, Struct]:
    """The columns that the condition names, and the statement with each under the name that SQL knows it by."""
    references = [node for node in descendants(tree) if node.get("class") == "COLUMN_REF"]
    folded = {field.name.lower() for field in schema.fields}
    named = [
        (node, find_field(schema.fields, n)) for node in references if (n := node["column_names"][0]).lower() in folded
    ]
    fields = tuple(dict.fromkeys(field for _, field in named))
    names = dict(zip(fields, distinct_names(fields), strict=True))
    edits = [
        (*place, ".".join(map(quoted, [names[field], *node["column_names"][1:]])))
        for node, field in named
        if names[field] != field.name and (place := place_of(node))
    ]
    return edited(statement, edits), Struct(fields)


def _register(engine: Engine, columns: Struct, batch: pa.RecordBatch) -> None:
    if columns.fields:
        batch = labelled(batch, labelled_schema(columns)).rename_columns(distinct_names(columns.fields))
    else:
        batch = pa.record_batch({_ROWS: pa.nulls(batch.num_rows, pa.bool_())})
    engine.register(_ROWS, batch.schema, lambda: [batch])


def _require_boolean(engine: Engine, statement: str, tree: Node, columns: Struct, schema: Struct) -> None:
    _register(engine, columns, empty_batch(labelled_schema(columns)))
    try:
        result, rows = engine.query(statement)
    except InvalidRequestError as error:
        for node in descendants(tree):  # Ours suggests among all columns, and DuckDB was shown only some.
            if node.get("class") == "COLUMN_REF" and f'"{node["column_names"][0]}"' in str(error):
                find_path(schema, node["column_names"])
        raise
    if result.types != [pa.bool_()] or any(batch.num_rows for batch in rows):
        raise InvalidRequestError("A filter must be a condition that is true or false for each row")
