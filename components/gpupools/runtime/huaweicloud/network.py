"""Registers a VPC with one subnet, and a NAT gateway to the internet."""

from dataclasses import dataclass, field

import pulumi

from gpupools.core.clouds.cce import settings
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.runtime.component import Component
from gpupools.runtime.huaweicloud.sdk import huaweicloud


@dataclass
class HuaweiNetwork:
    """The ids of a VPC and its subnet, with the SNAT rule that a cluster waits for."""

    vpc_id: pulumi.Input[str]
    subnet_id: pulumi.Input[str]
    egress: list[pulumi.Resource] = field(default_factory=list)


def public_address(owner: Component, name: str, spec: ClusterSpec, mbps: int) -> "huaweicloud.vpc.Eip":
    """Register an elastic IP that is billed by traffic."""
    return huaweicloud.vpc.Eip(
        name,
        publicip=huaweicloud.vpc.EipPublicipArgs(type="5_bgp"),
        bandwidth=huaweicloud.vpc.EipBandwidthArgs(
            share_type="PER", name=name, size=mbps, charge_mode="traffic"
        ),
        tags=spec.tags or None,
        opts=owner.child(),
    )


def make_network(owner: Component, name: str, spec: ClusterSpec) -> HuaweiNetwork:
    """Return the network that the spec names by its ids, or register a new one."""
    if spec.network.vpc_id is not None:
        return HuaweiNetwork(spec.network.vpc_id, spec.network.subnet_id)  # type: ignore[arg-type]
    tags, addresses = spec.tags or None, settings.subnet(spec)
    vpc = huaweicloud.vpc.Vpc(name, cidr=spec.network.vpc_cidr, tags=tags, opts=owner.child())
    # With no DNS servers given, the provider picks the region's private ones, which nodes need to install.
    subnet = huaweicloud.vpc.Subnet(
        name, vpc_id=vpc.id, cidr=str(addresses), gateway_ip=str(addresses[1]), tags=tags, opts=owner.child()
    )
    gateway = huaweicloud.nat.Gateway(
        name, vpc_id=vpc.id, subnet_id=subnet.id, spec="1", tags=tags, opts=owner.child()
    )
    address = public_address(owner, f"{name}-nat", spec, mbps=300)
    rule = huaweicloud.nat.SnatRule(
        name, nat_gateway_id=gateway.id, floating_ip_id=address.id, subnet_id=subnet.id, opts=owner.child()
    )
    return HuaweiNetwork(vpc.id, subnet.id, [rule])
