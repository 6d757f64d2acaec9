"""A cluster's pools as the cloud stand-in was sent them, and the Node objects that they make."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpupools.core.base.names import name_in
from gpupools.core.base.properties import Properties, at, items_at
from gpupools.core.base.resource import Resource
from gpupools.core.catalog.machines import Machine
from gpupools.core.clouds.nodes import kubelet_labels
from gpupools.core.clouds.platform import PoolContext
from gpupools.core.clouds.registry import BY_POOL_TYPE
from gpupools.core.facts.pool import Node, Pool
from gpupools.core.kube.quantities import GIB
from gpupools.core.kube.well_known import GPU, HOSTNAME, SCRATCH, ZONE
from gpupools.core.specs.pool import POOL_LABEL
from gpupools.core.stackfile.config import StackConfig
from gpupools.sandbox.cloud.account import Cloud
from gpupools.sandbox.control_plane.snapshot import annotation
from gpupools.stack.from_resources.graph import Graph
from gpupools.stack.notes import TOKEN

# For hardware that the catalog lacks, and ACS sizes that nobody published.
_GUESSES = {"cpu": 128_000, "memory": 1024 * GIB, GPU: 1}


@dataclass(frozen=True)
class SimulatedPool:
    key: str
    facts: Pool
    updates_nodes: bool = True
    resizes: int = 0
    kept_by_update: int = 0  # On CCE: how many of its nodes an update leaves.
    is_system: bool = False  # It has no GPUs, and gpupools places no workload on it.


@dataclass(frozen=True)
class Scaler:
    scales_out: bool
    scales_in: bool
    # cluster-autoscaler on ACK models a mixed pool by its smallest type.
    assumes_smallest: bool = False


@dataclass(frozen=True)
class Fleet:
    pools: list[SimulatedPool]
    scaler: Scaler
    sold_out: tuple[str, ...]  # Zones and instance types.

    def shortages(self, kind: Node) -> list[str]:
        return [name for name in self.sold_out if name in (kind.labels[ZONE], kind.machine.name)]

    def on_sale(self, pool: SimulatedPool, kinds: Iterable[Node]) -> list[Node]:
        return [kind for kind in kinds if not (pool.facts.needs_stock and self.shortages(kind))]


def note_on(node: Properties, key: str) -> str:
    return annotation(node, f"sandbox/{key}")


def _reservations(cloud: Cloud, cluster_id: str) -> tuple[list[SimulatedPool], Graph]:
    """No provider is sent a reservation or a user's own instance type, so these come from Pulumi's state."""
    found, everything = [], Graph(StackConfig())
    for stack in cloud.state.stack_resources():
        components = [entry for entry in stack if entry["type"].startswith(TOKEN)]
        here = {
            at(c, "inputs", "note", "cluster")
            for c in components
            if at(c, "outputs", "clusterId") == cluster_id
        }
        for entry in components:
            resource = Resource(entry["urn"], entry["type"], entry.get("inputs", {}))
            everything.add(resource)
            if (pool := everything.pool(resource)) and pool.cluster in here:
                found.append(SimulatedPool(resource.urn, pool, updates_nodes=False))
    return found, everything


def _without_gpus(pool: Pool) -> Pool:
    nodes = tuple(
        replace(node, allocatable={**node.allocatable, GPU: 0}, ceiling={**node.ceiling, GPU: 0})
        for node in pool.nodes
    )
    return replace(pool, nodes=nodes)


def _serverless(cloud: Cloud, cluster_id: str) -> SimulatedPool:
    """ACS runs any CPU pod, on a virtual node."""
    region = cloud.records[cluster_id]["region"]
    machine = Machine("virtual-node", "alicloud", "acs")
    size = {"cpu": 10**9, "memory": 10**6 * GIB, SCRATCH: 10**6 * GIB, "pods": 10**4}
    node = Node(machine, kubelet_labels(machine.name, region, None), frozenset(), size)
    facts = Pool("serverless", cluster_id, "acs", "alicloud", region, (machine,), (node,), (), {}, (), 1, 1)
    return SimulatedPool(f"{cluster_id}-serverless", facts, is_system=True)


def _pools_of(cloud: Cloud, cluster_id: str) -> list[SimulatedPool]:
    pools, graph = _reservations(cloud, cluster_id)
    for key, record in cloud.in_cluster(cluster_id).items():
        if platform := BY_POOL_TYPE.get(record["type"]):
            props = cloud.outputs(key)
            labels = props.get("labels", {})
            labels = (
                labels if isinstance(labels, dict) else {label["key"]: label.get("value") for label in labels}
            )
            zones = tuple(sorted({cloud.props(switch)["zoneId"] for switch in items_at(props, "vswitchIds")}))
            name = labels.get(POOL_LABEL) or name_in(record["urn"])
            context = PoolContext(name, cluster_id, record["region"], graph.settings.catalog, zones)
            facts = platform.read_pool(props, context)
            is_system = facts is None
            if facts is None and (facts := platform.read_pool(props, replace(context, ours=True))):
                facts = _without_gpus(facts)
            if facts:
                updates_nodes = props.get("updateNodes", platform.name == "cce")
                # CCE resizes a pool to the count that it is sent, and makes extension groups anew.
                kept = 0 if props.get("extensionScaleGroups") else props.get("initialNodeCount", 0)
                resizes = record.get("resizes", 0)
                pools.append(SimulatedPool(key, facts, updates_nodes, resizes, kept, is_system))
    if cloud.props(cluster_id).get("profile") == "Acs":
        pools.append(_serverless(cloud, cluster_id))
    return sorted(pools, key=lambda pool: pool.facts.name)


def _scaler_of(cloud: Cloud, cluster_id: str) -> Scaler:
    if at(cloud.props(cluster_id), "autoMode", "enabled"):
        return Scaler(True, True)
    for record in cloud.in_cluster(cluster_id).values():
        props = record["props"]
        if record["type"].endswith(":AutoscalingConfig"):
            return Scaler(True, props["scaleDownEnabled"], props.get("scalerType") == "cluster-autoscaler")
        if props.get("templateName") == "autoscaler":
            custom = json.loads(at(props, "values", "customJson", default="{}"))
            return Scaler(
                custom.get("scaleUpUnscheduledPodEnabled", True), custom.get("scaleDownEnabled", False)
            )
    return Scaler(False, False)


def fleet_of(cloud: Cloud, cluster_id: str) -> Fleet:
    with cloud.lock:
        sold_out = tuple(cloud.state.data.get("soldOut", ()))
        # A destroy goes on while the simulation steps, so the cluster may have just gone.
        if cluster_id not in cloud.records:
            return Fleet([], Scaler(False, False), sold_out)
        return Fleet(_pools_of(cloud, cluster_id), _scaler_of(cloud, cluster_id), sold_out)


def allocatable_of(node: Node) -> dict[str, int]:
    guessed = {
        resource: int(most)
        if most != math.inf
        else node.allocatable.get(resource) or _GUESSES.get(resource, 0)
        for resource, most in node.ceiling.items()
    }
    return {"pods": 110, **node.allocatable, **guessed}


def node_object(name: str, pool: SimulatedPool, node: Node) -> Properties:
    """It has no address, so nothing ever dials it."""
    amounts = {
        key: f"{amount}m" if key == "cpu" else str(amount) for key, amount in allocatable_of(node).items()
    }
    cordon = {"unschedulable": True} if pool.facts.unschedulable else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                **{key: "unknown" if v is None else v for key, v in node.labels.items()},
                HOSTNAME: name,
            },
            "annotations": {
                "sandbox/pool": pool.facts.name,
                "sandbox/pool-key": pool.key,
                "sandbox/instance-type": node.machine.name,
                "sandbox/resizes": str(pool.resizes),
                **({"sandbox/system": "true"} if pool.is_system else {}),
            },
        },
        "spec": {"taints": [taint._asdict() for taint in pool.facts.taints], **cordon},
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }
