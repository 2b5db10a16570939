"""An expression, node by node. A kind of node that is not listed here is refused."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sqlglot import exp

from icewright.errors import InvalidRequestError
from icewright.query.expressions.syntax import MAX_STATEMENT_BYTES
from icewright.statements.dialects import comparisons
from icewright.statements.dialects.aggregates import AGGREGATES, ONLY_OVER_A_WINDOW, Call
from icewright.statements.dialects.arithmetic import calculated, interval
from icewright.statements.dialects.casts import as_text, cast, struct_of, unified
from icewright.statements.dialects.comparisons import comparable, compared, condition
from icewright.statements.dialects.functions import FUNCTIONS
from icewright.statements.dialects.functions.choices import chosen
from icewright.statements.dialects.functions.collections import array, subscript
from icewright.statements.dialects.functions.text import concat, in_case, regexp_like
from icewright.statements.dialects.parsing import SUFFIXED, Node, parts_of, shown, type_of
from icewright.statements.dialects.patterns import like
from icewright.statements.dialects.scopes import Columns, Scope, field_of
from icewright.statements.dialects.values import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOATS,
    INT,
    INTEGER_DIGITS,
    INTERVALS,
    MAX_PRECISION,
    NULL,
    NUMBERS,
    STRING,
    SqlType,
    UntranslatableError,
    Value,
    string,
    typed,
    wrong_types,
)

_COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_COMPARISONS |= {exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM"}
_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div"}
_BITWISE = {exp.BitwiseAnd: "({} & {})", exp.BitwiseOr: "({} | {})", exp.BitwiseXor: "xor({}, {})"}
_CLOCKS = {exp.CurrentDate: "current_date", exp.CurrentTimestamp: "now", exp.Localtimestamp: "localtimestamp"}
_CONDITIONS = (*_COMPARISONS, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.RegexpLike, exp.Escape, exp.Not)
_EXTRACTED = ("year", "quarter", "month", "day", "hour", "minute")
_CAN_FAIL = re.compile(r" THEN error\(| // | % ")
_LONGEST_GUARD = 2000
_INT_LIMIT, _BIGINT_LIMIT = 2**31, 2**63


class Query(NamedTuple):
    sql: str
    columns: Columns


@contextmanager
def explaining(node: Node, dialect: str) -> Iterator[None]:
    """The innermost of these says where the fault is."""
    try:
        yield
    except UntranslatableError as error:
        place = node if isinstance(node, str) else shown(node, dialect)
        raise InvalidRequestError(f"Cannot translate `{place}` from {dialect.title()}'s SQL: {error}.") from None


class Expressions:
    def __init__(self, dialect: str, query: Callable[[Node, Scope], Query]) -> None:
        self.dialect, self._query = dialect, query
        self._kinds: dict[type, Callable[[Node, Scope], Value]] = {
            **dict.fromkeys((exp.Literal, exp.Null, exp.Boolean, exp.HexString, exp.Concat), self._literal),
            **dict.fromkeys((exp.Column, exp.Dot), self._name),
            **dict.fromkeys((exp.And, exp.Or), self._connective),
            **dict.fromkeys(_COMPARISONS, self._comparison),
            **dict.fromkeys(_ARITHMETIC, self._arithmetic),
            **dict.fromkeys((*_BITWISE, exp.DPipe), self._loose_operator),
            **dict.fromkeys((exp.Like, exp.ILike, exp.Escape), self._like),
            **dict.fromkeys((exp.Cast, exp.TryCast), self._cast),
            **dict.fromkeys((exp.Anonymous, exp.Filter, exp.Window), self._call),
            **dict.fromkeys((*_CLOCKS, exp.If, exp.Array, exp.RegexpLike, exp.Extract), self._special_call),
            **dict.fromkeys((exp.Subquery, exp.Exists), self._subquery),
            exp.Paren: lambda node, scope: self.value(parts_of(node, "this")[0], scope),
            exp.Not: lambda node, scope: Value(f"(NOT {self.condition(parts_of(node, 'this')[0], scope)})", BOOLEAN),
            exp.Neg: self._negative,
            exp.Is: self._is,
            exp.In: self._in,
            exp.Between: self._between,
            exp.Case: self._case,
            exp.Interval: self._interval,
            exp.Bracket: self._subscript,
        }

    def value(self, node: Node, scope: Scope) -> Value:
        with explaining(node, self.dialect):
            if (translate := self._kinds.get(type(node))) is None:
                raise UntranslatableError("expressions of this kind are not translated")
            value = translate(node, scope)
            if len(value.sql) > MAX_STATEMENT_BYTES:  # A guard repeats its operand, so nesting multiplies the text.
                raise UntranslatableError("it is nested too deeply")
        if value.kind == "uuid" and self.dialect == "spark":
            return cast(value, STRING, self.dialect)
        return value

    def condition(self, node: Node, scope: Scope) -> str:
        with explaining(node, self.dialect):
            return condition(self.value(node, scope))

    def ordering(self, node: Node, key: str) -> str:
        _, is_descending, nulls_first = parts_of(node, "this", "desc", "nulls_first")
        return f"{key} {'DESC' if is_descending else 'ASC'} NULLS {'FIRST' if nulls_first else 'LAST'}"

    def sort_key(self, value: Value) -> str:
        return comparable([value], self.dialect)[0].sql

    def _operands(self, scope: Scope, *nodes: Node) -> list[Value]:
        """sqlglot and the engines group a condition beside a comparison in different ways."""
        if any(isinstance(node, _CONDITIONS) for node in nodes):
            raise UntranslatableError("put the inner condition in brackets")
        return [self.value(node, scope) for node in nodes]

    def _literal(self, node: Node, _: Scope) -> Value:
        if isinstance(node, exp.Null):
            return Value("NULL", NULL)
        if isinstance(node, exp.Boolean):
            return Value(str(node.this).lower(), BOOLEAN)
        if isinstance(node, exp.HexString):
            return Value(f"from_hex({string(*parts_of(node, 'this')).sql})", SqlType("binary"))
        if isinstance(node, exp.Concat) and all(part.is_string for part in node.expressions):
            return string("".join(part.this for part in node.expressions))
        text, is_string = parts_of(node, "this", "is_string")
        return string(text) if is_string else _number(text)

    def _negative(self, node: Node, scope: Scope) -> Value:
        if isinstance(node.this, exp.Literal) and not node.this.is_string:
            return _number(f"-{node.this.this}")
        if isinstance(node.this, exp.Anonymous) and node.this.name == SUFFIXED:
            return _suffixed(node.this, "-")
        if (value := self.value(node.this, scope)).kind not in (*NUMBERS, *INTERVALS):
            raise wrong_types("a minus sign", value)
        return Value(f"(-{value.sql})", value.type)

    def _name(self, node: Node, scope: Scope) -> Value:
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return field_of(self.value(node.this, scope), node.expression.name)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
            raise UntranslatableError("the functions of a catalog are not translated")
        if not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier):
            raise UntranslatableError("it is not the name of a column")
        parts_of(node, "this", "table", "db", "catalog")
        return scope.value([part.name for part in node.parts])

    def _connective(self, node: Node, scope: Scope) -> Value:
        """The engines stop at the part that decides, and DuckDB need not. So `x <> 0` is repeated around `1 / x`."""
        word, decisive = (" AND ", "false") if isinstance(node, exp.And) else (" OR ", "true")
        parts, guard = [], ""
        for part in node.flatten(unnest=False):
            sql = self.condition(part, scope)
            if not _CAN_FAIL.search(sql):
                guard = f"{guard}{word}{sql}".removeprefix(word) if len(guard) < _LONGEST_GUARD else guard
            elif guard:
                sql = f"CASE WHEN ({guard}) = {decisive} THEN {decisive} ELSE {sql} END"
            parts.append(sql)
        return Value(f"({word.join(parts)})", BOOLEAN)

    def _comparison(self, node: Node, scope: Scope) -> Value:
        left, right = self._operands(scope, *parts_of(node, "this", "expression"))
        return compared(_COMPARISONS[type(node)], left, right, self.dialect)

    def _arithmetic(self, node: Node, scope: Scope) -> Value:
        left, right = self._operands(scope, *parts_of(node, "this", "expression", "safe", "typed")[:2])
        return calculated(_ARITHMETIC[type(node)], left, right, self.dialect)

    def _loose_operator(self, node: Node, scope: Scope) -> Value:
        """These have one precedence in sqlglot, and several in Spark."""
        first, second, _ = parts_of(node, "this", "expression", "safe")
        is_mixed = isinstance(first, (*_BITWISE, exp.DPipe)) and type(first) is not type(node)
        if is_mixed or (isinstance(node, exp.DPipe) and isinstance(second, exp.Add | exp.Sub)):
            raise UntranslatableError("put brackets around what is to be worked out first")
        values = self._operands(scope, first, second)
        if isinstance(node, exp.DPipe):
            return concat(self.dialect, *values)
        if any(value.kind not in INTEGER_DIGITS for value in values):
            raise wrong_types("a bitwise operator", *values)
        left, right = unified(values, self.dialect)
        return Value(_BITWISE[type(node)].format(left.sql, right.sql), left.type)

    def _is(self, node: Node, scope: Scope) -> Value:
        operand, state, is_negated = parts_of(node, "this", "expression", "negate")
        (value,) = self._operands(scope, operand)
        if isinstance(state, exp.Null):
            sql = f"({value.sql} IS NULL)"
        elif isinstance(state, exp.Boolean):
            sql = f"({condition(value)} IS NOT DISTINCT FROM {str(state.this).lower()})"
        else:
            raise UntranslatableError("IS is translated with NULL, TRUE and FALSE")
        return Value(f"(NOT {sql})" if is_negated else sql, BOOLEAN)

    def _in(self, node: Node, scope: Scope) -> Value:
        operand, items, subquery = parts_of(node, "this", "expressions", "query")
        if isinstance(operand, exp.Tuple) or not (items or subquery):
            raise UntranslatableError("IN is translated for one value and a list or a query. For several, use EXISTS")
        (value,) = self._operands(scope, operand)
        if items and not (len(items) == 1 and isinstance(items[0].unnest(), exp.Query)):
            return comparisons.in_list(value, [self.value(item, scope) for item in items], self.dialect)
        query = self._one_column(subquery or items[0], scope)
        left, right = comparable([value, Value("item", query.columns[0][1])], self.dialect)
        if self.dialect == "trino" and left.kind in FLOATS:
            raise wrong_types("IN with a query", left)
        rows = query.sql if right.sql == "item" else f"SELECT {right.sql} FROM ({query.sql}) AS items(item)"
        return Value(f"({left.sql} IN ({rows}))", BOOLEAN)

    def _between(self, node: Node, scope: Scope) -> Value:
        value, low, high = self._operands(scope, *parts_of(node, "this", "low", "high"))
        return comparisons.between(value, low, high, self.dialect)

    def _like(self, node: Node, scope: Scope) -> Value:
        escape = "\\" if self.dialect == "spark" else None
        if isinstance(node, exp.Escape):
            node, escape = node.this, self.value(node.expression, scope).text("ESCAPE")
        if not isinstance(node, exp.Like | exp.ILike) or (isinstance(node, exp.ILike) and (escape or "").isalpha()):
            raise UntranslatableError("this use of ESCAPE is not translated")
        *operands, is_negated = parts_of(node, "this", "expression", "negate")
        values = [as_text(value, self.dialect) for value in self._operands(scope, *operands)]
        result = like(values[0], values[1], escape)
        if isinstance(node, exp.ILike):
            value, pattern = (in_case("lower", self.dialect, value) for value in values)
            result = like(value, pattern, escape)
        return Value(f"(NOT {result.sql})", BOOLEAN) if is_negated else result

    def _case(self, node: Node, scope: Scope) -> Value:
        operand, cases, default = parts_of(node, "this", "ifs", "default")
        tests = [self.value(case.this, scope) for case in cases]
        if operand:
            subject = self.value(operand, scope)
            tests = [compared("=", subject, test, self.dialect) for test in tests]
        results = [self.value(each, scope) for each in (*(case.args["true"] for case in cases), default or exp.Null())]
        return chosen(self.dialect, tests, results)

    def _cast(self, node: Node, scope: Scope) -> Value:
        operand, to, _ = parts_of(node, "this", "to", "safe")
        value, type_ = self.value(operand, scope), type_of(to, self.dialect)
        return cast(value, type_, self.dialect, is_try=isinstance(node, exp.TryCast))

    def _interval(self, node: Node, _: Scope) -> Value:
        count, unit = parts_of(node, "this", "unit")
        if not isinstance(count, exp.Literal) or not re.fullmatch(r"[+-]?[0-9]{1,9}", count.this):
            raise UntranslatableError("an interval is translated as a whole number and a unit")
        return interval(str(int(count.this)), unit.name if isinstance(unit, exp.Var) else "")

    def _subscript(self, node: Node, scope: Scope) -> Value:
        container, keys, _ = parts_of(node, "this", "expressions", "source_offset")
        if len(keys) != 1:
            raise UntranslatableError("square brackets take one position or key")
        return subscript(self.dialect, self.value(container, scope), self.value(keys[0], scope))

    def _subquery(self, node: Node, scope: Scope) -> Value:
        if isinstance(node, exp.Exists):
            return Value(f"(EXISTS ({self._query(parts_of(node, 'this')[0], _around(scope)).sql}))", BOOLEAN)
        query = self._one_column(node, scope)
        return Value(f"({query.sql})", query.columns[0][1])

    def _one_column(self, node: Node, scope: Scope) -> Query:
        if len((query := self._query(node, _around(scope))).columns) != 1:
            raise UntranslatableError("the query must give one column")
        return query

    def _special_call(self, node: Node, scope: Scope) -> Value:
        """The functions that have a grammar of their own."""
        if isinstance(node, exp.Array):
            return array(self.dialect, *(self.value(each, scope) for each in parts_of(node, "expressions")[0] or ()))
        if isinstance(node, exp.RegexpLike):
            return regexp_like(self.dialect, *self._operands(scope, *parts_of(node, "this", "expression")))
        if isinstance(node, exp.If):
            name, arguments = "if", parts_of(node, "this", "true", "false")
        elif isinstance(node, exp.Extract):
            name, arguments = node.name.lower(), parts_of(node, "this", "expression")[1:]
            if name not in _EXTRACTED:
                raise UntranslatableError(f"the parts that are translated are {', '.join(_EXTRACTED)}")
        else:
            name, arguments = _CLOCKS[type(node)], parts_of(node)
        values = [self.value(each, scope) for each in arguments if each]
        return _applied(FUNCTIONS[self.dialect][name], self.dialect, values)

    def _call(self, node: Node, scope: Scope) -> Value:
        over = where = ""
        if isinstance(node, exp.Window):
            over, node = self._window(node, scope), node.this
        rows = scope if over else replace(scope, preferred=(), fallback=())
        if isinstance(node, exp.Filter):
            where, node = f" FILTER (WHERE {self.condition(node.expression.this, rows)})", node.this
        if not isinstance(node, exp.Anonymous):
            raise UntranslatableError("this form of a call is not translated")
        name, arguments = node.name.lower(), parts_of(node, "this", "expressions")[1] or []
        if name in AGGREGATES and (over or name not in ONLY_OVER_A_WINDOW):
            if is_distinct := len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
                (arguments,) = parts_of(arguments[0], "expressions")
            if name == "count" and len(arguments) == 1 and isinstance(arguments[0], exp.Star):
                arguments = parts_of(arguments[0])
            call = Call(name, self.dialect, is_distinct, where + over)
            return _applied(AGGREGATES[name], call, [self.value(each, rows) for each in arguments])
        if name == SUFFIXED:
            return _suffixed(node)
        if name == "struct" and self.dialect == "spark" and arguments and not over + where:
            return self._struct(arguments, scope)
        if (function := FUNCTIONS[self.dialect].get(name)) is None or over or where:
            raise UntranslatableError(f"the function {name} is not among those that are translated")
        return _applied(function, self.dialect, [self.value(each, scope) for each in arguments])

    def _struct(self, arguments: Sequence[Node], scope: Scope) -> Value:
        fields = {
            each.output_name if isinstance(each, exp.Alias | exp.Column) else f"col{at}": self.value(
                each.unalias(), scope
            )
            for at, each in enumerate(arguments, 1)
        }
        if len(fields) != len(arguments):
            raise UntranslatableError("two of its fields have one name")
        return struct_of(fields)

    def _window(self, node: Node, scope: Scope) -> str:
        _, partition, order, frame, _ = parts_of(node, "this", "partition_by", "order", "spec", "over")
        clauses = []
        if partition:
            clauses.append(f"PARTITION BY {', '.join(self.value(each, scope).sql for each in partition)}")
        if order:
            (keys,) = parts_of(order, "expressions")
            orderings = (self.ordering(key, self.sort_key(self.value(key.this, scope))) for key in keys)
            clauses.append(f"ORDER BY {', '.join(orderings)}")
        if frame:
            kind, start, start_side, end, end_side = parts_of(frame, "kind", "start", "start_side", "end", "end_side")
            bounds = [_bound(kind, start, start_side), _bound(kind, end or "CURRENT ROW", end_side)]
            clauses.append(f"{kind} BETWEEN {' AND '.join(bounds)}")
        return f" OVER ({' '.join(clauses)})"


def _around(scope: Scope) -> Scope:
    """For a query within an expression."""
    return Scope(outer=replace(scope, preferred=(), fallback=()), common_tables=scope.common_tables)


def _bound(kind: str, distance: Node, side: str | None) -> str:
    is_count = isinstance(distance, exp.Literal) and distance.is_int and kind.lower() == "rows"
    if not is_count and not (isinstance(distance, str) and kind.lower() in ("rows", "range")):
        raise UntranslatableError("a frame is translated with UNBOUNDED, CURRENT ROW and a number of ROWS")
    return f"{distance.this if is_count else distance} {side or ''}"


@cache
def _signature(function: Callable[..., Value]) -> inspect.Signature:
    return inspect.signature(function)


def _applied(function: Callable[..., Value], first: Any, values: Sequence[Value]) -> Value:
    try:
        _signature(function).bind(first, *values)
    except TypeError:
        raise UntranslatableError("it is not translated with this number of arguments") from None
    return function(first, *values)


def _suffixed(node: Node, sign: str = "") -> Value:
    digits, kind = (each.name for each in node.expressions)
    if not digits.isdecimal():
        raise UntranslatableError("only a whole number can have this suffix")
    return typed(sign + digits, SqlType(kind))._replace(constant=sign + digits)


def _number(text: str) -> Value:
    if re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)[eE][+-]?[0-9]+", text):
        return typed(string(text).sql, DOUBLE)._replace(constant=text)
    if not (match := re.fullmatch(r"-?0*([0-9]*)(?:\.([0-9]*))?", text)):
        raise UntranslatableError("this way to write a number is not translated")
    scale = len(match[2] or "")
    if (precision := max(len(match[1]) + scale, 1)) > MAX_PRECISION:
        raise UntranslatableError(f"the number has more than {MAX_PRECISION} digits")
    if "." not in text and -_INT_LIMIT < int(text) < _INT_LIMIT:
        return Value(f"({int(text)})" if int(text) < 0 else str(int(text)), INT, text)
    is_whole = "." not in text and -_BIGINT_LIMIT <= int(text) < _BIGINT_LIMIT
    type_ = (INT if int(text) == -_INT_LIMIT else BIGINT) if is_whole else SqlType("decimal", precision, scale)
    return typed(string(text).sql, type_)._replace(constant=text)
