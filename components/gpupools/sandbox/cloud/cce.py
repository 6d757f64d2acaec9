"""Imitates CCE and its network: how Huawei Cloud and its provider treat each resource."""

import json

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.cloud.behaviour import ADDRESS, ResourceType, ScalerSettings, subnet_refusals


def _pool_updated(old: Properties, new: Properties) -> Properties:
    """Return a CCE pool's properties after an update.

    The provider never sends an empty `extensionScaleGroups`, so the old groups stay if `new` has none.
    """
    groups = new.get("extensionScaleGroups") or old.get("extensionScaleGroups")
    return {**new, "extensionScaleGroups": groups} if groups else new


def _nodes_kept(props: Properties) -> int:
    """Return how many of a CCE pool's existing nodes survive an update to `props`.

    Every update resizes the pool to its `initialNodeCount`, and recreates its extension scale groups. So a
    pool with such groups is taken to keep no node.
    """
    return 0 if props.get("extensionScaleGroups") else int(props.get("initialNodeCount", 0))


def _scaler(addon: Properties) -> ScalerSettings | None:
    if addon.get("templateName") != "autoscaler":
        return None
    custom = json.loads(at(addon, "values", "customJson", default="{}"))
    return ScalerSettings(
        scales_out=custom.get("scaleUpUnscheduledPodEnabled", True),
        scales_in=custom.get("scaleDownEnabled", False),
    )


TYPES = {
    "huaweicloud:Vpc/vpc:Vpc": ResourceType("vpc-"),
    "huaweicloud:Vpc/subnet:Subnet": ResourceType("subnet-", ("vpcId",), refusals=subnet_refusals("cidr")),
    "huaweicloud:Vpc/eip:Eip": ResourceType("eip-", outputs={"address": ADDRESS}),
    "huaweicloud:Nat/gateway:Gateway": ResourceType("nat-", ("vpcId", "subnetId")),
    "huaweicloud:Nat/snatRule:SnatRule": ResourceType("snat-", ("natGatewayId", "floatingIpId", "subnetId")),
    "huaweicloud:Cce/cluster:Cluster": ResourceType(
        "cce",
        ("vpcId", "subnetId"),
        {"kubeConfigRaw": "{kubeconfig}"},
        unique=("name",),
        is_cluster=True,
        has_public_contexts=lambda props: bool(props.get("eip")),
    ),
    "huaweicloud:Cce/nodePool:NodePool": ResourceType(
        "pool-",
        ("clusterId",),
        unique=("clusterId", "name"),
        updates_nodes=lambda _: True,
        resends_size=True,
        kept_by_update=_nodes_kept,
        unread=("extensionScaleGroups",),
        updated=_pool_updated,
    ),
    "huaweicloud:Cce/addon:Addon": ResourceType(
        "addon-", ("clusterId",), unique=("clusterId", "templateName"), scaler=_scaler
    ),
}
