"""Checks the shapes of a plan's values, so that the code that reads facts can rely on them."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gpupools.core.base.properties import UNKNOWN, Properties
from gpupools.core.catalog.provider_schemas import Schema, schemas
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE, BY_POOL_TYPE, PLATFORMS
from gpupools.stack.notes import Note

_NOTE = TypeAdapter(Note)


def _conformed(value: Any, schema: Schema, path: str) -> Any:
    """Return a value, with UNKNOWN for each part whose shape differs from the schema's at its path."""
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
    """Return the inputs. In a cluster or pool, a value of a shape that its provider refuses is unknown."""
    platform = BY_CLUSTER_TYPE.get(resource_type) or BY_POOL_TYPE.get(resource_type)
    result: Properties = (
        _conformed(inputs, schemas(platform.cloud)[resource_type], "") if platform else inputs
    )
    return result


def is_valid_note(note: Note) -> bool:
    """Return whether this library could have written the note."""
    try:
        _NOTE.validate_json(json.dumps(note), strict=True)
    except ValidationError:
        return False
    has_platform = "reservation" not in note or str(note.get("system")) in PLATFORMS
    return not note or ("cluster" in note and has_platform)
