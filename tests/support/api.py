import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlencode


def post(address, path, body, token=None, **headers):
    """The status and the JSON of a daemon's reply."""
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST", path, json.dumps(body) if type(body) is dict else body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())


def call(address, method, path, body=None, token=None, headers=None):
    """The status, the headers and the bytes of a daemon's reply."""
    headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


def assignments(address, node, token, **parameters):
    """The status and the JSON."""
    path = f"/v1/nodes/{quote(node, safe='')}/assignments?{urlencode(parameters)}"
    status, _, body = call(address, "GET", path, token=token)
    return status, json.loads(body)
