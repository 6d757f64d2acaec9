"""Merges a stack's own sections over those under `gpupools:defaults`."""

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from gpupools.core.base.names import normalize_key
from gpupools.core.specs.base import Spec
from gpupools.core.stackfile.sections import ACCOUNT, SECTIONS

DEFAULTS = "defaults"
# The sections that stacks cannot share, each with the reason and the fix.
UNSHARED_SECTIONS = {
    "secrets": "is encrypted for one stack. Move it to gpupools:secrets in each stack's file.",
    ACCOUNT: "is applied once. Move it to gpupools:account in a stack of its own.",
}
SHARED_SECTIONS = [name for name in SECTIONS if name not in UNSHARED_SECTIONS]


def _map_type(annotation: Any) -> Any:
    """Return the Spec subclass or dict type in a field's type annotation, or None if it has neither.

    It looks inside unions and `Annotated`, so `PoolSpec | None` gives PoolSpec.
    """
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return next(filter(None, map(_map_type, get_args(annotation))), None)
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
        return annotation
    return annotation if get_origin(annotation) is dict else None


def merged_specs(*annotations: Any) -> list[type[Spec]]:
    """Return the Spec classes, in or under these type annotations, whose keys merge with `gpupools:defaults`.

    Those are the specs that are reached through maps alone. A spec inside a list is left out, because a
    stack's list replaces the default list whole.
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
    """Return the stack's map `own` merged deeply over the map `default`. A null in `own` removes a default.

    If the map is a spec, `fields` gives the type of each of its keys, and these match in any spelling
    (maxNodes or max_nodes). Other keys, such as the names of pools, labels and variables, must match exactly,
    and their values are of the type `entry_type`.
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
    """Return a stack's `own` value of a section, such as "pools", merged over the section's `default`.

    Maps merge by key, a null removes the default's key, and any other value replaces the default's value.
    """
    spec, by = SECTIONS[section].spec, SECTIONS[section].by
    if by and isinstance(default, Mapping) and isinstance(own, Mapping):
        return _merged_maps(default, own, {}, spec)
    return _merged(default, own, spec)
