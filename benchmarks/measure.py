"""Running one process and measuring it."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field

# A child's peak memory starts at its parent's, so the parent must be a small process.
_LAUNCHER = """
import json, os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    json.dump([time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024], figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Measured:
    seconds: float
    cpu: float
    peak_bytes: int
    output: str = ""
    facts: dict = field(default_factory=dict)


def measure(*command, env=None):
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true"} | (env or {})
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr[-4000:]}")
        return Measured(*json.load(figures), done.stdout)
