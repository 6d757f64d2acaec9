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
# Deprecated fields of a pool. An import reads them along with the fields that succeed them, and the two
# conflict. Left unset, they cause no change, so they need not be ignored.
_OLD_SPELLINGS = ("name", "nodeCount", "platform", "securityGroupId")


@dataclass
class Takeover:
    """Holds one adopted resource as the cloud has it, and how its spec differs from that."""

    type: str
    live: Properties  # The existing resource's properties. Empty if they could not be read, as under mocks.
    id: str | None = None
    alias: str | None = None  # Its old URN in this stack, until it has moved to the URN that gpupools gives.
    is_import: bool = False  # Then `live` is from a look-up, which lacks some fields.
    was_protected: bool = False  # These two are Pulumi's options, as the state has them.
    was_retained: bool = False
    changes: Properties = field(default_factory=dict)  # Every other field stays as it is.
    mismatches: list[Problem] = field(default_factory=list)  # Keys that ask for an impossible change.
    omissions: list[Problem] = field(default_factory=list)  # Existing settings that the spec leaves out.
    unchecked: list[Problem] = field(default_factory=list)  # Keys that cannot be compared yet.

    @property
    def is_first(self) -> bool:
        """Return whether the resource is being adopted in this run of Pulumi, and not in an earlier run."""
        return self.is_import or self.alias is not None

    @property
    def kept(self) -> list[str]:
        """Return the names of the fields that the spec does not change, for Pulumi's `ignore_changes`."""
        schema = schema_of(self.type)
        settable = (name for name in fields_under(schema, "") if not schema[name].get("output_only"))
        dropped = _OLD_SPELLINGS if self.is_import and "nodePoolName" in schema else ()
        return [name for name in settable if name not in self.changes and name not in dropped]

    def reports(self, name: str) -> bool:
        """Return whether the existing resource's value for the field `name` is known."""
        return known(self.live.get(name)) and (name in self.live or not self.is_import)

    def ask(self, name: str, value: Any) -> None:
        """Record in `changes` that the field `name` should become `value`, unless it already is."""
        if differs(plain(value), self.live.get(name)):
            self.changes[name] = value

    def refuse(self, key: str, why: str, instead: Any) -> None:
        """Record in `mismatches` that the config key `key` cannot have the value that it was given.

        The message gives the reason `why`, and tells the user to write the value `instead`.
        """
        self.mismatches.append(problem(key, f"{why}. {to_write(key, instead)}"))

    def hold(self, key: str, name: str, value: Any, instead: Any = None) -> None:
        """Record a mismatch if `value` differs from the existing value of `name`, a field that cannot change.

        `key` is the config key that asked for `value`. The message tells the user to write `instead` there,
        which by default is the existing value.
        """
        if known(plain(value)) and self.reports(name) and differs(value, self.live.get(name)):
            is_replacing = schema_of(self.type)[name].get("force_new")
            why = "changing it would replace the resource" if is_replacing else "the cloud cannot change it"
            self.refuse(key, why, without_unset(self.live.get(name)) if instead is None else instead)

    def override(self, overrides: Properties) -> None:
        """Record the changes that `overrides` ask for, and refuse those that cannot be made."""
        for written, raw in overrides.items():
            name, value = camel(written), _in_camel_case(self.type, camel(written), raw)
            if schema_of(self.type)[name].get("force_new") or name in _READ_ONCE:
                self.hold(f"overrides.{written}", name, value)
            elif differs(plain(value), self.changes.get(name, self.live.get(name))):
                self.changes[name] = merge(self.changes.get(name, without_unset(self.live.get(name))), value)


def to_write(key: str, value: Any) -> str:
    """Return advice such as "Write maxNodes: 4.", or "Remove maxNodes." if `value` is None or empty text."""
    name = key.rpartition(".")[2]
    return f"Remove {name}." if value in (None, "") else f"Write {name}: {json.dumps(value)}."


def differs(wanted: Any, live: Any) -> bool:
    """Return whether the value that a spec wants differs from the value that the existing resource has.

    Keys that only the `live` map has do not count, nor does the order of security group or vSwitch ids.
    False, 0 and empty all count as unset, as they do to the provider.
    """
    if isinstance(wanted, dict) and isinstance(live, dict):
        return any(differs(value, live.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        if all(str(item).startswith(("sg-", "vsw-")) for item in wanted):
            return set(wanted) != set(map(str, live))
        return any(map(differs, wanted, live))
    return bool(wanted or live) and bool(wanted != live)


def without_unset(value: Any) -> Any:
    """Return only the parts of an existing resource's value that were really set.

    A provider stores 0, false or empty for a field that was never set, and some of those fields conflict with
    others if they are sent back. A false `enable` or `enabled` is kept.
    """
    if isinstance(value, dict):
        return {
            key: without_unset(item)
            for key, item in value.items()
            if (item or key in ("enable", "enabled")) and key != "__defaults"
        }
    return [without_unset(item) for item in value] if isinstance(value, list) else value


def _in_camel_case(resource_type: str, path: str, value: Any) -> Any:
    """Return a value with its field names in camelCase, at every depth.

    `path` is where the value lies in the provider's schema. The keys of free-form maps, such as tags, stay as
    they are.
    """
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
    """Return one result of a provider's data source as the properties of the resource that it describes.

    `renamed` maps the data source's field names to the resource's, where they differ by more than case.
    """
    entry: Properties = _in_camel_case(resource_type, "", {renamed.get(k, k): v for k, v in found.items()})
    return entry
