"""Functions of text."""

import re
from functools import partial

from icewright.runtime.connection import literal
from icewright.statements.dialects.casts import as_text, cast
from icewright.statements.dialects.functions.arguments import Function, each, simple, taken
from icewright.statements.dialects.patterns import regex
from icewright.statements.dialects.values import (
    BIGINT,
    BOOLEAN,
    STRING,
    UntranslatableError,
    Value,
    array_of,
    guarded,
    string,
)

_EMPTY, _SPACE = string(""), string(" ")
_WHITESPACE = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and c not in "\x85\xa0\u2007\u202f")
"""What Trino trims. Spark trims only the space."""
_RECENT_LETTERS = r"\x{19B}\x{264}\x{1C89}\x{1C8A}\x{2C2F}\x{2C5F}\x{A7C0}-\x{A7DC}"
_RECENT_LETTERS += r"\x{10570}-\x{105BC}\x{10D50}-\x{10D85}"
_UNLIKE_IN_CASE = {
    "upper": r"\x{DF}\x{149}\x{1F0}\x{390}\x{3B0}\x{587}\x{1E96}-\x{1E9A}\x{1F50}-\x{1FFC}\x{FB00}-\x{FB17}",
    "lower": r"\x{130}\x{3A3}",
}
"""The letters that Java maps to several, or by their place in a word. Recent ones depend on its version."""


def concat(dialect: str, first: Value, *others: Value) -> Value:
    return Value(f"({' || '.join(as_text(value, dialect).sql for value in (first, *others))})", STRING)


def _concat_ws(dialect: str, separator: Value, first: Value, *others: Value) -> Value:
    return Value(
        f"concat_ws({', '.join(as_text(value, dialect).sql for value in (separator, first, *others))})", STRING
    )


def in_case(name: str, dialect: str, value: Value) -> Value:
    text = as_text(value, dialect).sql
    text = f"replace({text}, 'ß', 'SS')" if name == "upper" and dialect == "spark" else text
    message = f"{name} is not surely the same in {dialect.title()} for a letter of"
    is_doubtful = f"regexp_matches({text}, '[{_UNLIKE_IN_CASE[name]}{_RECENT_LETTERS}]')"
    return Value(guarded(f"{name}({text})", unless=is_doubtful, message=message, shown=text), STRING)


def _trim(name: str, dialect: str, value: Value) -> Value:
    return Value(
        f"{name}({as_text(value, dialect).sql}, {literal(' ' if dialect == 'spark' else _WHITESPACE)})", STRING
    )


def _substring(dialect: str, value: Value, position: Value, length: Value | None = None) -> Value:
    text, at = as_text(value, dialect).sql, cast(taken(position, "int", dialect), BIGINT, dialect).sql
    count = cast(taken(length, "int", dialect), BIGINT, dialect).sql if length else "2147483647"
    if (position.integer or 0) > 0 and (length is None or (length.integer or 0) > 0):
        return Value(f"substring({text}, {position.sql}{f', {length.sql}' if length else ''})", STRING)
    # Before the string's start, Spark counts places that hold nothing, and Trino gives nothing at all.
    start = f"(CASE WHEN {at} < 0 THEN length({text}) + {at} + 1 ELSE greatest({at}, 1) END)"
    size = f"greatest({count} + least({start} - 1, 0), 0)"
    size = size if dialect == "spark" else f"CASE WHEN {at} = 0 OR {start} < 1 THEN 0 ELSE {size} END"
    return Value(
        f"(CASE WHEN {at} + {count} IS NOT NULL THEN substring({text}, greatest({start}, 1), {size}) END)", STRING
    )


def _replace(dialect: str, value: Value, old: Value, new: Value = _EMPTY) -> Value:
    if dialect == "trino" and not old.constant:
        raise UntranslatableError("what is replaced must be a string in quotes that is not empty")
    return simple("string string string", "string", "replace({0}, {1}, {2})")(dialect, value, old, new)


def _pad(name: str, dialect: str, value: Value, size: Value, fill: Value = _SPACE) -> Value:
    if not fill.text("the padding") or size.integer is None or size.integer < 0:
        raise UntranslatableError("it needs a length that is written out, and a padding that is not empty")
    return Value(f"{name}({as_text(value, dialect).sql}, {size.sql}, {fill.sql})", STRING)


def _split_part(dialect: str, value: Value, separator: Value, number: Value) -> Value:
    if not separator.text("the separator") or (number.integer or 0) < 1:
        raise UntranslatableError("it needs a separator that is not empty, and a number from 1 that is written out")
    function = "split_part({}, {}, {})" if dialect == "spark" else "string_split({}, {})[{}]"
    return Value(function.format(as_text(value, dialect).sql, separator.sql, number.sql), STRING)


def regexp_like(dialect: str, value: Value, pattern: Value) -> Value:
    return Value(f"regexp_matches({as_text(value, dialect).sql}, {regex(pattern, dialect, only_tests=True)})", BOOLEAN)


def _separator(dialect: str, pattern: Value) -> str:
    """The engines go on differently after a match of no characters."""
    translated = regex(pattern, dialect, only_tests=False)
    try:
        can_be_empty = bool(re.match(pattern.text("the regular expression"), ""))
    except re.error as error:
        raise UntranslatableError(f"the regular expression is not valid: {error}") from None
    if can_be_empty:
        raise UntranslatableError("the regular expression must not match the empty string")
    return translated


def _regexp_replace(dialect: str, value: Value, pattern: Value, new: Value = _EMPTY) -> Value:
    if {"\\", "$"} & set(new.text("the replacement")):
        raise UntranslatableError("the replacement must be plain text")
    return Value(
        f"regexp_replace({as_text(value, dialect).sql}, {_separator(dialect, pattern)}, {new.sql}, 'g')", STRING
    )


def _regexp_extract(dialect: str, value: Value, pattern: Value, group: Value | None = None) -> Value:
    if (number := group.integer if group else 1) is None or not 0 <= number <= 9:
        raise UntranslatableError("the number of the group must be written out, from 0 to 9")
    translated = regex(pattern, dialect, only_tests=False)
    return Value(f"regexp_extract({as_text(value, dialect).sql}, {translated}, {number})", STRING)


def _split(dialect: str, value: Value, separator: Value) -> Value:
    text = as_text(value, dialect).sql
    if dialect == "spark" and "^" not in separator.text("the separator").replace("[^", ""):
        return Value(f"string_split_regex({text}, {_separator(dialect, separator)})", array_of(STRING))
    if dialect == "spark" or not separator.text("the separator"):
        raise UntranslatableError("this separator is not translated")
    return Value(f"string_split({text}, {separator.sql})", array_of(STRING))


def _text_or_bytes(value: Value, bits: Value | None = None) -> str:
    if value.kind not in ("string", "binary") or (bits and bits.integer != 256):
        raise UntranslatableError("a hash is translated for strings and bytes, and sha2 for 256 bits")
    return value.sql


COMMON: dict[str, Function] = {
    "concat": concat,
    "concat_ws": _concat_ws,
    **{name: partial(in_case, name) for name in ("upper", "lower")},
    **{name: partial(_trim, name) for name in ("trim", "ltrim", "rtrim")},
    **{name: partial(_pad, name) for name in ("lpad", "rpad")},
    **each("substring substr", _substring),
    "length": simple("string", "count", "length({0})"),
    "replace": _replace,
    "split": _split,
    "split_part": _split_part,
    "regexp_like": regexp_like,
    "regexp_replace": _regexp_replace,
}
SPARK: dict[str, Function] = {
    "ucase": COMMON["upper"],
    "lcase": COMMON["lower"],
    **each("char_length character_length len", COMMON["length"]),
    "left": simple("string int", "string", "left({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)"),
    "right": simple("string int", "string", "right({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)"),
    "instr": simple("string string", "count", "instr({0}, {1})"),
    "contains": simple("string string", "boolean", "contains({0}, {1})"),
    "startswith": simple("string string", "boolean", "starts_with({0}, {1})"),
    "endswith": simple("string string", "boolean", "ends_with({0}, {1})"),
    "md5": lambda _, value: Value(f"md5({_text_or_bytes(value)})", STRING),
    "sha2": lambda _, value, bits: Value(f"sha256({_text_or_bytes(value, bits)})", STRING),
    "regexp_extract": _regexp_extract,
}
TRINO: dict[str, Function] = {
    "strpos": simple("string string", "count", "instr({0}, {1})"),
    "starts_with": simple("string string", "boolean", "starts_with({0}, {1})"),
}
