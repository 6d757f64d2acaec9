"""Writes the Pulumi program that declares a plan's resources with the providers' SDKs alone."""

import json
from typing import Any

from gpupools.core.base.names import snake
from gpupools.core.base.properties import UNKNOWN

_HEAD = """import pulumi
import pulumi_alicloud as alicloud
import pulumi_kubernetes as kubernetes
"""


def _constructor(resource_type: str) -> str:
    package, module, name = resource_type.split(":")
    if package == "pulumi":
        return f"{name}.Provider"
    module = module.replace("/", ".") if package == "kubernetes" else module.partition("/")[0]
    return f"{package}.{module}.{name}"


def _literal(value: Any, unknown: str) -> str:
    if isinstance(value, dict):
        entries = (
            f"{key!r}: {_literal(item, unknown)}" for key, item in value.items() if key != "__defaults"
        )
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_literal(item, unknown) for item in value) + "]"
    return unknown if value == UNKNOWN else repr(value)


def raw_program(plan: bytes) -> str:
    """From a first preview, where every value that comes from another resource is unknown."""
    states = [step["newState"] for step in json.loads(plan)["steps"] if step["newState"]["custom"]]
    variables = {state["urn"]: f"r{index}" for index, state in enumerate(states)}
    lines = [_HEAD]
    for state in states:
        inputs, arguments = state["inputs"], []
        for key in inputs.keys() - {"__defaults", "version", *inputs.get("__defaults", ())}:
            source = next(
                iter(state.get("propertyDependencies", {}).get(key) or state.get("dependencies", [])), ""
            )
            unknown = f"{variables.get(source)}.id"
            if key == "kubeconfig":
                value = f"alicloud.cs.get_cluster_credential_output(cluster_id={unknown}).kube_config"
            else:
                value = _literal(inputs[key], unknown)
            arguments.append(f"{snake(key)}={value}")
        needs = ", ".join(variables[urn] for urn in state.get("dependencies", ()) if urn in variables)
        provider = variables.get(state.get("provider", "").rpartition("::")[0])
        arguments.append(f"opts=pulumi.ResourceOptions(depends_on=[{needs}], provider={provider})")
        name = state["urn"].rpartition("::")[2]
        lines.append(
            f"{variables[state['urn']]} = {_constructor(state['type'])}({name!r}, {', '.join(arguments)})"
        )
    return "\n".join(lines) + "\n"
