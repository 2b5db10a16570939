"""The threads, memory and scratch space that a run may use."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from icewright.errors import InvalidRequestError
from icewright.units import MIB, format_size, parse_integer, parse_size

MINIMUM_MEMORY = 64 * MIB
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Resources:
    threads: int
    memory_limit: int
    temp_dir: str

    @classmethod
    def of(
        cls,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
    ) -> "Resources":
        """What the caller asked for, with the machine's own figures for the rest."""
        memory = _machine_memory() // 2 if memory_limit is None else parse_size(memory_limit, "The memory limit")
        if memory < MINIMUM_MEMORY:
            raise InvalidRequestError(
                f"The memory limit must be at least {format_size(MINIMUM_MEMORY)}, not {format_size(memory)}"
            )
        if temp_dir is not None and not os.path.isdir(temp_dir := os.path.expanduser(temp_dir)):
            raise InvalidRequestError(f"The temporary directory {temp_dir} does not exist")
        return cls(
            _machine_cores() if threads is None else parse_integer(threads, "The number of threads", minimum=1),
            memory,
            tempfile.gettempdir() if temp_dir is None else os.fspath(temp_dir),
        )


def _machine_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _machine_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in map(Path, _CGROUP_LIMITS):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)
