"""Chromium for the tests of the pages: the machine's own, since Playwright's download needs the internet."""

import os
import shutil
from contextlib import contextmanager

from devtools.cache import MissingToolError, run

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")


def _find():
    return os.environ.get("ICEWRIGHT_CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)


def chromium_path():
    """As root on Debian, which is what a CI container is, a missing one is installed."""
    if not _find() and shutil.which("apt-get") and os.geteuid() == 0:
        apt, environment = (
            ("apt-get", "-o", "DPkg::Lock::Timeout=300"),
            os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        )
        run(*apt, "update", env=environment)
        run(*apt, "install", "-y", "--no-install-recommends", "chromium", "fonts-dejavu-core", env=environment)
    if found := _find():
        return found
    raise MissingToolError("Chromium is not on the PATH: install it, or name it in ICEWRIGHT_CHROMIUM")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = chromium_path()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as browser:
        yield browser
