"""The service as a process of its own, on a free port of loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

_PATIENCE_SECONDS = 90


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = json.loads(process.stdout.readline())["url"]

    def get(self, path="", method="GET", **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=_PATIENCE_SECONDS, **options)

    def until(self, is_so):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_so():
            assert self.process.poll() is None, self._log.read_text()
            assert time.monotonic() < deadline, self._log.read_text()
            time.sleep(0.02)

    def events(self, name=None):
        lines = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [line for line in lines if name in (None, line["event"])]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(_PATIENCE_SECONDS)


@contextmanager
def started(directory, *arguments, **variables):
    command = [sys.executable, "-m", "icewright", *map(str, arguments), "--port", "0", "--json"]
    environment = {key: value for key, value in os.environ.items() if key != "ICEWRIGHT_TOKEN"} | variables
    log = directory / f"service-{time.monotonic_ns()}.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield Running(process, log)
        finally:
            process.kill()
