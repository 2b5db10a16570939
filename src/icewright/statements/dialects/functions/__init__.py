"""The functions of one row that are translated, by dialect and name."""

from icewright.statements.dialects.functions import choices, collections, numbers, text, times

_KINDS = (choices, collections, numbers, text, times)
FUNCTIONS = {
    "spark": {name: function for kind in _KINDS for name, function in (kind.COMMON | kind.SPARK).items()},
    "trino": {name: function for kind in _KINDS for name, function in (kind.COMMON | kind.TRINO).items()},
}
