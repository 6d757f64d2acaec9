"""Implements `Platform` for ACS."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.catalog.machines import Catalog
from gpupools.core.clouds.ack.charges import network_charges
from gpupools.core.clouds.ack.cluster_properties import managed_properties
from gpupools.core.clouds.ack.limits import network_problems
from gpupools.core.clouds.ack.managed import ALICLOUD_CLUSTER_KEYS, ManagedPlatform
from gpupools.core.clouds.acs import placement, reservation
from gpupools.core.clouds.acs.reservation import (
    COMPUTE_CLASS,
    COMPUTE_QOS,
    HPN_ZONE,
    MODEL_SERIES,
    NODE_SERIES,
)
from gpupools.core.clouds.charges import Charge
from gpupools.core.clouds.platform import ClusterContext, PoolContext
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.pool import Pool
from gpupools.core.scheduling.placement import REQUIRED, Placement
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem, problem
from gpupools.core.specs.pod import PodSpec
from gpupools.core.specs.pool import PoolSpec
from gpupools.core.specs.workloads.deployment import DeploymentSpec


def _selects_reserved_nodes(pod: Any) -> bool:
    terms = items_at(pod, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    expressions = [e for term in terms for e in items_at(term, "matchExpressions")]
    keys = [at(e, "key") for e in expressions if at(e, "operator") in ("In", "Exists")]
    return any(
        key in keys or at(pod, "nodeSelector", key) not in (None, UNKNOWN)
        for key in (MODEL_SERIES, NODE_SERIES, HPN_ZONE)
    )


class Acs(ManagedPlatform):
    """The ACS platform, on which a pool describes a GPU-HPN reservation.

    An ACK cluster can use such reservations too, through virtual nodes.
    """

    name = "acs"
    cluster_keys = ALICLOUD_CLUSTER_KEYS
    pool_keys = frozenset(
        (
            "gpuModelSeries nodeSeries hpnZone gpusPerNode cpuPerNode memoryGibPerNode gpuResource "
            "maxNodes zones"
        ).split()
    )
    refused_workload_keys = frozenset(["gpuMemoryGib"])

    def cluster_problems(self, context: ClusterContext) -> Iterator[Problem]:
        return network_problems(context.spec)

    def cluster_properties(self, spec: ClusterSpec, ids: Properties) -> Properties:
        return managed_properties(spec, {**ids, "profile": "Acs", "addons": [{"name": "managed-coredns"}]})

    def cluster_facts(self, context: ClusterContext) -> Cluster:
        # `gpuMonitoring` is ACK's key, so its absence is no fault here.
        return replace(super().cluster_facts(context), unmonitored=False)

    def cluster_charges(self, cluster: Cluster, catalog: Catalog) -> Iterator[Charge]:
        yield from super().cluster_charges(cluster, catalog)
        yield from network_charges(cluster)

    def pool_problems(self, name: str, spec: PoolSpec, context: ClusterContext) -> Iterator[Problem]:
        for key, value in (("gpuModelSeries", spec.gpu_model_series), ("gpusPerNode", spec.gpus_per_node)):
            if not value:
                yield problem(key, "is required: on ACS a pool describes a reservation. Add it.")
        if len(spec.zones) > 1 or (
            context.spec.all_zones and not set(spec.zones) <= set(context.spec.all_zones)
        ):
            yield problem("zones", "a reservation is in one of the cluster's zones. Name that one.")

    def workload_problems(self, spec: PodSpec) -> Iterator[Problem]:
        if isinstance(spec, DeploymentSpec) and spec.service_type == "NodePort":
            yield problem("serviceType", "ACS has no node ports. Use ClusterIP, or expose.")
        if not spec.gpus:
            yield problem(
                "gpus", "a reservation on ACS takes only GPU pods. Use a cpuOnly pool of an ACK cluster."
            )

    def pool_properties(self, name: str, spec: PoolSpec, context: ClusterContext) -> Properties:
        return reservation.describe(spec, context)

    def read_pool(self, props: Properties, context: PoolContext) -> Pool:
        return reservation.read(props, context)

    def place(self, spec: PodSpec, pools: list[Pool], context: ClusterContext) -> Placement:
        return placement.place(spec, pools, context)

    def runs_without_pools(self, template: Properties) -> bool:
        return bool(at(template, "metadata", "labels", COMPUTE_CLASS) == "gpu")

    def why_never_placed(self, template: Properties) -> Iterator[str]:
        pod, compute_class = at(template, "spec"), at(template, "metadata", "labels", COMPUTE_CLASS)
        if compute_class not in ("gpu-hpn", UNKNOWN) and _selects_reserved_nodes(pod):
            yield f"selects GPU-HPN nodes, which refuse it. Label the pod {COMPUTE_CLASS}: gpu-hpn."

    def why_unsupported(self, kind: str, template: Properties) -> Iterator[str]:
        pod = at(template, "spec")
        if at(template, "metadata", "labels", COMPUTE_CLASS) != "gpu-hpn":
            return
        refused = {
            "a DaemonSet": kind == "DaemonSet",
            "hostNetwork": at(pod, "hostNetwork") is True,
            "a hostPath volume": any(isinstance(at(v, "hostPath"), dict) for v in items_at(pod, "volumes")),
            "best-effort QoS": at(template, "metadata", "labels", COMPUTE_QOS) == "best-effort",
        }
        for feature in (feature for feature, used in refused.items() if used):
            yield f"ACS GPU-HPN pods cannot use {feature}. Do without, or use a node pool."
