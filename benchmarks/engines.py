"""icewright and its peers, each started as a process of its own."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.measure import measure
from devtools.cache import MissingToolError, cache_root, cached, run
from devtools.java import SPARK_3

HERE = Path(__file__).parent
_PEERS = {
    "zamboni": ("3.11", "iceberg-zamboni==0.7.0", "pyiceberg[sql-sqlite]"),
    "repark": ("3.12", "repark==1.5.5"),
    "clickhouse": ("3.11", "chdb==4.5.*"),
}


def icewright(*arguments, env=None):
    measured = measure(Path(sys.executable).with_name("icewright"), *arguments, "--json", env=env)
    measured.facts = json.loads(measured.output)
    return measured


def spark_name(table):
    return f"bench.tables.`{table.name}`"


def spark(*statements, settings=(), engine=SPARK_3):
    """Timed on its first statement, without its start-up. `facts["results"]` holds every statement's rows and time."""
    command = engine.command("SparkJob", [HERE / "SparkJob.java"], "-Xmx8g")
    measured = measure(*command, cache_root() / "bench", *settings, "--", *statements)
    results = [json.loads(line) for line in measured.output.splitlines() if line.startswith("{")]
    measured.seconds, measured.cpu = results[0]["seconds"], results[0]["cpu"]
    measured.facts = {"results": results}
    return measured


def floor(job, table):
    return measure(sys.executable, HERE / "floor.py", job, table)


def peer(name, job, table):
    version, *packages = _PEERS[name]

    def install(directory):
        run(_python(version), "-m", "venv", directory)
        run(directory / "bin/pip", "install", *packages)

    return measure(cached(f"peers/{name}", install) / "bin/python", HERE / "peer.py", name, job, table)


def _python(version):
    """An interpreter of at least that version."""
    if sys.version_info >= tuple(map(int, version.split("."))):
        return sys.executable
    pyenv = (
        Path(run("pyenv", "root").strip(), "versions").glob(f"{version}*/bin/python") if shutil.which("pyenv") else ()
    )
    if found := next(iter(pyenv), None) or shutil.which(f"python{version}"):
        return found
    raise MissingToolError(f"This peer needs Python {version}")
