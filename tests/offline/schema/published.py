"""The committed schemas, as a stranger's validator reads them."""

import json
from functools import cache

from jsonschema import Draft7Validator

from tests import CHECKOUT

FOLDER = CHECKOUT / "docs" / "schema"


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_bytes())


@cache
def validator(name):
    return Draft7Validator(load(name))


@cache
def strict_validator(name):
    """Also refuses the fields that an output's schema allows without describing them."""
    return Draft7Validator(_closed(load(name)))


def _closed(schema):
    if isinstance(schema, list):
        return [_closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    return closed | {"additionalProperties": False} if "properties" in schema else closed
