"""The `icewright` command: its process, its errors and its exit codes."""

import atexit
import ctypes
import gc
import logging
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NoReturn

from icewright.cli.commands import IN_HELP_ORDER, command_named
from icewright.cli.failures import Failure
from icewright.cli.output import say_json
from icewright.cli.parameters import Exit, plain_values
from icewright.runtime.interrupts import watch_signals
from icewright.units import MIB

_BROKEN_PIPE = 141  # As a shell reports it: 128 plus the signal's number.
_FLAG_WITH_VALUE = re.compile(r"--[a-z-]+=")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # Parameters of mallopt(3).


def __getattr__(name: str) -> Any:
    """Version 0.1.0 had `app` here."""
    if name != "app":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from icewright.cli.application import app

    return app


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    notices = logging.StreamHandler(sys.stderr)
    logger = logging.getLogger("icewright")
    logger.addHandler(notices)
    try:
        _invoke(_with_bare_sort_spelled_out(_with_sql_set_apart(arguments)))
    except Exit as done:
        return done.code
    except BrokenPipeError:
        return _BROKEN_PIPE
    except (Exception, KeyboardInterrupt) as error:
        # Not taken from Typer: these two also shape the error for a command line that it could not parse.
        if "--debug" in arguments:
            traceback.print_exc()
        return _report(error, as_json="--json" in arguments, is_repair="repair" in arguments[:1])
    finally:
        logger.removeHandler(notices)
    return 0


def _invoke(words: Sequence[str]) -> None:
    if words and words[0] in IN_HELP_ORDER:
        command = command_named(words[0])
        if (values := plain_values(command, words[1:])) is not None:
            command(**values)
            return
    from icewright.cli.application import invoke

    invoke(words)


def _with_sql_set_apart(arguments: Sequence[str]) -> list[str]:
    """A statement that starts with a comment would be taken for a flag, unless a space stands before it."""
    return [
        f" {word}" if word.startswith("--") and "\n" in word and not _FLAG_WITH_VALUE.match(word) else word
        for word in arguments
    ]


def _with_bare_sort_spelled_out(arguments: Sequence[str]) -> list[str]:
    """`--sort` without a value means the table's order, but Typer has no flag whose value is optional."""
    pairs = pairwise([*arguments, "--"])
    return ["--sort=table" if word == "--sort" and following.startswith("-") else word for word, following in pairs]


def _report(error: BaseException, *, as_json: bool, is_repair: bool) -> int:
    failure = Failure.of(error, is_repair=is_repair)
    with suppress(OSError):  # The exit code still tells.
        if as_json:
            say_json({"error": failure.as_json})
        else:
            committed = ", ".join(map(str, failure.committed_snapshot_ids))
            earlier = f"\nEarlier steps were committed, as snapshot {committed}." if committed else ""
            sys.stderr.write(f"{failure.text}{earlier}\n")
    return failure.exit_code


class _WithoutPandas:
    """PyArrow imports pandas wherever it is installed, which costs each command a third of a second for nothing."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _keep_freed_memory() -> None:
    """By default glibc hands each array of over 128 KiB back to the kernel, and faults it in again for the next."""
    with suppress(OSError, AttributeError):
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, 8 * MIB)
        set_option(_M_TRIM_THRESHOLD, 16 * MIB)


def _replace_closed_streams() -> None:
    """A scheduler may start the command without them."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (open until the process ends)


def main() -> NoReturn:
    if any(name.startswith("_ICEWRIGHT_COMPLETE") for name in os.environ):
        from icewright.cli.application import app

        app()
    _replace_closed_streams()
    sys.meta_path.insert(0, _WithoutPandas())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy starts a thread per core for algebra that is never done.
    # For Arrow's allocator and the core's. A virtual machine can take longer to zero a huge page than the page saves.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    _keep_freed_memory()
    gc.set_threshold(100_000)  # Manifests decode to many small objects, none of which is part of a cycle.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watch_signals()
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every file is closed by now. Taking the interpreter apart object by object would add a tenth of a second.
    atexit._run_exitfuncs()
    os._exit(code)
