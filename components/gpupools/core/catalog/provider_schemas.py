"""What the real providers accept, field by field."""

import json
import re
from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Any

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import DATA

# Path → rules. A list's items are at "path[]".
Schema = dict[str, dict[str, Any]]

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "object": dict,
    "map": dict,
    "array": list,
}
_FORMATS: dict[str, Any] = {"cidr": ip_network, "ip": ip_address, "ipv4": ip_address, "json": json.loads}


@cache
def schemas(cloud: str) -> dict[str, Schema]:
    """By resource type."""
    loaded: dict[str, Schema] = json.loads((DATA / f"{cloud}-provider.json").read_text(encoding="utf-8"))
    return loaded


def schema_of(resource_type: str) -> Schema:
    return schemas(resource_type.partition(":")[0])[resource_type]


def fields_under(schema: Schema, path: str) -> dict[str, str]:
    """The input fields directly under a path ("" for the top), each with its own path."""
    return {
        name: full
        for full, rules in schema.items()
        for parent, _, name in [full.rpartition(".")]
        if parent == path and not name.endswith("[]") and not rules.get("output_only")
    }


def rules_at(schema: Schema, path: str) -> dict[str, Any]:
    # The top level has no entry, and neither have the items of some lists of objects.
    return schema.get(path) or {"type": "object"}


def has_type(value: Any, kind: str) -> bool:
    return isinstance(value, _TYPES[kind]) and (kind == "boolean" or not isinstance(value, bool))


def _int_in(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else None


def value_failures(rules: Properties, value: Any) -> Iterator[str]:
    if not has_type(value, rules["type"]):
        yield f"expected type {rules['type']}"
        return
    if "enum" in rules and value not in rules["enum"]:
        yield f"expected one of {', '.join(map(str, rules['enum']))}"
    size: Any = len(value) if isinstance(value, str | list) else value
    amount: Any
    for low, high, amount in (
        ("min", "max", size),
        ("min_items", "max_items", size),
        ("min_length", "max_length", size),
        ("int_string_min", "int_string_max", _int_in(str(value)) if value else rules.get("int_string_min")),
    ):
        if (low in rules or high in rules) and not (
            amount is not None and rules.get(low, amount) <= amount <= rules.get(high, amount)
        ):
            yield f"expected to be in the range ({rules.get(low, '')} - {rules.get(high, '')})"
    if "pattern" in rules and not re.search(rules["pattern"], value):
        yield f"expected to match {rules['pattern']}"
    if "format" in rules:
        try:
            _FORMATS[rules["format"]](value)
        except ValueError:
            yield f"expected a valid {rules['format']}"
