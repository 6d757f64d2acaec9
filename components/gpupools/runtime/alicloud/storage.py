"""Registers the cloud resources behind `GpuStorage`: a RAM role for OSS, or a NAS file system."""

import json
from typing import Any, NamedTuple

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.base.names import digest, slug
from gpupools.core.base.properties import UNKNOWN, items_at
from gpupools.core.clouds.ack.storage import access_policy, trust_policy
from gpupools.core.specs.storage import NasSpec, OssSpec
from gpupools.runtime.alicloud.managed import ManagedCluster
from gpupools.runtime.alicloud.ram import custom_policy
from gpupools.runtime.component import Component
from gpupools.stack.adoption.lookup import CLUSTER

_RECYCLE_BIN_DAYS = 14


class VolumeSource(NamedTuple):
    """The RAM role or NAS server that a PersistentVolume names, and the resources that it waits for."""

    value: pulumi.Input[str]  # OSS's role, or NAS's server.
    ready: list[pulumi.Resource]


def _account_name(owner: Component, cluster: ManagedCluster) -> str:
    """Return a name for a role, policy or access group, which must be unique in its account."""
    whole = [pulumi.get_project(), pulumi.get_stack(), cluster.resource_name, owner.resource_name]
    return f"gpupools-{slug(owner.resource_name)}-{digest(whole, 8)}"


def oss_role(owner: Component, cluster: ManagedCluster, oss: OssSpec, *, writable: bool) -> VolumeSource:
    """Register the RAM role, with its policy, by which the CSI driver mounts a bucket."""
    name, label = owner.resource_name, _account_name(owner, cluster)
    role = alicloud.ram.Role(
        name,
        role_name=label,
        assume_role_policy_document=_trust_document(cluster),
        opts=owner.child(),
    )
    policy = custom_policy(
        owner, name, label, pulumi.Output.json_dumps(access_policy(oss, writable=writable))
    )
    attachment = alicloud.ram.RolePolicyAttachment(
        name,
        role_name=role.role_name,
        policy_name=policy.policy_name,
        policy_type="Custom",
        opts=owner.child(),
    )
    return VolumeSource(label, [attachment])


def _trust_document(cluster: ManagedCluster) -> pulumi.Output[str]:
    """Return the trust policy of an OSS role, as JSON. It is unknown in a preview that switches RRSA on."""
    if adopted := cluster.environment.takeovers.get(CLUSTER):
        will_be_on = adopted.changes.get("enableRrsa")
    else:
        will_be_on = not cluster.spec.attached and cluster.spec.overrides.get("enableRrsa", True)

    def document(rrsa: Any) -> Any:
        if rrsa and rrsa.ram_oidc_provider_arn and rrsa.rrsa_oidc_issuer_url:
            return json.dumps(trust_policy(rrsa.ram_oidc_provider_arn, rrsa.rrsa_oidc_issuer_url))
        # The provider previews an update with the old, empty metadata.
        if will_be_on and pulumi.runtime.is_dry_run():
            return pulumi.UNKNOWN
        raise pulumi.RunError(
            f"OSS is mounted through RRSA, which is off in {cluster.resource_name}. "
            "Enable it in that cluster first, and then add the storage."
        )

    return cluster.managed_kubernetes.rrsa_metadata.apply(document)


def _range_of(switch: pulumi.Input[str], cluster: ManagedCluster) -> pulumi.Output[str]:
    def only(found: Any) -> str:
        if found.vswitches == []:
            raise pulumi.RunError("network.vswitchIds names a vSwitch that this account and region lack.")
        # Mocks that give no answer leave it unknown.
        return str(found.vswitches[0].cidr_block) if found.vswitches else UNKNOWN

    ids = pulumi.Output.all(switch)
    return alicloud.vpc.get_switches_output(ids=ids, opts=pulumi.InvokeOptions(parent=cluster)).apply(only)


def _clients(cluster: ManagedCluster, nas: NasSpec) -> dict[str, pulumi.Input[str]]:
    """Return the CIDR ranges that may mount a NAS file system, keyed by a suffix for the access rule's name.

    They are `nas.allowFrom` and the cluster's own addresses. If this stack made the VPC, that is the whole
    VPC, which holds nothing else. In an existing VPC it is only the nodes' vSwitches.
    """
    listed: dict[str, pulumi.Input[str]] = {f"-{addresses}": addresses for addresses in nas.allow_from}
    if cluster.spec.network.vpc_id is None:
        return {"": cluster.spec.network.vpc_cidr, **listed}
    switches = dict(cluster.network.nodes)
    for adopted in cluster.environment.takeovers.values():
        own = items_at(adopted.live, "vswitchIds")
        switches |= {switch: switch for switch in own if switch not in cluster.network.nodes.values()}
    return {**{f"-{key}": _range_of(switch, cluster) for key, switch in switches.items()}, **listed}


def nas_server(owner: Component, cluster: ManagedCluster, nas: NasSpec) -> VolumeSource:
    """Return the NAS server to mount: `nas.server` if it is set, or else that of a new file system.

    A new file system is registered here, encrypted, with its access rules and mount target.
    """
    if nas.server is not None:
        return VolumeSource(nas.server, [])
    name, label, spec = owner.resource_name, _account_name(owner, cluster), cluster.spec
    # A vpcId or vswitchId here would replace the file system in every update.
    file_system = alicloud.nas.FileSystem(
        name,
        file_system_type="standard",
        protocol_type="NFS",
        storage_type=nas.tier,
        encrypt_type=1,
        recycle_bin={"status": "Enable", "reserved_days": _RECYCLE_BIN_DAYS},
        description=label,
        tags=spec.tags or None,
        # NAS has no protection of its own.
        opts=owner.child(protect=spec.deletion_protection or None),
    )
    group = alicloud.nas.AccessGroup(
        name,
        access_group_name=label,
        access_group_type="Vpc",
        file_system_type="standard",
        opts=owner.child(),
    )
    rules = [
        alicloud.nas.AccessRule(
            f"{name}{suffix}",
            access_group_name=group.access_group_name,
            file_system_type="standard",
            source_cidr_ip=addresses,
            rw_access_type="RDWR",
            user_access_type="no_squash",
            opts=owner.child(),
        )
        for suffix, addresses in _clients(cluster, nas).items()
    ]
    target = alicloud.nas.MountTarget(
        name,
        file_system_id=file_system.id,
        access_group_name=group.access_group_name,
        network_type="Vpc",
        vpc_id=cluster.network.vpc_id,
        vswitch_id=next(iter(cluster.switches), None),
        # It serves every zone, so it stays where it is when a zone is added before its own.
        opts=owner.child(depends_on=rules, ignore_changes=["vswitchId"]),
    )
    return VolumeSource(target.mount_target_domain, [target])
