"""Running one process and measuring it."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, field


@dataclass
class Measured:
    seconds: float
    cpu: float
    peak_bytes: int
    output: str = ""
    facts: dict = field(default_factory=dict)


def measure(*command, env=None):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true"} | (env or {})
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(
                f"{command[0]} exited with {process.returncode}:\n{output.read()}{errors.read()[-4000:]}"
            )
        return Measured(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output.read())
