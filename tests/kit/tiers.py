"""Tests that need a program which this machine may lack."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from devtools.cache import MissingToolError


def unavailable(reason):
    """A skip on a developer's machine, and a failure in CI."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@contextmanager
def set_up(manager):
    with ExitStack() as stack:
        try:
            started = stack.enter_context(manager)
        except MissingToolError as error:
            unavailable(str(error))
        yield started
