"""gpupools:defaults: sections that a stack's own are merged over."""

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
    """The spec or dict that a field holds, if any."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return next(filter(None, map(_map_type, get_args(annotation))), None)
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
        return annotation
    return annotation if get_origin(annotation) is dict else None


def merged_specs(*annotations: Any) -> list[type[Spec]]:
    """The specs that are reached through maps alone. Those within a list are replaced with it."""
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
    default: Mapping[str, Any], own: Mapping[str, Any], fields: Mapping[str, Any], entry: Any
) -> dict[str, Any]:
    """A spec's `fields` match in any spelling. Names, labels and variables match exactly."""
    merged = dict(default)
    spelt = {normalize_key(str(key)): key for key in default if normalize_key(str(key)) in fields}
    for key, value in own.items():
        under = spelt.pop(normalize_key(str(key)), key)
        if under not in default:
            merged[key] = value
        elif value is None:
            merged.pop(under, None)
        else:
            merged[under] = _merged(default[under], value, fields.get(normalize_key(str(key)), entry))
    return merged


def over_defaults(section: str, default: Any, own: Any) -> Any:
    """Maps merge by key, a null removes the default, and anything else replaces it."""
    spec, by = SECTIONS[section].spec, SECTIONS[section].by
    if by and isinstance(default, Mapping) and isinstance(own, Mapping):
        return _merged_maps(default, own, {}, spec)
    return _merged(default, own, spec)
