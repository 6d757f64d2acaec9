"""ACK, as the rest of the library sees it."""

from collections.abc import Iterator

from gpupools.core.base.properties import Properties, at, items_at, plain
from gpupools.core.base.resource import Resource
from gpupools.core.clouds.ack import adoption_limits as adoption
from gpupools.core.clouds.ack import edits, limits, pool_properties, reading
from gpupools.core.clouds.ack.addresses import ranges_by_zone, service_cidr
from gpupools.core.clouds.ack.node import MODEL_LABEL
from gpupools.core.clouds.node_problems import node_pool_problems
from gpupools.core.clouds.nodes import NODE_POOL_KEYS
from gpupools.core.clouds.platform import ClusterContext, Platform, PoolContext
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.rule import Found
from gpupools.core.scheduling.placement import RESERVATION_KEYS, Placement, place_on_pools
from gpupools.core.specs.parsing import Problem
from gpupools.core.specs.pod import PodSpec
from gpupools.core.specs.pool import PoolSpec

ALICLOUD_CLUSTER_KEYS = frozenset(
    (
        "kind zones region version publicApi deletionProtection encryptionKeyId tags existingId "
        "grants registries overrides "
        "network.cidr network.serviceCidr network.ranges network.vpcId network.vswitchIds"
    ).split()
)
_LEFT_BY_DEFAULT = {
    "ALB": "its ALBs",
    "SLS_Data": "the audit logs (SLS_Data)",
    "SLS_ControlPlane": "the control-plane logs (SLS_ControlPlane)",
    "PrivateZone": "its private DNS zone",
}


def alicloud_cluster_facts(
    context: ClusterContext, *, auto_mode: bool = False, unmonitored: bool = False
) -> Cluster:
    spec = context.spec
    has_system_pool = spec.adopt is None or "systemPool" in spec.given()
    return Cluster(
        key=context.key,
        region=context.region,
        attached=spec.attached,
        adopted=spec.adopt is not None,
        auto_mode=auto_mode,
        instant_scaler=spec.autoscaler.kind == "instant",
        unmonitored=unmonitored,
        api_unset="publicApi" not in spec.given(),
        vpc=spec.network.known_cidr,
        kind=spec.kind,
        system_nodes=spec.system_pool.nodes if spec.kind == "ack" and has_system_pool else None,
        system_type=next(iter(spec.system_pool.instance_types), None),
        subnets={
            f"the {role} range of {zone}": cidr
            for zone, ranges in ranges_by_zone(spec).items()
            for role, cidr in zip(("node", "pod"), ranges, strict=True)
        },
        overlays={"network.serviceCidr": plain(spec.overrides.get("serviceCidr", service_cidr(spec)))},
    )


class Ack(Platform):
    name = "ack"
    cloud = "alicloud"
    cluster_type = edits.CLUSTER_TYPE
    pool_type = limits.POOL_TYPE
    pool_name_key = "nodePoolName"
    network_types = tuple(
        f"alicloud:{token}"
        for token in (
            "vpc/network:Network",
            "vpc/switch:Switch",
            "vpc/natGateway:NatGateway",
            "vpc/snatEntry:SnatEntry",
            "ecs/eipAddress:EipAddress",
            "ecs/eipAssociation:EipAssociation",
        )
    )
    cluster_keys = ALICLOUD_CLUSTER_KEYS.union(
        (
            "gpuMonitoring keyPair checkAvailability network.podVswitchIds autoscaler.kind "
            "autoscaler.scaleDownAfter systemPool.instanceTypes systemPool.nodes adopt"
        ).split()
    )
    pool_keys = NODE_POOL_KEYS | {
        "adopt",
        "spareGpus",
        "imageId",
        "driverVersion",
        "gpuSharing",
        "rdma",
        "prepaid",
        "reservationId",
    }
    refused_workload_keys = RESERVATION_KEYS

    def cluster_problems(self, context: ClusterContext) -> Iterator[Problem]:
        yield from limits.cluster_problems(context.spec)
        yield from adoption.cluster_problems(context.spec)

    def cluster_facts(self, context: ClusterContext) -> Cluster:
        spec = context.spec
        return alicloud_cluster_facts(
            context, auto_mode=spec.kind == "ack-auto", unmonitored=not spec.gpu_monitoring
        )

    def read_cluster(self, cluster: Resource, related: list[Resource]) -> Cluster:
        return reading.read_cluster(cluster, related)

    def pool_problems(self, name: str, spec: PoolSpec, context: ClusterContext) -> Iterator[Problem]:
        yield from node_pool_problems(
            spec, context, self.cloud, pool_properties.instance_types(spec, context)
        )
        yield from limits.pool_problems(name, spec, context)
        yield from adoption.pool_problems(spec, context)

    def pool_properties(self, name: str, spec: PoolSpec, context: ClusterContext) -> Properties:
        return pool_properties.pool_properties(name, spec, context)

    def ignored_settings(self, spec: PoolSpec, context: ClusterContext) -> tuple[str, ...]:
        if not pool_properties.is_intelligent(spec, context):
            return ()
        values = spec.model_dump(by_alias=True, include={"spot", "gpu_sharing", "prepaid"})
        given = [key for key in spec.given() if values.get(key, True) is not None]
        return tuple(key for key in given if key in pool_properties.KEYS_AUTO_MODE_IGNORES)

    def pool_identity(self, props: Properties) -> Properties:
        return pool_properties.identity(props)

    def read_pool(self, props: Properties, context: PoolContext) -> Pool | None:
        return reading.read_pool(props, context)

    def place(self, spec: PodSpec, pools: list[Pool], context: ClusterContext) -> Placement:
        return place_on_pools(spec, pools, context.catalog, MODEL_LABEL)

    def remarks(self, resource_type: str, old: Properties, new: Properties) -> Iterator[Found]:
        return edits.remarks(resource_type, old, new)

    def creation_remarks(self, resource_type: str, new: Properties) -> Iterator[Found]:
        return edits.creation_remarks(resource_type, new)

    def deletion_remarks(self, resource_type: str, old: Properties) -> Iterator[Found]:
        return edits.deletion_remarks(resource_type, old)

    def survivors(self, props: Properties) -> str:
        modes = {at(o, "resourceType"): at(o, "deleteMode") for o in items_at(props, "deleteOptions")}
        kept = [name for kind, name in _LEFT_BY_DEFAULT.items() if modes.get(kind) != "delete"]
        return "; ".join(
            [super().survivors(props), "any Managed Prometheus instance", "subscription nodes", *kept]
        )

    def is_protected(self, props: Properties) -> bool:
        return props.get("deletionProtection") is True or props.get("forceDelete") is False
