"""A contract as JSON Schema: reading one, checking a value against it, and saying what it asks. No database."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from kanban.parsing.faults import Place, field_name
from kanban.parsing.literals import Unquoted, listed, typed

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]

WHOLE = "(the whole)"
NOT_ALLOWED = "is not allowed"
_MAX_FAULTS = 20
_HOLD_A_SCHEMA = {
    *("items", "contains", "additionalProperties", "additionalItems", "propertyNames", "contentSchema"),
    *("if", "then", "else", "not", "unevaluatedItems", "unevaluatedProperties"),
    *("allOf", "anyOf", "oneOf", "prefixItems"),
}
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_HOLD_TEXT = {"title", "description", "$comment", "pattern", "format", "required", "dependentRequired"}
_HOLD_VALUES = {"enum", "const", "default", "examples"}
_ONLY_DESCRIBE = {"$schema", "$id", "$anchor", "$dynamicAnchor", "deprecated", "readOnly", "writeOnly"}
_MODIFY_OTHERS = {"minContains", "maxContains", "contentEncoding", "contentMediaType"}
_KINDS = {"string": "text", "array": "a list", "object": "an object", "boolean": "true or false"}
_KINDS |= {"integer": "a whole number", "number": "a number", "null": "null"}
_DEMANDS = {
    "const": "must be {}",
    "enum": "must be one of {}",
    "minItems": "must have {} or more items",
    "maxItems": "must have {} or fewer items",
    "minLength": "must have {} or more characters",
    "maxLength": "must have {} or fewer characters",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "pattern": "must match {}",
}


class SchemaError(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place


def read(given: object) -> Schema:
    """From a file's value: a schema, or a list of the keys that are required. Raises `SchemaError`."""
    from jsonschema import exceptions  # Slow to import.

    if isinstance(given, list):
        for index, key in enumerate(given):
            if not (isinstance(key, str) and key.strip()):
                raise SchemaError((index,), "A list holds only the names of keys. For types, write a JSON Schema.")
            if len(key.split()) > 1:
                raise SchemaError((index,), f"{key[:70]!r} has a space. Put a comma between keys.")
        return {"type": "object", "required": [*dict.fromkeys(map(str, given))]} if given else {}
    if not isinstance(given, dict):
        raise SchemaError((), "Give a list of required keys, such as [goal], or a JSON Schema.")
    references: dict[Place, str] = {}
    schema: Schema = _typed(given, (), references)
    try:
        _validator(schema).check_schema(schema)
    except exceptions.SchemaError as error:
        raise SchemaError(tuple(error.absolute_path), f"It is not JSON Schema: {error.message[:200]}.") from None
    if "object" not in listed(schema.get("type", "object")):
        raise SchemaError(("type",), "A card's input and metadata are objects. Use `type: object`, with `properties`.")
    for place, reference in references.items():
        _check_reference(schema, place, reference)
    return schema


def faults(schema: Schema, value: object) -> list[tuple[str, str]]:
    """Each field that is wrong, and what it must be. The value itself is never repeated."""
    if not schema:
        return []
    from referencing.exceptions import Unresolvable

    try:
        errors = list(islice(_validator(schema).iter_errors(value), 5 * _MAX_FAULTS))
    except (Unresolvable, RecursionError):
        return [(WHOLE, "cannot be checked, as a $ref of the contract leads nowhere. Ask a founder to mend it")]
    return [*dict.fromkeys(fault for error in errors for fault in _by_field(error))][:_MAX_FAULTS]


def fields_of(schema: Schema) -> list[tuple[str, str, bool]]:
    """Its top-level keys: the name, what it holds, and whether it is required."""
    required, described = schema.get("required", []), schema.get("properties", {})
    return [(name, _holds(described.get(name)), name in required) for name in dict.fromkeys([*required, *described])]


def _validator(schema: Schema) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # Without a registry of its own, the library would fetch a $ref that names an address.
    return validators.validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())


@cache
def _keywords() -> set[str]:
    from jsonschema import Draft202012Validator

    known = _HOLD_A_SCHEMA | _HOLD_NAMED_SCHEMAS | _HOLD_TEXT | _HOLD_VALUES | _ONLY_DESCRIBE | _MODIFY_OTHERS
    return known | set(Draft202012Validator.VALIDATORS)


def _typed(given: Any, place: Place, references: dict[Place, str]) -> Any:
    """JSON Schema ignores a keyword that it does not know, so a misspelt one would allow anything."""
    if isinstance(given, list):
        return [_typed(item, (*place, index), references) for index, item in enumerate(given)]
    if not isinstance(given, dict):
        return {} if given is None else typed(given)
    schema: Schema = {}
    for keyword, value in given.items():
        here = (*place, keyword)
        if keyword not in _keywords() and not keyword.startswith("x-"):
            close = get_close_matches(keyword, sorted(_keywords()), n=1)
            advice = f"Did you mean {close[0]}?" if close else "A key's own schema goes under `properties`."
            raise SchemaError(here, f"JSON Schema has no such keyword. {advice}")
        if keyword in ("$ref", "$dynamicRef", "$schema", "$id") and not isinstance(value, str):
            raise SchemaError(here, 'It must be text in quotes, such as "#/$defs/name".')
        if keyword in ("$ref", "$dynamicRef"):
            references[here] = value
        if keyword in _HOLD_A_SCHEMA:
            schema[keyword] = _typed(value, here, references)
        elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            schema[keyword] = {name: _typed(item, (*here, name), references) for name, item in value.items()}
        elif keyword == "type":
            schema[keyword] = [item or "null" for item in value] if isinstance(value, list) else value or "null"
        elif keyword in _HOLD_TEXT or (keyword in _HOLD_VALUES and given.get("type") == "string"):
            schema[keyword] = _as_text(value)
        else:
            schema[keyword] = typed(value)
    return schema


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_as_text, value)]
    return str(value) if isinstance(value, Unquoted) else value


def _check_reference(schema: Schema, place: Place, reference: str) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not reference.startswith("#"):
        raise SchemaError(place, "Nothing is fetched for a contract. Put the schema under $defs, and refer to that.")
    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
        _validator(schema).is_valid({})
    except (Unresolvable, ValueError):
        raise SchemaError(place, f"The contract has nothing at {reference[:100]}. Add it under $defs.") from None
    except RecursionError:
        raise SchemaError(place, "It refers to itself without end. Refer to another part.") from None


def _by_field(error: "ValidationError") -> Iterator[tuple[str, str]]:
    place, keyword = tuple(error.absolute_path), str(error.validator)
    wanted: Any = error.validator_value
    given: Any = error.instance
    schema: Any = error.schema
    if keyword == "required":
        yield from ((field_name((*place, name)), "is missing") for name in wanted if name not in given)
        return
    if keyword == "additionalProperties":
        known = [
            *(rf"\A{re.escape(name)}\Z" for name in schema.get("properties", {})),
            *schema.get("patternProperties", {}),
        ]
        extra = (name for name in given if not any(re.search(pattern, name) for pattern in known))
        yield from ((field_name((*place, name)), NOT_ALLOWED) for name in extra)
        return
    shown = json.dumps(wanted, ensure_ascii=False)[:300]
    if keyword == "type":
        problem = f"must be {_kinds(wanted)}"
    elif schema is False:
        problem = "has something that is not allowed"
    else:
        problem = _DEMANDS.get(keyword, f"must meet {keyword}: {{}}").format(shown)
    yield field_name(place) or WHOLE, problem


def _holds(schema: object) -> str:
    if not isinstance(schema, dict):
        return ""
    if "enum" in schema:
        return " or ".join(each if isinstance(each, str) else json.dumps(each) for each in schema["enum"])
    return _kinds(schema["type"]) if "type" in schema else ""


def _kinds(types: Any) -> str:
    return " or ".join(_KINDS.get(name, name) for name in map(str, listed(types)))
