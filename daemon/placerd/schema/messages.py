"""A JSON Schema for each message. They are draft 7, which is what AsyncAPI builds on."""

import ast
from functools import cache
from importlib import import_module
from inspect import cleandoc, getsource
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import is_typeddict

from placerd.core.risks.kinds import LEVELS
from placerd.model.catalogue import EVENTS
from placerd.model.decode import PARTS
from placerd.model.outputs.answers import Refusal
from placerd.model.outputs.parts import RiskState
from placerd.model.outputs.published import RiskOutput
from placerd.model.values import Json
from placerd.schema.shapes import ANSWERS, DESCRIPTIONS, OUTPUTS, REPLIES

_TIME = {
    "description": "In a replay, the event's time in RFC 3339 or Unix seconds. Otherwise ignored.",
    "type": ["string", "number"],
}


class Message(NamedTuple):
    payload: Json
    definitions: dict[str, Json]


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> Literal[False]:
        return False

    def field_is_present(self, field: Any) -> bool:
        return field.get("init", True) and super().field_is_present(field)

    def default_schema(self, schema: Any) -> Json:
        """Empty defaults say nothing, and their Python form is not always their JSON one."""
        if schema.get("default") in (None, (), b""):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def typed_dict_schema(self, schema: Any) -> Json:
        generated = super().typed_dict_schema(schema)
        for name, note in _notes(schema["cls"]).items():
            generated["properties"][name]["description"] = note
        if schema["cls"] in (RiskState, RiskOutput):
            generated["properties"]["kind"]["enum"] = [*LEVELS]
        return generated


@cache
def _notes(shape: type) -> dict[str, str]:
    """The docstrings of a TypedDict's fields. Pydantic would miss those of inherited ones."""
    notes: dict[str, str] = {}
    for base in filter(is_typeddict, getattr(shape, "__orig_bases__", ())):
        notes |= _notes(base)
    module = ast.parse(getsource(import_module(shape.__module__)))
    bodies = (c.body for c in module.body if type(c) is ast.ClassDef and c.name == shape.__name__)
    for statements in pairwise(next(bodies, [])):
        match statements:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(note))):
                notes[name] = cleandoc(note)
    return notes


def answer_name(question: str) -> str:
    return f"{question}.answer"


@cache
def messages(home: str) -> dict[str, Message]:
    """Every message by name. Their references point into `home`, where `definitions` belong."""
    shapes = OUTPUTS | {answer_name(kind): (shape, Refusal) for kind, shape in ANSWERS.items()}
    shapes |= {name: (shape,) for name, shape in REPLIES.items()}
    inputs = {kind: _input(kind, home) for kind in EVENTS}
    return inputs | {name: _output(name, each, home) for name, each in shapes.items()}


def json_schemas() -> dict[str, Json]:
    """Every message's schema, each complete in itself."""
    dialect = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return {
        name: dialect | payload | ({"definitions": definitions} if definitions else {})
        for name, (payload, definitions) in messages("#/definitions").items()
    }


def _generated(model: type, home: str) -> Message:
    schema = TypeAdapter[Any](model).json_schema(
        ref_template=f"{home}/{{model}}", schema_generator=_Generator
    )
    return Message(schema, schema.pop("$defs", {}))


def _output(name: str, shapes: tuple[type, ...], home: str) -> Message:
    payloads, definitions = [], dict[str, Json]()
    for shape in shapes:
        payload, more = _generated(shape, home)
        if name in OUTPUTS:
            payload["properties"]["type"] = {"const": name, "type": "string"}
        payloads.append(payload)
        definitions |= more
    whole = payloads[0] if len(payloads) == 1 else {"oneOf": payloads}
    description = DESCRIPTIONS.get(name, payloads[0]["description"])
    return Message(whole | {"title": name, "description": description}, definitions)


def _input(kind: str, home: str) -> Message:
    """The event as it is on the wire, where a part's fields stand beside its own."""
    schema, definitions = _generated(EVENTS[kind], home)
    properties = {"type": {"type": "string", "const": kind}, **schema["properties"]}
    required = ["type", *schema.get("required", ())]
    for name in PARTS.keys() & properties.keys():
        part, more = _generated(PARTS[name], home)
        del properties[name]
        required.remove(name)
        properties |= part["properties"]
        required += part.get("required", ())
        definitions |= more
    schema |= {
        "title": kind,
        "description": cleandoc(EVENTS[kind].__doc__ or ""),
        "properties": properties | {"time": _TIME},
        "required": required + ["time"] * (kind == "clock"),
    }
    return Message(_with_nulls(schema), {n: _with_nulls(d) for n, d in definitions.items()})


def _with_nulls(model: Json) -> Json:
    """A sender may give null for whatever it may leave out."""
    if "properties" not in model:  # a choice of words
        return model
    properties = {
        name: field if name in model.get("required", ()) else _nullable(field)
        for name, field in model["properties"].items()
    }
    return model | {"properties": properties}


def _nullable(field: Json) -> Json:
    notes = {key: field[key] for key in ("description", "default") if key in field}
    rules = {key: value for key, value in field.items() if key not in notes}
    choices = [each for each in rules.get("anyOf", [rules]) if each != {"type": "null"}]
    return notes | {"anyOf": [*map(_with_null_values, choices), {"type": "null"}]}


def _with_null_values(schema: Json) -> Json:
    values = schema.get("additionalProperties")
    if isinstance(values, dict):
        return schema | {"additionalProperties": _nullable(values)}
    return schema
