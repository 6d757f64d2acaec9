"""What each cloud does beyond its provider's schema: ids, links, and the limits of its API."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.cloud import ack
from gpupools.sandbox.cloud.ack import Lookup

# The properties of the other resources of one type.
Siblings = list[Properties]


@dataclass(frozen=True)
class Kind:
    prefix: str
    links: tuple[str, ...] = ()  # Properties that hold the ids of other resources.
    outputs: Mapping[str, str] = field(default_factory=dict)  # Templates, over id, serial and kubeconfig.
    inherits: Mapping[str, str] = field(default_factory=dict)  # Output → the link to copy it from.
    read_once: tuple[str, ...] = ()  # Later edits are accepted and do nothing.
    unique: tuple[str, ...] = ()  # No two resources may agree on all of these.
    refusals: Callable[[Properties, Lookup, Siblings], Iterator[str]] = lambda *_: iter(())
    fixed: Callable[[Properties], Properties] = lambda _: {}  # What the API refuses to change.
    # From its id and record: what Read stores otherwise than it was sent, or beside it.
    read_back: Callable[[str, Properties], Properties] = lambda *_: {}
    unread: tuple[str, ...] = ()  # Read leaves these as they were written, whatever the cloud holds.
    # From the old and the new properties: what the cloud holds after an update.
    updated: Callable[[Properties, Properties], Properties] = lambda _, new: new
    # From the state and the new properties: those whose change the provider suppresses.
    hidden: Callable[[Properties, Properties], list[str]] = lambda *_: []
    # What the cloud is likely, but not known, to refuse in a new resource.
    doubts: Callable[[Properties], Iterator[str]] = lambda _: iter(())
    stays: bool = False  # Delete reports success and does nothing. A later Create adopts it.
    is_cluster: bool = False
    resends_size: bool = False


class _Kinds(dict[str, Kind]):
    def __missing__(self, resource_type: str) -> Kind:
        """A resource with no stand-in has an id, and no rules."""
        return Kind("sandbox-")


def _subnet_refusals(cidr_key: str) -> Callable[[Properties, Lookup, Siblings], Iterator[str]]:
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
    """An empty list of groups is never sent."""
    groups = new.get("extensionScaleGroups") or old.get("extensionScaleGroups")
    return {**new, "extensionScaleGroups": groups} if groups else new


_ADDRESS = "192.0.2.{serial}"
KINDS = _Kinds(
    {
        "alicloud:vpc/network:Network": Kind("vpc-"),
        "alicloud:vpc/switch:Switch": Kind("vsw-", ("vpcId",), refusals=_subnet_refusals("cidrBlock")),
        "alicloud:vpc/natGateway:NatGateway": Kind(
            "ngw-",
            ("vpcId", "vswitchId"),
            {"snatTableIds": "{id}"},
            fixed=lambda props: {"vswitchId": props.get("vswitchId")},
        ),
        "alicloud:vpc/snatEntry:SnatEntry": Kind("snat-", ("snatTableId", "sourceVswitchId")),
        "alicloud:ecs/eipAddress:EipAddress": Kind("eip-", outputs={"ipAddress": _ADDRESS}),
        "alicloud:ecs/eipAssociation:EipAssociation": Kind("eipa-", ("allocationId", "instanceId")),
        "alicloud:ecs/securityGroup:SecurityGroup": Kind("sg-", ("vpcId",)),
        "alicloud:ecs/securityGroupRule:SecurityGroupRule": Kind("sgr-", ("securityGroupId",)),
        "alicloud:cs/managedKubernetes:ManagedKubernetes": Kind(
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
            doubts=ack.cluster_doubts,
            is_cluster=True,
        ),
        "alicloud:cs/nodePool:NodePool": Kind(
            "np",
            ("clusterId", "vswitchIds", "securityGroupIds"),
            {"nodePoolId": "{id}"},
            unique=("clusterId", "nodePoolName"),
            refusals=ack.pool_refusals,
            updated=ack.pool_updated,
            doubts=ack.pool_doubts,
            fixed=lambda props: {
                "spot billing": props.get("spotStrategy", "NoSpot") != "NoSpot",
                "scalingConfig.type": at(props, "scalingConfig", "type"),
            },
        ),
        "alicloud:cs/autoscalingConfig:AutoscalingConfig": Kind(
            "asc-", ("clusterId",), read_back=ack.scaler_read
        ),
        "alicloud:cs/kubernetesAddon:KubernetesAddon": Kind(
            "addon-",
            ("clusterId",),
            unique=("clusterId", "name"),
            refusals=ack.addon_refusals,
            read_back=ack.addon_read,
            stays=True,
        ),
        "alicloud:cs/kubernetesPermission:KubernetesPermission": Kind("grant-", refusals=ack.grant_refusals),
        "huaweicloud:Vpc/vpc:Vpc": Kind("vpc-"),
        "huaweicloud:Vpc/subnet:Subnet": Kind("subnet-", ("vpcId",), refusals=_subnet_refusals("cidr")),
        "huaweicloud:Vpc/eip:Eip": Kind("eip-", outputs={"address": _ADDRESS}),
        "huaweicloud:Nat/gateway:Gateway": Kind("nat-", ("vpcId", "subnetId")),
        "huaweicloud:Nat/snatRule:SnatRule": Kind("snat-", ("natGatewayId", "floatingIpId", "subnetId")),
        "huaweicloud:Cce/cluster:Cluster": Kind(
            "cce", ("vpcId", "subnetId"), {"kubeConfigRaw": "{kubeconfig}"}, unique=("name",), is_cluster=True
        ),
        "huaweicloud:Cce/nodePool:NodePool": Kind(
            "pool-",
            ("clusterId",),
            unique=("clusterId", "name"),
            resends_size=True,
            unread=("extensionScaleGroups",),
            updated=_cce_pool_updated,
        ),
        "huaweicloud:Cce/addon:Addon": Kind("addon-", ("clusterId",), unique=("clusterId", "templateName")),
    }
)
