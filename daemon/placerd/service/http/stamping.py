"""What a token may send, and what it adds to that."""

from placerd.model.catalogue import REQUESTS
from placerd.model.decode import needs_control, type_in
from placerd.model.events.requests import Place
from placerd.model.values import Json
from placerd.service.http.tokens import Grant


class Forbidden(Exception):
    pass


def stamped(event: Json, grant: Grant) -> Json:
    """The engine judges the owner, as only it knows whose the workload is by then."""
    event = event | {"actor": grant.name}
    if grant.role == "admin":
        return event
    if type_in(event) not in REQUESTS:
        raise Forbidden(f"a write token may send only {', '.join(REQUESTS)}")
    if field := needs_control(event):
        raise Forbidden(f"{field} needs an admin token")
    if event.get("owner") not in (None, grant.owner):
        raise Forbidden(f"this token acts only for the owner {grant.owner}")
    event["owner"] = grant.owner
    labels = {} if event.get("labels") is None else event["labels"]
    if grant.labels and type_in(event) == Place.TYPE and isinstance(labels, dict):
        event["labels"] = labels | grant.labels
    return event
