"""A Kafka that enforces ACLs, with a principal for each role.

`python -m tests.deploy.secured ROLE ARGUMENT...` is placerd, logged in as that role.
"""

import os
import sys
from contextlib import contextmanager

from confluent_kafka import admin

from placerd.local import KafkaServer
from placerd.local.server import HOST, free_port
from placerd_consumers import Connection
from tests.deploy.files import DEPLOY, output_of

ROLES = ("daemon", "agent", "producer", "operator", "alerts")
_plain_options = Connection._options


def options_as(role):
    """A stand-in for `Connection._options`, since placerd has no settings for a login."""
    login = {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_plain_username": role,
        "sasl_plain_password": role,
    }
    return lambda connection: _plain_options(connection) | login


@contextmanager
def secured_kafka(folder):
    """The address at which each role has the rights that acls.sh grants it in the cell `main`."""
    users = " ".join(f'user_{role}="{role}"' for role in ROLES)
    config = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",  # the plain port, for the broker itself and this set-up
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
    }
    port = free_port()
    with KafkaServer(folder, listeners={"SASL_PLAINTEXT": port}, config=config) as kafka:
        client = admin.AdminClient({"bootstrap.servers": kafka.address})
        for created in client.create_acls([b for role in ROLES for b in _bindings(role)]).values():
            created.result(60)
        del client  # or it would complain when the broker stops
        yield f"{HOST}:{port}"


def _bindings(role):
    """What the script asks of kafka-acls.sh, which the local Kafka does not include."""
    script = DEPLOY / "kafka/acls.sh", role, f"User:{role}", "main"
    for line in output_of(*script, env=os.environ | {"KAFKA_ACLS": "echo"}).splitlines():
        words = line.replace("--add ", "").split()
        options = list(zip(words[::2], words[1::2], strict=True))
        for option, name in options:
            if option in ("--topic", "--group"):
                yield admin.AclBinding(
                    option[2:],
                    name,
                    "literal",
                    dict(options)["--allow-principal"],
                    "*",
                    dict(options)["--operation"],
                    "allow",
                )


if __name__ == "__main__":
    from placerd.cli import main

    Connection._options = options_as(sys.argv.pop(1))
    main()
