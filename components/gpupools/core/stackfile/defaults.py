"""Merges a stack's own sections over those under `gpupools:defaults`."""

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from gpupools.core.base.names import normalize_key
from gpupools.core.specs.base import Spec
from gpupools.core.stackfile.sections import SECTIONS

DEFAULTS = "defaults"
# Pulumi encrypts for one stack, so secrets cannot be shared.
SHARED_SECTIONS = [name for name in SECTIONS if name != "secrets"]


def _map_type(annotation: Any) -> Any:
    """Return the spec or dict type that a field holds, or None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return next(filter(None, map(_map_type, get_args(annotation))), None)
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
        return annotation
    return annotation if get_origin(annotation) is dict else None


def merged_specs(*annotations: Any) -> list[type[Spec]]:
    """Return the specs that defaults merge into, which are those reached through maps alone.

    A spec within a list is replaced with the list.
    """
    found: list[type[Spec]] = []
    for holder in filter(None, map(_map_type, annotations)):
        if get_origin(holder) is dict:
            found += merged_specs(get_args(holder)[1])
        else:
            found += [holder, *merged_specs(*(field.annotation for field in holder.model_fields.values()))]
    return list(dict.fromkeys(found))


def _merged(default: Any, own: Any, annotation: Any) -> Any:
    if not isinstance(default, Mapping) or not isinstance(own, Mapping):
        return own
    holder = _map_type(annotation)
    if get_origin(holder) is dict:
        return _merged_maps(default, own, {}, get_args(holder)[1])
    fields = holder.model_fields if holder else {}
    return _merged_maps(
        default, own, {normalize_key(name): field.annotation for name, field in fields.items()}, None
    )


def _merged_maps(
    default: Mapping[str, Any], own: Mapping[str, Any], fields: Mapping[str, Any], entry_type: Any
) -> dict[str, Any]:
    """Return one map merged over another.

    The keys in `fields`, which are a spec's, match in any spelling. Other keys, such as names, labels and
    variables, match exactly, and their values have `entry_type`.
    """
    merged = dict(default)
    spellings = {normalize_key(str(key)): key for key in default if normalize_key(str(key)) in fields}
    for key, value in own.items():
        default_key = spellings.pop(normalize_key(str(key)), key)
        if default_key not in default:
            merged[key] = value
        elif value is None:
            merged.pop(default_key, None)
        else:
            merged[default_key] = _merged(
                default[default_key], value, fields.get(normalize_key(str(key)), entry_type)
            )
    return merged


def over_defaults(section: str, default: Any, own: Any) -> Any:
    """Return a section merged over its default.

    Maps merge by key, a null removes the default, and anything else replaces it.
    """
    spec, by = SECTIONS[section].spec, SECTIONS[section].by
    if by and isinstance(default, Mapping) and isinstance(own, Mapping):
        return _merged_maps(default, own, {}, spec)
    return _merged(default, own, spec)
