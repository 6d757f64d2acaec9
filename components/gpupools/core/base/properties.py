"""Plain resource properties, parts of which may be unknown in a preview."""

import math
from collections.abc import Mapping
from typing import Any

Properties = dict[str, Any]

# The engine's own marker, so that plans need no translation.
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def is_output(value: object) -> bool:
    """Recognise a Pulumi Output without importing the SDK."""
    return type(value).__module__ == "pulumi.output" and hasattr(type(value), "apply")


def plain(value: Any) -> Any:
    """A copy with every Output replaced by UNKNOWN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return UNKNOWN if is_output(value) else value


def known(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(known, value.values()))
    if isinstance(value, list):
        return all(map(known, value))
    return bool(value != UNKNOWN)


def at(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path; UNKNOWN when the path leads through something unknown."""
    for key in path:
        if value == UNKNOWN:
            return UNKNOWN
        if not isinstance(value, dict) or value.get(key) is None:
            return default
        value = value[key]
    return value


def items_at(value: Any, *path: str) -> list[Any]:
    """The list at a path; an unknown list reads as one unknown item."""
    found = at(value, *path, default=[])
    return found if isinstance(found, list) else [found]


def number(value: Any) -> float | None:
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if math.isfinite(amount) else None


def to_int(value: Any) -> int | None:
    amount = number(value)
    return None if amount is None else int(amount)


def compact(properties: Properties) -> Properties:
    """Without the entries that say nothing, which providers would echo back as changes."""
    return {
        key: value
        for key, value in properties.items()
        if value is not None and not (isinstance(value, dict | list) and not value)
    }


def pairs(mapping: Mapping[str, Any]) -> list[Properties]:
    return [{"key": key, "value": mapping[key]} for key in sorted(mapping)]
