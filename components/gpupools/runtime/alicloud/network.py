"""Registers a VPC with vSwitches by zone, and a NAT gateway to the internet."""

from dataclasses import dataclass, field

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.clouds.ack.addresses import ranges_by_zone
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.runtime.component import Component

NAT_GATEWAY = "alicloud:vpc/natGateway:NatGateway"


@dataclass
class AlibabaNetwork:
    """The ids of a VPC and, by zone, of its vSwitches, with the SNAT entries that a cluster waits for."""

    vpc_id: pulumi.Input[str] | None
    nodes: dict[str, pulumi.Input[str]] = field(default_factory=dict)
    pods: dict[str, pulumi.Input[str]] = field(default_factory=dict)
    egress: list[pulumi.Resource] = field(default_factory=list)


def existing_network(spec: ClusterSpec) -> AlibabaNetwork:
    """Return the ids of the existing VPC and vSwitches that the spec's `network` names."""
    network = spec.network
    nodes = {zone: network.vswitch_ids[zone] for zone in spec.all_zones if zone in network.vswitch_ids}
    return AlibabaNetwork(
        network.vpc_id, nodes, {zone: network.pod_vswitch_ids.get(zone, nodes[zone]) for zone in nodes}
    )


def create_network(
    owner: Component, name: str, label: str, spec: ClusterSpec, *, with_nodes: bool, gateway_zone: str
) -> AlibabaNetwork:
    """Register a new VPC with its vSwitches and NAT gateway, and return their ids.

    `name` prefixes the Pulumi resource names, and `label` the names in the cloud's console. Each zone gets a
    vSwitch for pods, and if `with_nodes` is set a second one for nodes. A new gateway goes in `gateway_zone`.
    """
    tags = spec.tags or None
    vpc = alicloud.vpc.Network(
        name, vpc_name=label, cidr_block=spec.network.vpc_cidr, tags=tags, opts=owner.child()
    )
    network, switches = AlibabaNetwork(vpc.id), {}
    for zone, ranges in ranges_by_zone(spec).items():
        roles = [("nodes", ranges.nodes, network.nodes), ("pods", ranges.pods, network.pods)]
        for role, cidr, ids in roles if with_nodes else roles[1:]:
            ids[zone] = switches[f"{role}-{zone}"] = alicloud.vpc.Switch(
                f"{name}-{role}-{zone}",
                vswitch_name=f"{label}-{role}-{zone}",
                vpc_id=vpc.id,
                zone_id=zone,
                cidr_block=cidr,
                tags=tags,
                opts=owner.child(),
            ).id
    gateway = alicloud.vpc.NatGateway(
        name,
        nat_gateway_name=label,
        vpc_id=vpc.id,
        vswitch_id=(network.nodes or network.pods)[gateway_zone],
        nat_type="Enhanced",
        payment_type="PayAsYouGo",
        tags=tags,
        # It cannot move, so it stays where it is when a zone is added before its own.
        opts=owner.child(ignore_changes=["vswitchId"]),
    )
    address = alicloud.ecs.EipAddress(
        name,
        address_name=label,
        payment_type="PayAsYouGo",
        # Billed by traffic, so the highest rate costs nothing more and pulls images faster.
        internet_charge_type="PayByTraffic",
        bandwidth="200",
        tags=tags,
        opts=owner.child(),
    )
    association = alicloud.ecs.EipAssociation(
        name, allocation_id=address.id, instance_id=gateway.id, instance_type="Nat", opts=owner.child()
    )
    network.egress = [
        alicloud.vpc.SnatEntry(
            f"{name}-{key}",
            snat_table_id=gateway.snat_table_ids,
            source_vswitch_id=switch_id,
            snat_ip=address.ip_address,
            opts=owner.child(depends_on=[association]),
        )
        for key, switch_id in switches.items()
    ]
    return network
