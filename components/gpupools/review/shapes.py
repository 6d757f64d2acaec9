"""Checks that a plan's values have the expected types, so that the code that reads facts can rely on them."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gpupools.core.base.properties import UNKNOWN, Properties
from gpupools.core.catalog.provider_schemas import Schema, schemas
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE, BY_POOL_TYPE, PLATFORMS
from gpupools.stack.notes import Note

_NOTE = TypeAdapter(Note)


def _conformed(value: Any, schema: Schema, path: str) -> Any:
    """Return `value` with UNKNOWN in place of each part that has the wrong shape, such as a list for a map.

    `path` is where `value` lies in the provider's `schema`, and is "" for a resource's whole inputs.
    """
    kind = schema[path]["type"] if path in schema else None
    if isinstance(value, dict) and kind in (None, "object"):
        return {
            key: _conformed(item, schema, f"{path}.{key}".removeprefix(".")) for key, item in value.items()
        }
    if isinstance(value, list) and kind in (None, "array"):
        return [_conformed(item, schema, f"{path}[]") for item in value]
    if kind == "map" and isinstance(value, dict):
        return {
            key: UNKNOWN if isinstance(item, dict | list) else item
            for key, item in value.items()
            if key != "__defaults"
        }
    if kind and (isinstance(value, dict | list) or kind in ("object", "array", "map")):
        return UNKNOWN
    return str(value) if kind == "string" and value is not None else value


def conform_to_schema(resource_type: str, inputs: Properties) -> Properties:
    """Return a cluster's or pool's inputs, with UNKNOWN for each value whose shape the provider would refuse.

    The inputs of any other type of resource are returned unchanged.
    """
    platform = BY_CLUSTER_TYPE.get(resource_type) or BY_POOL_TYPE.get(resource_type)
    result: Properties = (
        _conformed(inputs, schemas(platform.cloud)[resource_type], "") if platform else inputs
    )
    return result


def is_valid_note(note: Note) -> bool:
    """Return whether a component's note is empty, or has the keys and types that gpupools writes."""
    try:
        _NOTE.validate_json(json.dumps(note), strict=True)
    except ValidationError:
        return False
    has_platform = "reservation" not in note or str(note.get("system")) in PLATFORMS
    return not note or ("cluster" in note and has_platform)
