"""Laying one set of properties over another, and comparing two."""

from collections.abc import Iterator
from typing import Any

from gpupools.core.base.names import camel


def merge(base: Any, overrides: Any) -> Any:
    """Deep merge: maps by key, lists of named things by name; null removes a key."""
    if isinstance(base, dict) and isinstance(overrides, dict):
        merged = dict(base)
        for written, value in overrides.items():
            key = camel(written) if camel(written) in base else written
            merged[key] = merge(base.get(key), value)
        return {key: value for key, value in merged.items() if value is not None}
    if _all_named(base) and _all_named(overrides):
        by_name = merge({item["name"]: item for item in base}, {item["name"]: item for item in overrides})
        return list(by_name.values())
    return overrides


def _all_named(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in value)
    )


def changed_paths(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Dotted paths, as deep as both sides have the same shape."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new} - {"__defaults"}):
            yield from changed_paths(old.get(key), new.get(key), f"{path}.{key}".removeprefix("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from changed_paths(before, after, f"{path}.{index}")
    elif old != new:
        yield path


def differ(old: Any, new: Any) -> bool:
    return next(changed_paths(old, new), None) is not None
