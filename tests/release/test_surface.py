"""What programs rely on. A line may be added to `surface.txt`, but a released one is never changed or removed."""

import dataclasses
import inspect
import os
import subprocess
import sys
import typing
from pathlib import Path

import typer

import icewright
from icewright import table
from icewright.cli.main import app
from icewright.operations.health.inspection import Inspection
from icewright.operations.maintain.result import MaintainResult
from icewright.operations.scanning import Scan
from icewright.statements.procedures import PROCEDURES
from icewright.statements.result import SqlResult

_IMPORTED_LAZILY = {"Scan": Scan, "Inspection": Inspection, "MaintainResult": MaintainResult}


def parameters(function):
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            yield from (f"{name}=" for name in typing.get_args(parameter.annotation)[0].__annotations__)
        elif parameter.name != "self":
            default = "" if parameter.default is parameter.empty else repr(parameter.default)
            yield (
                f"{parameter.name}={default}" if default or parameter.kind == parameter.KEYWORD_ONLY else parameter.name
            )


def keys(annotation, seen=()):
    """Fields of results are also the keys of the commands' JSON."""
    for inner in typing.get_args(annotation):
        yield from keys(inner, seen)
    if dataclasses.is_dataclass(annotation) and annotation not in seen:
        for name, member in typing.get_type_hints(annotation).items():
            below = ",".join(keys(member, (*seen, annotation)))
            yield f"{name}({below})" if below else name


def surface():
    for name in icewright.__all__:
        value = getattr(icewright, name)
        if inspect.isfunction(value):
            yield f"icewright.{name}", parameters(value)
        else:
            yield f"icewright.{name}", [value.kind, str(value.exit_code)] if hasattr(value, "kind") else keys(value)
    for owner in (table.Table, Scan, SqlResult):
        for name, member in vars(owner).items():
            if not name.startswith("_") or name.startswith("__arrow"):
                yield f"{owner.__name__}.{name}", parameters(member) if callable(member) else ()
                returned = getattr(member, "__annotations__", {}).get("return")
                if fields := list(keys(_IMPORTED_LAZILY.get(returned, returned))):
                    yield f"{owner.__name__}.{name} ->", fields
    for name, command in typer.main.get_command(app).commands.items():
        yield f"$ {name}", [flag for parameter in command.params for flag in parameter.opts]
    yield from ((f"CALL {name}", procedure.parameters) for name, procedure in PROCEDURES.items())


def test_the_public_surface_is_the_recorded_one():
    found = "".join(f"{' '.join([name, *parts])}\n" for name, parts in surface())
    recorded = Path(__file__).with_name("surface.txt")
    if os.environ.get("ICEWRIGHT_RECORD_SURFACE"):
        recorded.write_text(found)
    assert found.splitlines() == recorded.read_text().splitlines()


def test_the_shell_completes_commands_and_flags():
    def completed(*words):
        asked = {
            "_ICEWRIGHT_COMPLETE": "complete_bash",
            "COMP_WORDS": " ".join(words),
            "COMP_CWORD": str(len(words) - 1),
        }
        program = Path(sys.executable).with_name("icewright")
        return subprocess.run([program], env=os.environ | asked, capture_output=True, text=True).stdout.split()

    assert completed("icewright", "comp") == ["compact"]
    assert completed("icewright", "compact", "--zo") == ["--zorder"]
