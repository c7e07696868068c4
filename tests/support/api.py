import json
from contextlib import closing
from http.client import HTTPConnection


def post(address, path, body, token=None, **headers):
    """The status and the JSON of a daemon's reply."""
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST", path, json.dumps(body) if type(body) is dict else body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())
