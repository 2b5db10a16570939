"""A Ray cluster on loopback: a head that runs no tasks, and worker nodes that can be killed."""

import os
import secrets
import signal
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory

from devtools.servers import LOOPBACK, free_port

# With clusters "disabled", Ray binds to loopback and does not look for an outward address.
ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
ENVIRONMENT |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
_START_SECONDS = 120
# `ray start` adds no node to a cluster that is bound to loopback, so a worker starts as in `ray.cluster_utils`.
_WORKER = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict.fromkeys(("node_manager_port", "min_worker_port", "max_worker_port"), 0)
ports["dashboard_agent_listen_port"] = None
Node(RayParams(gcs_address=sys.argv[1], num_cpus=1, object_store_memory=200_000_000, **ports))
print("Ray runtime started")
signal.pause()
"""


class RayCluster:
    def __init__(self, directory, stack):
        self.directory, self._stack = Path(directory), stack
        self.address = f"{LOOPBACK}:{free_port()}"
        # Without this file the head asks the metadata addresses of three clouds where it runs, statistics or not.
        (self.directory / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        port = self.address.partition(":")[2]
        flags = (f"--port={port}", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={directory}")
        start = (Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--disable-usage-stats")
        self._start(*start, f"--node-ip-address={LOOPBACK}", "--object-store-memory=100000000", *flags)

    def add_worker(self):
        return self._start(sys.executable, "-c", _WORKER, self.address)

    def _start(self, *command):
        log = self.directory / f"node-{free_port()}.log"
        quick = {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "1000"}
        with log.open("w") as output:
            node = Popen(
                command,
                env=os.environ | ENVIRONMENT | quick | {"HOME": str(self.directory), "PYTHONUNBUFFERED": "1"},
                stdin=DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._stack.callback(kill, node)
        deadline = time.monotonic() + _START_SECONDS
        while "Ray runtime started" not in log.read_text():
            if node.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"A Ray node did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        return node


def kill(node):
    """As a machine that loses its power: every process of the node ends at once."""
    for entry in Path("/proc").glob("[0-9]*") if node.returncode is None else ():
        with suppress(ProcessLookupError):
            if os.getsid(int(entry.name)) == node.pid:
                os.kill(int(entry.name), signal.SIGKILL)
    with suppress(ProcessLookupError):
        if node.returncode is None:
            os.killpg(node.pid, signal.SIGKILL)
    node.wait()


@contextmanager
def ray_cluster():
    # Ray's sockets live under this directory, and a socket's path must be short.
    with TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as directory, ExitStack() as stack:
        yield RayCluster(directory, stack)
