"""Compares an adopted cluster or pool with its spec, and collects the changes that the spec asks for."""

import json
from dataclasses import dataclass, field
from typing import Any

from gpupools.core.base.merging import merge
from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties, known, plain
from gpupools.core.catalog.provider_schemas import fields_under, schema_of
from gpupools.core.specs.parsing import Problem, problem

_READ_ONCE = "addons isEnterpriseSecurityGroup newNatGateway podVswitchIds slbInternetEnabled zoneIds".split()
# A pool's import reads these beside their successors, with which they conflict. Unset, they do not change.
_OLD_SPELLINGS = ("name", "nodeCount", "platform", "securityGroupId")


@dataclass
class Takeover:
    """Holds one adopted resource as the cloud has it, and how its spec differs from that."""

    type: str
    live: Properties  # Empty where nobody answered, as under mocks.
    id: str | None = None
    alias: str | None = None  # Its URN in this stack, until it has ours.
    is_import: bool = False  # Then `live` is from a look-up, which lacks some fields.
    was_protected: bool = False  # These two are Pulumi's options, as the state has them.
    was_retained: bool = False
    changes: Properties = field(default_factory=dict)  # Every other field stays as it is.
    mismatches: list[Problem] = field(default_factory=list)
    omissions: list[Problem] = field(default_factory=list)

    @property
    def is_first(self) -> bool:
        """Return whether this update is the one that adopts it."""
        return self.is_import or self.alias is not None

    @property
    def kept(self) -> list[str]:
        """Return the fields that stay as they are, for `ignore_changes`."""
        schema = schema_of(self.type)
        settable = (name for name in fields_under(schema, "") if not schema[name].get("output_only"))
        dropped = _OLD_SPELLINGS if self.is_import and "nodePoolName" in schema else ()
        return [name for name in settable if name not in self.changes and name not in dropped]

    def reports(self, name: str) -> bool:
        """Return whether a field's live value is known."""
        return known(self.live.get(name)) and (name in self.live or not self.is_import)

    def ask(self, name: str, value: Any) -> None:
        """Record a change to a field, unless it has that value already."""
        if differs(plain(value), self.live.get(name)):
            self.changes[name] = value

    def refuse(self, key: str, why: str, instead: Any) -> None:
        """Record that a config key cannot have its value, and what to write instead."""
        self.mismatches.append(problem(key, f"{why}. {to_write(key, instead)}"))

    def hold(self, key: str, name: str, value: Any, instead: Any = None) -> None:
        """Refuse a config key if it would change a field that cannot change."""
        if known(plain(value)) and self.reports(name) and differs(value, self.live.get(name)):
            is_replacing = schema_of(self.type)[name].get("force_new")
            why = "changing it would replace the resource" if is_replacing else "the cloud cannot change it"
            self.refuse(key, why, set_in(self.live.get(name)) if instead is None else instead)

    def override(self, overrides: Properties) -> None:
        """Record the changes that `overrides` ask for, and refuse those that cannot be made."""
        for written, raw in overrides.items():
            name, value = camel(written), _in_camel_case(self.type, camel(written), raw)
            if schema_of(self.type)[name].get("force_new") or name in _READ_ONCE:
                self.hold(f"overrides.{written}", name, value)
            elif differs(plain(value), self.changes.get(name, self.live.get(name))):
                self.changes[name] = merge(self.changes.get(name, set_in(self.live.get(name))), value)


def to_write(key: str, value: Any) -> str:
    """Return the sentence that tells the user to give a key this value, or to remove it."""
    name = key.rpartition(".")[2]
    return f"Remove {name}." if value in (None, "") else f"Write {name}: {json.dumps(value)}."


def differs(wanted: Any, live: Any) -> bool:
    """Return whether a wanted value differs from the live one.

    A live map's other keys do not count. To the provider, false, 0 and empty are all the same as unset.
    """
    if isinstance(wanted, dict) and isinstance(live, dict):
        return any(differs(value, live.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        if all(str(item).startswith(("sg-", "vsw-")) for item in wanted):
            return set(wanted) != set(map(str, live))
        return any(map(differs, wanted, live))
    return bool(wanted or live) and bool(wanted != live)


def set_in(value: Any) -> Any:
    """Return a value without the zeros that a provider stores for what was never set, since some conflict."""
    if isinstance(value, dict):
        return {
            key: set_in(item)
            for key, item in value.items()
            if (item or key in ("enable", "enabled")) and key != "__defaults"
        }
    return [set_in(item) for item in value] if isinstance(value, list) else value


def _in_camel_case(resource_type: str, path: str, value: Any) -> Any:
    """Return a value with the keys of its objects in camelCase. Those of maps, such as tags, stay."""
    if isinstance(value, list):
        return [_in_camel_case(resource_type, f"{path}[]", item) for item in value]
    if isinstance(value, dict) and (
        not path or schema_of(resource_type).get(path, {}).get("type") == "object"
    ):
        return {
            camel(k): _in_camel_case(resource_type, f"{path}.{camel(k)}".lstrip("."), v)
            for k, v in value.items()
        }
    return value


def from_lookup(resource_type: str, found: Any, renamed: dict[str, str]) -> Properties:
    """Return a data source's entry under the names of the resource's fields."""
    entry: Properties = _in_camel_case(resource_type, "", {renamed.get(k, k): v for k, v in found.items()})
    return entry
