"""Which clause each row meets, and the values that it assigns, worked out by DuckDB into temporary tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pyroaring import BitMap64

from icewright.datafiles.positions import bitmap_of
from icewright.errors import InvalidRequestError
from icewright.format.predicates import complement
from icewright.format.pruning import Pruner
from icewright.format.types import ROW_ADDRESS, FieldPath, Primitive
from icewright.operations.rows.assigning import assigned_path, require_distinct
from icewright.operations.rows.statement import Assignment, Clause, RowChange, When
from icewright.query.binding import Binder
from icewright.query.views import TableView
from icewright.scan.engine import literal, quoted
from icewright.scan.filters import distinct_names, path_or_none
from icewright.scan.resolve import DeadRows
from icewright.scan.rows import positions_by_file
from icewright.scan.sql_types import sql_type
from icewright.scan.syntax import parse_select
from icewright.scan.table_scan import TableScan

TARGET = "$target"
_SOURCE, _SOURCE_ROW, _ADDRESS = '"$source rows"', '"$row"', quoted(ROW_ADDRESS.name)
_TABLES: Mapping[When, str] = {"matched": '"$matched"', "not matched": '"$new"', "not matched by source": '"$left"'}
_RANGED_KINDS = ("int", "long", "decimal", "date", "timestamp", "timestamptz")


@dataclass(frozen=True)
class Outcome:
    """The rows that met one clause."""

    clause: Clause
    relation: str
    """With the column `address`, for rows of the target."""
    values: Mapping[FieldPath, str | None]
    rows: int
    positions: DeadRows


class Matcher:
    def __init__(self, binder: Binder, change: RowChange, target: TableView) -> None:
        self._binder, self._engine, self._change, self._target = binder, binder.engine, change, target
        self._alias, self._source_alias = quoted(change.alias), quoted(change.source_alias)
        self._source_types: dict[str, str] = {}

    def run(self) -> tuple[TableScan, list[Outcome]]:
        """In the scan, `unread` are the files of which a DELETE takes every row."""
        change, engine = self._change, self._engine
        for name in (_SOURCE, *_TABLES.values()):
            self._binder.reserve(name.strip('"'))
        if change.source:
            self._load_source(change.source)
        values = [self._values(clause) for clause in change.clauses]
        self._binder.add_view(self._target)
        queries = {}
        for when, query in self._queries(values):
            queries[when] = self._binder.bound(query)
            engine.execute(
                f"CREATE TEMP TABLE {_TABLES[when]} AS FROM ({queries[when]}) LIMIT 0"
            )  # For the next to name.
        self._binder.start()
        scan = self._target.scan
        assert scan
        if change.command == "delete":
            survivors = Pruner(scan.reading.metadata, complement(scan.predicate))
            scan.unread = {file for file in scan.data if not survivors.may_match(file)}
        for when, query in queries.items():
            engine.execute(f"CREATE OR REPLACE TEMP TABLE {_TABLES[when]} AS {query}")
        self._require_one_match()
        return scan, [self._outcome(scan, number, values[number]) for number in range(len(change.clauses))]

    def _load_source(self, source: str) -> None:
        """Read once, so that every clause sees the same rows."""
        change, engine = self._change, self._engine
        query = self._binder.bound(f"SELECT * FROM {source} AS {self._source_alias} {change.source_columns}")
        self._source_types = dict(engine.check(query))
        self._binder.start()
        engine.execute(f"CREATE TEMP TABLE {_SOURCE} AS SELECT *, row_number() OVER () AS {_SOURCE_ROW} FROM ({query})")
        if keys := ", ".join(quoted(self._source_column(name)) for name in change.unique_keys):
            for key in engine.execute(
                f"SELECT ({keys})::VARCHAR FROM {_SOURCE} GROUP BY {keys} HAVING count(*) > 1 LIMIT 1"
            ):
                raise InvalidRequestError(
                    f"The source has the key {'NULL' if key[0] is None else key[0]} more than once"
                )

    def _source_column(self, name: str) -> str:
        found = [column for column in self._source_types if column.lower() == name.lower()]
        if not found:
            raise InvalidRequestError(f"The source has no column '{name}'. It has: {', '.join(self._source_types)}")
        return found[0]

    def _values(self, clause: Clause) -> dict[FieldPath, str | None]:
        schema, assignments = self._target.schema, clause.assignments
        if assignments is None:
            names = zip(schema.fields, distinct_names(schema.fields), strict=True)
            return {(field,): f"{self._source_alias}.{quoted(self._source_column(name))}" for field, name in names}
        if assignments and not assignments[0].column:
            if len(assignments) != len(schema.fields):
                raise InvalidRequestError(
                    f"The table has {len(schema.fields)} columns, but INSERT gives {len(assignments)} values"
                )
            assignments = [
                Assignment([field.name], each.value) for field, each in zip(schema.fields, assignments, strict=True)
            ]
        paths = [assigned_path(schema, each.column, self._change.alias) for each in assignments]
        require_distinct(paths)
        return {path: each.value for path, each in zip(paths, assignments, strict=True)}

    def _queries(self, values: Sequence[Mapping[FieldPath, str | None]]) -> Iterator[tuple[When, str]]:
        """Each sees only the relations that its clauses may name, so a bare column name means what it does in Spark."""
        change, target = self._change, f"{quoted(TARGET)} AS {self._alias}"
        address, source = f"{self._alias}.{_ADDRESS} AS address", f"{_SOURCE} AS {self._source_alias}"

        def choice(when: When) -> str:
            cases = []
            for number, clause in enumerate(change.clauses):
                given = (f"v{number}_{at} := ({value}\n)" for at, value in enumerate(values[number].values()) if value)
                if clause.when == when:
                    members = ", ".join([f"clause := {number}", *given])
                    cases.append(f"WHEN ({clause.condition or 'true'}\n) THEN struct_pack({members})")
            return f"CASE {' '.join(cases)} END AS choice" if cases else "NULL AS choice"

        if change.source is None:
            yield "matched", f"SELECT {address}, {choice('matched')} FROM {target} WHERE ({change.on}\n)"
            return
        row, condition = f"{self._source_alias}.{_SOURCE_ROW}", " AND ".join([f"({change.on}\n)", *self._key_ranges()])
        yield "matched", f"SELECT {address}, {row}, {choice('matched')} FROM {target}, {source} WHERE {condition}"
        if any(clause.when == "not matched" for clause in change.clauses):
            unmatched = f"{row} NOT IN (SELECT {_SOURCE_ROW} FROM {_TABLES['matched']})"
            yield "not matched", f"SELECT {row} AS address, {choice('not matched')} FROM {source} WHERE {unmatched}"
        if left := [f"({c.condition or 'true'}\n)" for c in change.clauses if c.when == "not matched by source"]:
            unmatched = f"{self._alias}.{_ADDRESS} NOT IN (SELECT address FROM {_TABLES['matched']})"
            where = f"({' OR '.join(left)}) AND {unmatched}"
            yield (
                "not matched by source",
                f"SELECT {address}, {choice('not matched by source')} FROM {target} WHERE {where}",
            )

    def _key_ranges(self) -> Iterator[str]:
        """Where ON equates two columns of one type, the source's range prunes the target."""
        select = parse_select(self._engine, f"SELECT ({self._change.on}\n)")
        pending = list(select["select_list"]) if select else []
        aliases = self._change.alias.lower(), self._change.source_alias.lower()
        while pending:
            node = pending.pop()
            pending += node["children"] if node["type"] == "CONJUNCTION_AND" else []
            sides = (
                [node[side].get("column_names", ()) for side in ("left", "right")]
                if node["type"] == "COMPARE_EQUAL"
                else []
            )
            named = {names[0].lower(): names[1] for names in sides if len(names) == 2}
            if set(named) == set(aliases) and (path := path_or_none(self._target.schema, [named[aliases[0]]])):
                yield from self._key_range(path, self._source_column(named[aliases[1]]))

    def _key_range(self, path: FieldPath, source_column: str) -> Iterator[str]:
        type_, source_type = path[0].type, self._source_types[source_column]
        is_same = source_type == str(self._engine.connection.sqltype(sql_type(type_)))
        is_whole = {source_type, sql_type(type_)} <= {"INTEGER", "BIGINT"}
        if isinstance(type_, Primitive) and type_.kind in (*_RANGED_KINDS, "string") and (is_same or is_whole):
            column = quoted(source_column)
            (bounds,) = self._engine.execute(f"SELECT min({column})::VARCHAR, max({column})::VARCHAR FROM {_SOURCE}")
            if None in bounds or not any("\0" in bound for bound in bounds):
                lower, upper = (f"TRY_CAST({'NULL' if b is None else literal(b)} AS {source_type})" for b in bounds)
                yield f"{self._alias}.{quoted(path[0].name)} BETWEEN {lower} AND {upper}"

    def _require_one_match(self) -> None:
        clauses = [clause for clause in self._change.clauses if clause.when == "matched"]
        # As in Spark, it cannot matter which row matched if all that follows is to delete, or nothing.
        if self._change.source is None or not clauses or (clauses[0].action == "delete" and not clauses[0].condition):
            return
        twice = f"SELECT min({_SOURCE_ROW}), max({_SOURCE_ROW}) FROM {_TABLES['matched']}"
        for first, last in self._engine.execute(f"{twice} GROUP BY address HAVING count(*) > 1 ORDER BY 1 LIMIT 1"):
            raise InvalidRequestError(
                f"Rows {first:,} and {last:,} of the source match the same row of the target. Leave one of them."
            )

    def _outcome(self, scan: TableScan, number: int, values: Mapping[FieldPath, str | None]) -> Outcome:
        clause = self._change.clauses[number]
        relation = f"(FROM {_TABLES[clause.when]} WHERE choice.clause = {number})"
        columns = {path: value and f"choice.v{number}_{at}" for at, (path, value) in enumerate(values.items())}
        if clause.action == "insert":
            return Outcome(
                clause, relation, columns, self._engine.execute(f"SELECT count(*) FROM {relation}")[0][0], {}
            )
        by_number: dict[int, BitMap64] = defaultdict(BitMap64)
        for batch in self._engine.query(f"SELECT address FROM {relation}")[1]:
            for file_number, found in positions_by_file(batch.column(0).to_numpy()):
                by_number[file_number] |= bitmap_of(found)
        positions = {scan.data[file_number]: by_number[file_number] for file_number in sorted(by_number)}
        return Outcome(clause, relation, columns, sum(map(len, positions.values())), positions)
