"""Imitates CCE and its network: how Huawei Cloud and its provider treat each resource."""

import json
from collections.abc import Iterator

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.cloud.behaviour import (
    ADDRESS,
    Lookup,
    ResourceType,
    ScalerSettings,
    Siblings,
    subnet_refusals,
)

# The last part of a cluster's flavour → the most nodes that it holds.
_CLUSTER_SIZES = {"small": 50, "medium": 200, "large": 1000, "xlarge": 2000}


def _pool_refusals(props: Properties, lookup: Lookup, _: Siblings) -> Iterator[str]:
    """Yield what CCE's API reference rules out in a pool: more nodes than its cluster holds, or nine tags."""
    flavour = str(lookup(props["clusterId"]).get("flavorId"))
    most = _CLUSTER_SIZES.get(flavour.rpartition(".")[2])
    if most and max(props.get("maxNodeCount", 0), props.get("initialNodeCount", 0)) > most:
        yield f"a {flavour} cluster holds at most {most} nodes"
    if len(props.get("tags", {}).keys() - {"__defaults"}) > 8:
        yield "a node takes at most 8 tags"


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
        refusals=_pool_refusals,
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
