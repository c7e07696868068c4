"""A Kafka that enforces ACLs, with a principal for each role."""

import os
from contextlib import contextmanager

from confluent_kafka import admin

from placerd.local import KafkaServer
from placerd.local.server import HOST, free_port
from placerd_consumers import Connection, Security
from tests.live.deploy.files import DEPLOY, output_of

ROLES = ("daemon", "agent", "follower", "producer", "operator", "alerts")


def connection_as(role, address):
    return Connection(address, security=Security(sasl="PLAIN", user=role, password=role))


def login_variables(role, folder):
    (folder / f"{role}.password").write_text(f"{role}\n")
    return {
        "PLACERD_KAFKA_SASL": "PLAIN",
        "PLACERD_KAFKA_USER": role,
        "PLACERD_KAFKA_PASSWORD_FILE": str(folder / f"{role}.password"),
    }


@contextmanager
def secured_kafka(folder):
    """The address at which each role has the rights that acls.sh grants it in the cell `main`."""
    users = " ".join(f'user_{role}="{role}"' for role in (*ROLES, "reader"))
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
        bindings = [binding for role in ROLES for binding in _bindings(role)]
        reads_state = "topic", "placerd.main.state", "literal", "User:reader", "*", "read", "allow"
        for created in client.create_acls([*bindings, admin.AclBinding(*reads_state)]).values():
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
                    dict(options)["--operation"].replace("Configs", "_configs"),
                    "allow",
                )
