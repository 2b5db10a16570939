"""What one statement runs with."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from icewright.runtime.resources import Resources
from icewright.scan.engine import Engine
from icewright.statements.binding import Binder
from icewright.statements.names import Names
from icewright.table import RunOptions


@dataclass(frozen=True)
class Session:
    names: Names
    equality_deletes: str
    run: RunOptions
    stack: ExitStack

    @cached_property
    def resources(self) -> Resources:
        return Resources.of(self.run.get("threads"), self.run.get("memory_limit"), self.run.get("temp_dir"))

    @cached_property
    def engine(self) -> Engine:
        return self.stack.enter_context(Engine(self.resources, opens_files=True))

    @cached_property
    def binder(self) -> Binder:
        return Binder(self.engine, self.names, self.equality_deletes, self.stack, **self.run)
