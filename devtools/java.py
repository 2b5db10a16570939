"""Spark with Iceberg Java: fetched by coordinates, and the command that runs a Java program on it."""

import hashlib
import os
import sys
from dataclasses import dataclass

from devtools.cache import cached, require, run

_OPENED_PACKAGES = (
    "java.lang", "java.lang.invoke", "java.io", "java.net", "java.nio", "java.util", "java.util.concurrent",
    "java.util.concurrent.atomic", "sun.nio.ch", "sun.nio.cs", "sun.security.action", "sun.util.calendar",
)  # fmt: skip
_SQLITE_DRIVER = "org.xerial:sqlite-jdbc:3.50.3.0"


def maven_jar(coordinates):
    require("mvn", "Maven")

    def fetch(directory):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
        run("mvn", "-q", "-B", goal, f"-Dartifact={coordinates}", f"-DoutputDirectory={directory}", cwd=directory)

    return next(cached(f"jars/{coordinates.replace(':', '+')}", fetch).glob("*.jar"))


@dataclass(frozen=True)
class Spark:
    version: str
    runtime: str
    iceberg: str

    def jars(self):
        def fetch(directory):
            run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", directory, f"pyspark=={self.version}")

        return cached(f"pyspark-{self.version}", fetch) / "pyspark" / "jars"

    def classpath(self):
        runtime = maven_jar(f"org.apache.iceberg:iceberg-spark-runtime-{self.runtime}:{self.iceberg}")
        return os.pathsep.join([str(runtime), str(maven_jar(_SQLITE_DRIVER)), f"{self.jars()}/*"])

    def command(self, main, sources, *options):
        """Compiles the sources and gives the command line that starts the class `main`."""
        require("javac", "a JDK, version 17 or later")
        classpath = self.classpath()
        digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
        classes = cached(
            f"classes/{main}-{self.iceberg}-{digest}",
            lambda directory: run("javac", "-proc:none", "-nowarn", "-cp", classpath, "-d", directory, *sources),
        )
        opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES]
        return ["java", *opened, *options, "-cp", f"{classes}{os.pathsep}{classpath}", main]


SPARK_3 = Spark("3.5.7", "3.5_2.12", "1.10.2")
SPARK_4 = Spark("4.1.1", "4.1_2.13", "1.11.0")
