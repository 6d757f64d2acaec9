"""Checks a manifest's field names and types against Kubernetes' OpenAPI definitions.

The definitions are those of one recent release, whatever the cluster's version, so that a field is not
refused for being new. scripts/kubernetes_definitions.py writes their file, which is read on first use. They
are walked here, and not by a JSON Schema validator, because a preview's unknown values must pass.
"""

import json
import math
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from gpupools.core.base.field_path import Field
from gpupools.core.base.messages import nearest
from gpupools.core.base.properties import UNKNOWN, Properties
from gpupools.core.kube.validation.checks import Fault

DEFINITIONS_FILE = Path(__file__).with_name("openapi-definitions.json")

_QUANTITY = re.compile(r"(?=.)[-+]?\d*\.?\d*([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?", re.ASCII)
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_TYPES: dict[str, tuple[type, str]] = {
    "object": (dict, "a map"),
    "array": (list, "a list"),
    "boolean": (bool, "true or false, without quotes"),
    "string": (str, "text. Put it in quotes"),
}
# The definitions call these required, but the API server does without them.
_OPTIONAL = {
    ("HTTPHeader", "value"),
    ("Sysctl", "value"),
    ("PreferredSchedulingTerm", "preference"),
    ("SleepAction", "seconds"),
    ("LimitRangeSpec", "limits"),
    ("PodFailurePolicy", "rules"),
    ("RoleRef", "apiGroup"),
}


@cache
def _definitions() -> dict[str, Properties]:
    definitions: dict[str, Properties] = json.loads(DEFINITIONS_FILE.read_bytes())
    return definitions


@cache
def _kinds() -> dict[tuple[str, str], str]:
    return {
        (f"{kind['group']}/{kind['version']}".removeprefix("/"), kind["kind"]): name
        for name, definition in _definitions().items()
        for kind in definition.get("x-kubernetes-group-version-kind", ())
    }


def _wrong_integer(place: Field, bits: int) -> str | None:
    if place.integer is None:
        return "must be a whole number, without quotes."
    return None if -(2 ** (bits - 1)) <= place.integer < 2 ** (bits - 1) else f"is too large for {bits} bits."


def _wrong_scalar(place: Field, name: str, schema: Properties) -> str | None:
    value, kinds = place.value, schema.get("type", [])
    kind = kinds if isinstance(kinds, str) else next(iter(kinds), None)
    if name == "Quantity":
        is_number = place.integer is not None or (isinstance(value, float) and math.isfinite(value))
        is_valid = is_number or _QUANTITY.fullmatch(place.text.strip())
        return None if is_valid else "must be a quantity, such as 16Gi, 4 or 500m."
    if name == "IntOrString":
        return None if isinstance(value, str) else _wrong_integer(place, 32)
    if kind == "integer":
        return _wrong_integer(place, 32 if schema.get("format") == "int32" else 64)
    if kind in _TYPES and not isinstance(value, _TYPES[kind][0]):
        return (
            f"must be {'text' if kind == 'string' and isinstance(value, dict | list) else _TYPES[kind][1]}."
        )
    if schema.get("format") == "byte" and not _BASE64.fullmatch(re.sub(r"[\r\n]", "", value)):
        return "must be in base64."
    return None


@dataclass
class Reading:
    """One pass over a manifest. What is faulty reads as unknown, so that it is reported once."""

    ours: bool
    whole: bool  # A patch may leave out what is required.
    faults: list[Fault] = field(default_factory=list)

    def of(self, api_version: str, kind: str, manifest: Properties) -> Any:
        """The manifest as the API server gets it, or None for a kind that is not Kubernetes' own."""
        name = _kinds().get((api_version, kind))
        return name and self._value(Field(manifest), {"$ref": name})

    def _value(self, place: Field, schema: Properties) -> Any:
        if place.value is None or place.is_unknown:
            return place.value
        reference = schema.get("$ref", "").rpartition("/")[2]
        schema, name = _definitions().get(reference, schema), reference.rpartition(".")[2]
        if wrong := _wrong_scalar(place, name, schema):
            self.faults.append(Fault(place, wrong))
            return UNKNOWN
        if "properties" in schema:
            return self._fields(place, name, schema)
        if "additionalProperties" in schema:
            return {
                entry.key: self._value(entry, schema["additionalProperties"]) for entry in place.entries()
            }
        if "items" in schema:
            items = [self._value(item, schema["items"]) if item else UNKNOWN for item in place]
            self._repeats(Field(items, place.path), schema.get("x-kubernetes-list-map-keys", ()))
            return items
        return place.value

    def _fields(self, place: Field, name: str, schema: Properties) -> Properties:
        known, read = schema["properties"], {}
        for entry in place.entries():
            if key := self._spelling(entry.key, known):
                read[key] = self._value(entry, known[key])
                continue
            near = nearest(entry.key, known, 0.75)
            fix = f"Did you mean {near}?" if near else "Remove it, or check its indentation."
            self.faults.append(Fault(entry, f"{name} has no such field. {fix}", certain=self.ours))
            if near and not place[near]:
                read.setdefault(near, UNKNOWN)
        for key in schema.get("required", ()) if self.whole else ():
            if key not in read and (name, key) not in _OPTIONAL:
                self.faults.append(Fault(place[key], "is required. Add it."))
                read[key] = UNKNOWN
        return read

    def _spelling(self, key: str, known: Properties) -> str | None:
        if key in known:
            return key
        # Our overrides go through the Python SDK, which takes host_ipc for hostIPC.
        is_pythonic = self.ours and "_" in key and key.islower()
        return next((name for name in known if is_pythonic and name.lower() == key.replace("_", "")), None)

    def _repeats(self, items: Field, keys: list[str]) -> None:
        """Server-side apply, which our components use, refuses these. A client-side one may not."""
        seen: dict[str, Field] = {}
        for item in items if keys else ():
            identity = [item[key].value or {"protocol": "TCP"}.get(key) for key in keys]
            if all(identity) and UNKNOWN not in identity and seen.setdefault(str(identity), item) is not item:
                message = f"is the same as {seen[str(identity)][keys[0]]}. Change or remove one."
                self.faults.append(Fault(item[keys[0]], message, certain=self.ours))
