"""The stand-in for the alicloud and huaweicloud providers: one piece of code, two sets of data."""

import re
from pathlib import Path
from typing import Any

from pulumi.runtime.proto import provider_pb2

from gpupools.core.base.names import name_in
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.provider_schemas import fields_under, schema_of
from gpupools.sandbox import SandboxError
from gpupools.sandbox.cloud import field_rules
from gpupools.sandbox.cloud.account import Cloud
from gpupools.sandbox.cloud.lookups import look_up
from gpupools.sandbox.cloud.resource_types import KINDS
from gpupools.sandbox.cloud.sdk_outputs import placeholder_outputs
from gpupools.sandbox.plugins.protocol import Difference, Failure, StandIn, data_in, struct_of, type_in


class CloudProvider(StandIn):
    def __init__(self, cloud: Cloud, project: Path = Path()) -> None:
        self.cloud, self.project = cloud, project

    @property
    def region(self) -> str:
        if not self.config.get("region"):
            raise SandboxError("the provider has no region. Set it in the stack's config.")
        return str(self.config["region"])

    def identity(self, config: Properties) -> Properties:
        return {"region": config.get("region")}

    def check(
        self, urn: str, old: Properties, new: Properties, seed: str
    ) -> tuple[Properties, list[Failure]]:
        if type_in(urn) not in KINDS:
            self.cloud.name_unchecked(type_in(urn))
            return new, []
        schema = schema_of(type_in(urn))
        if failures := list(dict.fromkeys(field_rules.failures(schema, new))):
            return new, failures
        inputs = field_rules.with_defaults(schema, new)
        if schema.get("name", {}).get("auto_named"):
            kept = old.get("name") if "name" in old.get("__defaults", []) else None
            inputs.setdefault("name", kept or f"{name_in(urn)}-{seed}")
        return {**inputs, "__defaults": sorted(inputs.keys() - new.keys())}, []

    def diff(self, urn: str, state: Properties, old: Properties, new: Properties) -> Difference:
        if type_in(urn) not in KINDS:
            return Difference([key for key in _sent({**old, **new}) if old.get(key) != new.get(key)])
        schema = schema_of(type_in(urn))
        hidden = KINDS[type_in(urn)].hidden(state, new)
        changed = [path for path in field_rules.changes(schema, state, new) if path not in hidden]
        replacing = [path for path in changed if field_rules.rules_along(schema, path).get("force_new")]
        opt_in = [path for path in replacing if field_rules.rules_along(schema, path).get("force_new_opt_in")]
        if opt_in and new.get("enableForceNew") != "true":
            raise SandboxError(f"{', '.join(opt_in)} can't be updated, and enableForceNew is not set")
        return Difference([p.partition("[")[0] for p in changed], [p.partition("[")[0] for p in replacing])

    def create(self, urn: str, inputs: Properties) -> tuple[str, Properties]:
        key = self.cloud.create(type_in(urn), urn, self.region, _sent(inputs))
        return key, self.cloud.outputs(key)

    def Read(self, request: Any, context: Any) -> Any:
        """What has no stand-in is taken to exist, for a program that reads it with `get`."""
        if type_in(request.urn) in KINDS or request.id in self.cloud.records:
            return super().Read(request, context)
        self.cloud.name_unchecked(type_in(request.urn))
        state = {**placeholder_outputs(type_in(request.urn), request.id), **data_in(request.properties)}
        return provider_pb2.ReadResponse(id=request.id, properties=struct_of(state), inputs=request.inputs)

    def read(self, key: str, state: Properties, inputs: Properties) -> tuple[Properties, Properties] | None:
        if (key := _own_id(key)) not in self.cloud.records:
            return None
        now, record = self._state(key, state), self.cloud.records[key]
        settable = fields_under(schema_of(record["type"]), "") if record["type"] in KINDS else record["props"]
        return now, inputs or {name: value for name, value in now.items() if name in settable}

    def update(self, key: str, inputs: Properties) -> Properties:
        key = _own_id(key)
        old, resource_type = self.cloud.props(key), self.cloud.records[key]["type"]
        schema = schema_of(resource_type) if resource_type in KINDS else {}
        computed = {name: value for name, value in old.items() if schema.get(name, {}).get("computed")}
        hidden = KINDS[resource_type].hidden(self.cloud.outputs(key), inputs)
        sent = {name: value for name, value in _sent(inputs).items() if name not in hidden}
        self.cloud.update(key, {**computed, **sent})
        return self._state(key, inputs)

    def _state(self, key: str, written: Properties) -> Properties:
        unread = KINDS[self.cloud.records[key]["type"]].unread
        read = {name: value for name, value in self.cloud.outputs(key).items() if name not in unread}
        return {**read, **{name: value for name, value in written.items() if name in unread}}

    def delete(self, key: str, state: Properties) -> None:
        self.cloud.delete(_own_id(key))

    def invoke(self, token: str, args: Properties) -> Properties:
        return look_up(self.cloud, self.region, self.project, token, args)


def _own_id(key: str) -> str:
    """A node pool is imported as cluster:pool."""
    return re.sub(r"^c[0-9a-f]+:(?=np)", "", key)


def _sent(inputs: Properties) -> Properties:
    return {key: value for key, value in inputs.items() if not key.startswith("__")}
