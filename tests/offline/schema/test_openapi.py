"""The OpenAPI document. tests/live/integration/test_roles.py holds real replies to it."""

import re
from unittest.mock import Mock

from openapi_spec_validator import validate

from placerd.service.http.routes import api_routes
from tests.offline.schema.published import load


def test_it_is_valid():
    validate(load("openapi"))


def test_it_has_the_real_routes_and_no_others():
    served = {
        (re.sub(r"\{(\w+):[^/]*\}", r"{\1}", route.path), route.method, route.kwargs["name"])
        for route in api_routes(Mock(), Mock(), Mock(), Mock())
    }
    assert served == {
        (path, method.upper(), operation["operationId"])
        for path, operations in load("openapi")["paths"].items()
        for method, operation in operations.items()
    }
