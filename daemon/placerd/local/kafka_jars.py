"""Apache Kafka's jars, fetched by Maven."""

import hashlib
import os
from pathlib import Path

from placerd.local.cache import announce, installed
from placerd.local.errors import LocalError
from placerd.local.process import last_lines, run_to_end
from placerd.local.programs import java, program

_POM = Path(__file__).with_name("kafka-pom.xml")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def kafka_home() -> Path:
    """The cache's folder whose `libs` holds the jars that the shipped pom names."""
    return installed(f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}", _fetch)


def _fetch(home: Path) -> None:
    maven = program("mvn", "maven")
    # Maven prefers JAVA_HOME to PATH, and it may name a Java that is gone or too old.
    env = {key: value for key, value in os.environ.items() if key != "JAVA_HOME"}
    env["PATH"] = os.pathsep.join([str(java().parent), *os.get_exec_path()])
    announce(f"Fetching Apache Kafka with Maven into {home} (once)")
    pom, log = home / "pom.xml", home / "maven.log"
    pom.write_bytes(_POM.read_bytes())
    options = ["-B", "-q", "-U", "-DincludeScope=runtime", f"-DoutputDirectory={home / 'libs'}"]
    if not run_to_end([maven, "-f", pom, *options, _COPY_JARS], log, env):
        raise LocalError(
            "cannot fetch Apache Kafka with Maven. The first start needs the network: check the "
            f"connection and any mirror or proxy in ~/.m2/settings.xml.\n{last_lines(log)}"
        )
