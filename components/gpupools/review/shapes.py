"""Holds what a plan says to the shapes that the readers of facts rely on."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import Required, TypedDict

from gpupools.core.base.properties import UNKNOWN, Properties
from gpupools.core.catalog.provider_schemas import Schema, schemas
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE, BY_POOL_TYPE, PLATFORMS
from gpupools.core.facts.cluster import Cluster


class _Reservation(TypedDict, total=False):
    gpuModelSeries: Required[str]
    gpuResource: Required[str]
    nodes: Required[int]
    throughAck: Required[bool]
    nodeSeries: str
    hpnZone: str
    gpusPerNode: int
    cpuPerNode: float
    memoryGibPerNode: float


class _Note(TypedDict, total=False):
    """Other keys pass, since a later release may add some."""

    facts: Cluster
    pool: str
    workload: str
    storage: str
    namespace: str
    region: str
    zones: list[str | None]
    reservation: _Reservation


_NOTE = TypeAdapter(_Note)


def _shaped(value: Any, schema: Schema, path: str) -> Any:
    kind = schema[path]["type"] if path in schema else None
    if isinstance(value, dict) and kind in (None, "object"):
        return {key: _shaped(item, schema, f"{path}.{key}".removeprefix(".")) for key, item in value.items()}
    if isinstance(value, list) and kind in (None, "array"):
        return [_shaped(item, schema, f"{path}[]") for item in value]
    if kind == "map" and isinstance(value, dict):
        return {
            key: UNKNOWN if isinstance(item, dict | list) else item
            for key, item in value.items()
            if key != "__defaults"
        }
    if kind and (isinstance(value, dict | list) or kind in ("object", "array", "map")):
        return UNKNOWN
    return str(value) if kind == "string" and value is not None else value


def shaped(resource_type: str, inputs: Properties) -> Properties:
    """In a cluster or pool, a value of a shape that its provider would refuse counts as unknown."""
    platform = BY_CLUSTER_TYPE.get(resource_type) or BY_POOL_TYPE.get(resource_type)
    result: Properties = _shaped(inputs, schemas(platform.cloud)[resource_type], "") if platform else inputs
    return result


def is_sound(note: Properties) -> bool:
    """Whether this library could have written it."""
    try:
        _NOTE.validate_json(json.dumps(note), strict=True)
    except ValidationError:
        return False
    has_system = "reservation" not in note or str(note.get("system")) in PLATFORMS
    return not note or (isinstance(note.get("cluster"), str) and has_system)
