"""What a daemon must be allowed before it takes the lease."""

from placerd.service.context import Context
from placerd.service.leading.errors import MissingRights
from placerd.store.replacement import refused_commands
from placerd_consumers.rights import refused_operations
from placerd_consumers.topics import STATE_TOPIC, topic_name


async def require_rights(context: Context) -> None:
    """Or it would raise the format, and so halt older daemons, without being able to lead."""
    settings = context.settings
    topic = topic_name(settings.cell, STATE_TOPIC)
    lacking = []
    if operations := await refused_operations(settings.connection, topic):
        lacking.append(f"{', '.join(operations)} on the Kafka topic {topic}")
    if commands := await refused_commands(context.redis, settings.cell):
        lacking.append(f"{' '.join('+' + command for command in commands)} in Redis")
    if lacking:
        raise MissingRights(
            f"this daemon will not lead until it is granted {' and '.join(lacking)}"
        )
