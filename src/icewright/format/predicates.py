"""Conditions on rows, in the form that can be judged from metadata. There is no NOT: each has its `complement`."""

from dataclasses import dataclass
from typing import Literal

from icewright.format.types import FieldPath, Primitive
from icewright.format.values import Value

Operator = Literal["<", "<=", ">", ">=", "in", "not in"]
_OPPOSITES: dict[Operator, Operator] = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}


@dataclass(frozen=True)
class Comparison:
    """As in SQL, NaN is above every other value and -0.0 equals 0.0. No value in `values` is null or NaN."""

    path: FieldPath
    operator: Operator
    values: tuple[Value, ...]
    matches_null: bool = False

    @property
    def type(self) -> Primitive:
        type_ = self.path[-1].type
        assert isinstance(type_, Primitive)
        return type_

    def opposite(self) -> "Comparison":
        """The same for null, and the reverse for every other value."""
        return Comparison(self.path, _OPPOSITES[self.operator], self.values, self.matches_null)


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Predicate", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Predicate", ...]


@dataclass(frozen=True)
class Opaque:
    """A condition about which metadata says nothing."""

    text: str
    """Empty where it only says that the comparison beside it is a little wider than the condition."""


Predicate = Comparison | AllOf | AnyOf | Opaque
ALWAYS, NEVER = AllOf(()), AnyOf(())


def is_null(path: FieldPath) -> Comparison:
    return Comparison(path, "in", (), matches_null=True)


def complement(predicate: Predicate) -> Predicate:
    """What holds for exactly the other rows."""
    match predicate:
        case Comparison(path, operator, values, matches_null):
            return Comparison(path, _OPPOSITES[operator], values, not matches_null)
        case AllOf(parts):
            return AnyOf(tuple(map(complement, parts)))
        case AnyOf(parts):
            return AllOf(tuple(map(complement, parts)))
    return predicate


def comparisons_in(predicate: Predicate) -> list[Comparison]:
    if isinstance(predicate, AllOf | AnyOf):
        return [comparison for part in predicate.parts for comparison in comparisons_in(part)]
    return [predicate] if isinstance(predicate, Comparison) else []


def compared_ids(predicate: Predicate) -> set[int]:
    return {comparison.path[-1].id for comparison in comparisons_in(predicate)}


def opaque_parts(predicate: Predicate) -> list[str]:
    if isinstance(predicate, AllOf | AnyOf):
        return [text for part in predicate.parts for text in opaque_parts(part)]
    return [predicate.text] if isinstance(predicate, Opaque) and predicate.text else []
