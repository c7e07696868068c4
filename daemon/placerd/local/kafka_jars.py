"""Apache Kafka's jars, fetched by Maven."""

import hashlib
import os
from pathlib import Path

from placerd.local.cache import installed, progress
from placerd.local.errors import LocalError
from placerd.local.process import run_to_end
from placerd.local.programs import java, maven

_POM = Path(__file__).with_name("kafka-pom.xml")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def kafka_home() -> Path:
    """The cache's folder whose `libs` holds the jars that the shipped pom names."""
    return installed(f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}", _fetch)


def _fetch(home: Path) -> None:
    mvn = maven()
    # Maven prefers JAVA_HOME to PATH, and it may name a Java that is gone or too old.
    env = {key: value for key, value in os.environ.items() if key != "JAVA_HOME"}
    env["PATH"] = os.pathsep.join([str(java().parent), *os.get_exec_path()])
    pom, log = home / "pom.xml", home / "maven.log"
    pom.write_bytes(_POM.read_bytes())
    options = ["-B", "-q", "-U", "-DincludeScope=runtime", f"-DoutputDirectory={home / 'libs'}"]
    with progress("Fetching Apache Kafka with Maven"):
        if not run_to_end([mvn, "-f", pom, *options, _COPY_JARS], log, env):
            raise LocalError(
                "cannot fetch Apache Kafka with Maven. The first start needs the network: check "
                "the connection. Maven reads proxies and mirrors from ~/.m2/settings.xml, and "
                "private certificates from MAVEN_OPTS=-Djavax.net.ssl.trustStore=FILE.\n"
                + log.read_text(errors="replace").partition("-> [Help")[0].removesuffix("[ERROR] ")
            )
