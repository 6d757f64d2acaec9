"""Answers the provider functions of Huawei Cloud."""

import json

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import Catalog
from gpupools.sandbox.cloud.account import Answerer, CloudAccount


def _cluster(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if "id" not in args:
        return None
    cloud.props(args["id"])
    return {"kubeConfigRaw": cloud.kubeconfig(args["id"], reissued=True)}


def _pool(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if "nodePoolId" not in args:
        return None
    # A pool has its first nodes as soon as it is made, before any simulation has counted them.
    first = cloud.props(args["nodePoolId"]).get("initialNodeCount", 0)
    return {"currentNodeCount": cloud.records[args["nodePoolId"]].get("nodes", first)}


def _flavours(*_: object) -> Properties:
    return {"ids": [machine.name for machine in Catalog().usable("huaweicloud", auto_mode=False)]}


def _projects(_: CloudAccount, region: str, __: Properties) -> Properties:
    return {"projects": [{"id": "sandbox-project", "name": region}]}


def _addon_template(cloud: CloudAccount, region: str, args: Properties) -> Properties:
    cloud.props(args["clusterId"])
    autoscaler = {"custom": {"scaleDownEnabled": False}, "flavor1": {}, "flavor2": {"replicas": 2}}
    parameters = autoscaler if args["name"] == "autoscaler" else {"custom": {}}
    return {"spec": json.dumps({"basic": {"region": region}, "parameters": parameters})}


LOOKUPS: dict[str, Answerer] = {
    "huaweicloud:Cce/getCluster:getCluster": _cluster,
    "huaweicloud:Cce/getNodePool:getNodePool": _pool,
    "huaweicloud:Cce/getAddonTemplate:getAddonTemplate": _addon_template,
    "huaweicloud:Ecs/getFlavors:getFlavors": _flavours,
    "huaweicloud:Iam/getProjects:getProjects": _projects,
}
