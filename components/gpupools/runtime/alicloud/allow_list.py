"""Registers the addresses that a load balancer admits: an ACL for a CLB, or a security group for an NLB.

Both admit everyone while they are empty, so a Service waits for all of its list's entries.
"""

from typing import TYPE_CHECKING, NamedTuple

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.base.names import digest, slug
from gpupools.core.specs.serving import ExposeSpec
from gpupools.runtime.component import Component

if TYPE_CHECKING:
    from gpupools.runtime.alicloud.managed import ManagedCluster


class AllowList(NamedTuple):
    """The id of an ACL or a security group, and the entries that a Service waits for."""

    id: pulumi.Output[str]
    entries: list[pulumi.Resource]


def allow_list(owner: Component, cluster: "ManagedCluster", expose: ExposeSpec) -> AllowList:
    """Register the addresses in `expose.allowFrom` as an ACL (for a CLB) or a security group (for an NLB).

    The resources are children of the workload `owner`, and are made in its cluster's cloud account.
    """
    name, tags = owner.resource_name, cluster.spec.tags or None
    whole = [pulumi.get_project(), pulumi.get_stack(), cluster.resource_name, name]
    label, opts = f"gpupools-{slug(name)}-{digest(whole, 8)}", cluster.in_same_account(owner.child())
    entries: list[pulumi.Resource]
    if expose.balancer == "clb":
        acl = alicloud.slb.Acl(name, name=label, ip_version="ipv4", tags=tags, opts=opts)
        entries = [
            alicloud.slb.AclEntryAttachment(f"{name}-{addresses}", acl_id=acl.id, entry=addresses, opts=opts)
            for addresses in expose.allow_from
        ]
        return AllowList(acl.id, entries)
    group = alicloud.ecs.SecurityGroup(
        name, security_group_name=label, vpc_id=cluster.network.vpc_id, tags=tags, opts=opts
    )
    # An NLB admits whatever no rule denies. These priorities are those of ACK's own cloud controller.
    rules = dict.fromkeys(expose.allow_from, ("accept", 1))
    if rules:
        rules["0.0.0.0/0"] = ("drop", 100)
    entries = [
        alicloud.ecs.SecurityGroupRule(
            f"{name}-{addresses}",
            security_group_id=group.id,
            type="ingress",
            nic_type="intranet",
            ip_protocol="all",
            port_range="-1/-1",
            cidr_ip=addresses,
            policy=policy,
            priority=priority,
            opts=opts,
        )
        for addresses, (policy, priority) in rules.items()
    ]
    return AllowList(group.id, entries)
