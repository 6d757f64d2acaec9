"""Answers a program's look-ups (provider functions), from sandbox-answers.yaml or the simulated account."""

import json
import string
from collections.abc import Callable
from pathlib import Path

from gpupools.core.base.messages import listing
from gpupools.core.base.names import camel
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import Catalog
from gpupools.core.stackfile.yaml_reader import YamlError, read_yaml
from gpupools.sandbox import SandboxError
from gpupools.sandbox.cloud import ack_lookups
from gpupools.sandbox.cloud.account import CloudAccount
from gpupools.sandbox.cloud.ack import VERSIONS
from gpupools.sandbox.cloud.sdk_outputs import result_fields

ANSWERS = "sandbox-answers.yaml"


def _credential(cloud: CloudAccount, _: str, args: Properties) -> Properties:
    cloud.props(args["clusterId"])
    return {"kubeConfig": cloud.kubeconfig(args["clusterId"])}


def _cce_cluster(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if "id" not in args:
        return None
    cloud.props(args["id"])
    return {"kubeConfigRaw": cloud.kubeconfig(args["id"], reissued=True)}


def _cce_pool(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if "nodePoolId" not in args:
        return None
    # A pool has its first nodes as soon as it is made, before any simulation has counted them.
    first = cloud.props(args["nodePoolId"]).get("initialNodeCount", 0)
    return {"currentNodeCount": cloud.records[args["nodePoolId"]].get("nodes", first)}


def _switches(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if args.keys() != {"ids"}:
        return None
    found = [key for key in args["ids"] if key in cloud.records]
    return {"vswitches": [{"id": key, "cidrBlock": cloud.props(key).get("cidrBlock")} for key in found]}


def _versions(_: CloudAccount, __: str, args: Properties) -> Properties:
    wanted = args.get("kubernetesVersion", "")
    return {
        "metadatas": [{"version": version} for version in reversed(VERSIONS) if version.startswith(wanted)]
    }


def _instance_types(_: CloudAccount, region: str, args: Properties) -> Properties | None:
    """Answer getInstanceTypes for one instance type, or return None if `args` names no type.

    A type is offered in every zone of the region if the catalog has a price for it there, and else in no
    zone.
    """
    if "instanceType" not in args:
        return None
    machine = Catalog().get(args["instanceType"], "alicloud")
    zones = [f"{region}{'-' if region[-1].isalpha() else ''}{letter}" for letter in string.ascii_lowercase]
    price = Catalog().price(machine, region)
    offer = {"id": machine.name, "availabilityZones": zones}
    if price and args.get("sortedBy") == "Price":
        offer["price"] = f"{price.hourly:g}"
    return {"instanceTypes": [offer] if price else []}


def _flavours(*_: object) -> Properties:
    return {"ids": [machine.name for machine in Catalog().usable("huaweicloud", auto_mode=False)]}


def _projects(_: CloudAccount, region: str, __: Properties) -> Properties:
    return {"projects": [{"id": "sandbox-project", "name": region}]}


def _addon_template(cloud: CloudAccount, region: str, args: Properties) -> Properties:
    cloud.props(args["clusterId"])
    autoscaler = {"custom": {"scaleDownEnabled": False}, "flavor1": {}, "flavor2": {"replicas": 2}}
    parameters = autoscaler if args["name"] == "autoscaler" else {"custom": {}}
    return {"spec": json.dumps({"basic": {"region": region}, "parameters": parameters})}


_BUILT_IN: dict[str, Callable[[CloudAccount, str, Properties], Properties | None]] = {
    "alicloud:cs/getClusterCredential:getClusterCredential": _credential,
    "alicloud:cs/getClusters:getClusters": ack_lookups.clusters,
    "alicloud:cs/getKubernetesNodePools:getKubernetesNodePools": ack_lookups.node_pools,
    "alicloud:cs/getKubernetesVersion:getKubernetesVersion": _versions,
    "alicloud:ecs/getInstanceTypes:getInstanceTypes": _instance_types,
    "huaweicloud:Cce/getCluster:getCluster": _cce_cluster,
    "alicloud:vpc/getSwitches:getSwitches": _switches,
    "huaweicloud:Cce/getNodePool:getNodePool": _cce_pool,
    "huaweicloud:Cce/getAddonTemplate:getAddonTemplate": _addon_template,
    "huaweicloud:Ecs/getFlavors:getFlavors": _flavours,
    "huaweicloud:Iam/getProjects:getProjects": _projects,
}


def _supplied(path: Path, token: str, args: Properties) -> Properties | None:
    """Return the result that the user's file at `path` gives for the provider function `token`, or None.

    The file maps each token to one result, or to a list of results. The first result whose optional `when`
    matches `args` is used.
    """
    try:
        content = read_yaml(path.read_bytes()).value or {}
    except (OSError, YamlError) as error:
        raise SandboxError(f"{path} cannot be read: {error}") from None
    entry = content.get(token, []) if isinstance(content, dict) else None
    for answer in entry if isinstance(entry, list) else [entry]:
        if not isinstance(answer, dict) or not isinstance(when := answer.get("when", {}), dict):
            raise SandboxError(f"{path} must map {token} to the fields of its result, or to a list of such.")
        if all(args.get(camel(name)) == value for name, value in when.items()):
            return {**args, **{camel(name): value for name, value in answer.items() if name != "when"}}
    return None


def look_up(cloud: CloudAccount, region: str, project: Path, token: str, args: Properties) -> Properties:
    """Return the result of the provider function `token`, called with `args`.

    An answer in the project's sandbox-answers.yaml wins over the sandbox's built-in answer. If neither
    exists, raise a SandboxError that says how to supply an answer.
    """
    path = project / ANSWERS
    answer = _supplied(path, token, args) if path.exists() else None
    if answer is None and token in _BUILT_IN:
        answer = _BUILT_IN[token](cloud, region, args)
    if answer is None:
        fields = [name for name in result_fields(token) if name not in args]
        raise SandboxError(
            f"the sandbox has no stand-in for the look-up {token}. Supply its answer in {ANSWERS}, "
            f'beside Pulumi.yaml, as: "{token}": {{FIELD: VALUE}}'
            + (f". Its fields are {listing(fields, 30)}." if fields else "")
        )
    return answer
