"""Lists what each resource type does beyond its provider's schema: its ids, links, limits and scaling."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.cloud import ack
from gpupools.sandbox.cloud.ack import Lookup

# The properties of the other resources of one type.
Siblings = list[Properties]


@dataclass(frozen=True)
class ScalerSettings:
    """What a cluster's node autoscaler is set to do."""

    scales_out: bool
    scales_in: bool
    # cluster-autoscaler on ACK models a mixed pool by its smallest type.
    assumes_smallest: bool = False


@dataclass(frozen=True)
class ResourceType:
    """How the cloud and its provider treat one type of resource."""

    # The start of its ids.
    prefix: str
    # The properties that hold the ids of other resources.
    links: tuple[str, ...] = ()
    # Outputs that the cloud computes, as templates over id, serial and kubeconfig.
    outputs: Mapping[str, str] = field(default_factory=dict)
    # Outputs that are copied from another resource, each with the property that holds that resource's id.
    inherits: Mapping[str, str] = field(default_factory=dict)
    # Properties that count only at creation. Later edits are accepted and do nothing.
    read_once: tuple[str, ...] = ()
    # No two resources may agree on all of these properties.
    unique: tuple[str, ...] = ()
    # Yields what the API refuses in the properties.
    refusals: Callable[[Properties, Lookup, Siblings], Iterator[str]] = lambda *_: iter(())
    # Yields what the cloud is likely, but not known, to refuse in a new resource.
    likely_refusals: Callable[[Properties], Iterator[str]] = lambda _: iter(())
    # Returns the values that the API refuses to change, by the name to show.
    fixed: Callable[[Properties], Properties] = lambda _: {}
    # Takes the id and the record. Returns the outputs that Read adds, or changes from what was sent.
    read_back: Callable[[str, Properties], Properties] = lambda *_: {}
    # Read leaves these properties as they were written, whatever the cloud holds.
    unread: tuple[str, ...] = ()
    # Takes the old and the new properties. Returns what the cloud holds after an update.
    updated: Callable[[Properties, Properties], Properties] = lambda _, new: new
    # Takes the state and the new properties. Returns the names of the properties that Diff ignores.
    hidden: Callable[[Properties, Properties], list[str]] = lambda *_: []
    # Delete reports success and does nothing. A later Create adopts the resource.
    survives_delete: bool = False
    # Returns the settings of the node autoscaler that the resource gives its cluster, if it gives one.
    scaler: Callable[[Properties], ScalerSettings | None] = lambda _: None

    is_cluster: bool = False
    # For a cluster: returns whether it runs CPU pods without any pool.
    is_serverless: Callable[[Properties], bool] = lambda _: False
    # For a cluster: returns whether its kubeconfig has contexts for a public and an internal address.
    has_public_contexts: Callable[[Properties], bool] = lambda _: False

    # For a pool: returns whether an edit of its labels and taints reaches the nodes that it already has.
    updates_nodes: Callable[[Properties], bool] = lambda _: False
    # For a pool: every update sends its size again.
    resends_size: bool = False
    # For such a pool: returns how many of its nodes an update leaves.
    kept_by_update: Callable[[Properties], int] = lambda _: 0


class _ResourceTypes(dict[str, ResourceType]):
    def __missing__(self, resource_type: str) -> ResourceType:
        """Return the behaviour of a type that has no stand-in: it gets an id, and has no rules."""
        return ResourceType("sandbox-")


def _subnet_refusals(cidr_key: str) -> Callable[[Properties, Lookup, Siblings], Iterator[str]]:
    """Return a function that yields a message if a subnet is outside its VPC or overlaps another subnet.

    `cidr_key` names the property that holds the address range of both the subnet and the VPC.
    """

    def refusals(props: Properties, lookup: Lookup, siblings: Siblings) -> Iterator[str]:
        if "vpcId" not in props or cidr_key not in props:
            return
        cidr, vpc = IPv4Network(props[cidr_key]), lookup(props["vpcId"]).get(cidr_key, "172.16.0.0/12")
        if not cidr.subnet_of(IPv4Network(vpc)) or not 16 <= cidr.prefixlen <= 29:
            yield f"{cidr} must be a /16 to /29 within the VPC's {vpc}"
        for other in siblings:
            if other.get("vpcId") == props["vpcId"] and cidr.overlaps(IPv4Network(other[cidr_key])):
                yield f"{cidr} overlaps {other[cidr_key]}"

    return refusals


def _cce_pool_updated(old: Properties, new: Properties) -> Properties:
    """Return a CCE pool's properties after an update.

    The provider never sends an empty `extensionScaleGroups`, so the old groups stay if `new` has none.
    """
    groups = new.get("extensionScaleGroups") or old.get("extensionScaleGroups")
    return {**new, "extensionScaleGroups": groups} if groups else new


def _cce_nodes_kept(props: Properties) -> int:
    """Return how many of a CCE pool's existing nodes survive an update to `props`.

    Every update resizes the pool to its `initialNodeCount`, and recreates its extension scale groups. So a
    pool with such groups is taken to keep no node.
    """
    return 0 if props.get("extensionScaleGroups") else int(props.get("initialNodeCount", 0))


def _auto_mode_scaler(cluster: Properties) -> ScalerSettings | None:
    return ScalerSettings(scales_out=True, scales_in=True) if at(cluster, "autoMode", "enabled") else None


def _ack_scaler(config: Properties) -> ScalerSettings:
    return ScalerSettings(
        scales_out=True,
        scales_in=config["scaleDownEnabled"],
        assumes_smallest=config.get("scalerType") == "cluster-autoscaler",
    )


def _cce_scaler(addon: Properties) -> ScalerSettings | None:
    if addon.get("templateName") != "autoscaler":
        return None
    custom = json.loads(at(addon, "values", "customJson", default="{}"))
    return ScalerSettings(
        scales_out=custom.get("scaleUpUnscheduledPodEnabled", True),
        scales_in=custom.get("scaleDownEnabled", False),
    )


_ADDRESS = "192.0.2.{serial}"
RESOURCE_TYPES = _ResourceTypes(
    {
        "alicloud:vpc/network:Network": ResourceType("vpc-"),
        "alicloud:vpc/switch:Switch": ResourceType(
            "vsw-", ("vpcId",), refusals=_subnet_refusals("cidrBlock")
        ),
        "alicloud:vpc/natGateway:NatGateway": ResourceType(
            "ngw-",
            ("vpcId", "vswitchId"),
            {"snatTableIds": "{id}"},
            fixed=lambda props: {"vswitchId": props.get("vswitchId")},
        ),
        "alicloud:vpc/snatEntry:SnatEntry": ResourceType("snat-", ("snatTableId", "sourceVswitchId")),
        "alicloud:ecs/eipAddress:EipAddress": ResourceType("eip-", outputs={"ipAddress": _ADDRESS}),
        "alicloud:ecs/eipAssociation:EipAssociation": ResourceType("eipa-", ("allocationId", "instanceId")),
        "alicloud:ecs/securityGroup:SecurityGroup": ResourceType("sg-", ("vpcId",)),
        "alicloud:ecs/securityGroupRule:SecurityGroupRule": ResourceType("sgr-", ("securityGroupId",)),
        "alicloud:cs/managedKubernetes:ManagedKubernetes": ResourceType(
            "c",
            ("vswitchIds", "podVswitchIds"),
            inherits={"vpcId": "vswitchIds"},
            read_once=(
                "addons",
                "podVswitchIds",
                "newNatGateway",
                "slbInternetEnabled",
                "isEnterpriseSecurityGroup",
            ),
            unique=("name",),
            refusals=ack.cluster_refusals,
            read_back=ack.cluster_read,
            updated=ack.cluster_updated,
            hidden=ack.cluster_hidden,
            likely_refusals=ack.cluster_likely_refusals,
            scaler=_auto_mode_scaler,
            is_cluster=True,
            is_serverless=lambda props: props.get("profile") == "Acs",
        ),
        "alicloud:cs/nodePool:NodePool": ResourceType(
            "np",
            ("clusterId", "vswitchIds", "securityGroupIds"),
            {"nodePoolId": "{id}"},
            unique=("clusterId", "nodePoolName"),
            refusals=ack.pool_refusals,
            updated=ack.pool_updated,
            likely_refusals=ack.pool_likely_refusals,
            updates_nodes=lambda props: bool(props.get("updateNodes")),
            fixed=lambda props: {
                "spot billing": props.get("spotStrategy", "NoSpot") != "NoSpot",
                "scalingConfig.type": at(props, "scalingConfig", "type"),
            },
        ),
        "alicloud:cs/autoscalingConfig:AutoscalingConfig": ResourceType(
            "asc-", ("clusterId",), read_back=ack.scaler_read, scaler=_ack_scaler
        ),
        "alicloud:cs/kubernetesAddon:KubernetesAddon": ResourceType(
            "addon-",
            ("clusterId",),
            unique=("clusterId", "name"),
            refusals=ack.addon_refusals,
            read_back=ack.addon_read,
            survives_delete=True,
        ),
        "alicloud:cs/kubernetesPermission:KubernetesPermission": ResourceType(
            "grant-", refusals=ack.grant_refusals
        ),
        "huaweicloud:Vpc/vpc:Vpc": ResourceType("vpc-"),
        "huaweicloud:Vpc/subnet:Subnet": ResourceType(
            "subnet-", ("vpcId",), refusals=_subnet_refusals("cidr")
        ),
        "huaweicloud:Vpc/eip:Eip": ResourceType("eip-", outputs={"address": _ADDRESS}),
        "huaweicloud:Nat/gateway:Gateway": ResourceType("nat-", ("vpcId", "subnetId")),
        "huaweicloud:Nat/snatRule:SnatRule": ResourceType(
            "snat-", ("natGatewayId", "floatingIpId", "subnetId")
        ),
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
            kept_by_update=_cce_nodes_kept,
            unread=("extensionScaleGroups",),
            updated=_cce_pool_updated,
        ),
        "huaweicloud:Cce/addon:Addon": ResourceType(
            "addon-", ("clusterId",), unique=("clusterId", "templateName"), scaler=_cce_scaler
        ),
    }
)
