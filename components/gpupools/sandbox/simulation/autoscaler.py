"""A simulated node autoscaler. Like the real one, it knows only a pool's own labels before a node exists."""

import secrets
from collections import Counter
from dataclasses import replace

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties, at
from gpupools.core.facts.needs import read_needs
from gpupools.core.facts.pod import Needs
from gpupools.core.facts.pool import Node
from gpupools.core.kube.well_known import GPU, HOSTNAME, ZONE
from gpupools.core.scheduling.fit import judge
from gpupools.sandbox.control_plane.api import Api
from gpupools.sandbox.control_plane.snapshot import Snapshot, name_of, owner_of, uid_of
from gpupools.sandbox.simulation import topology
from gpupools.sandbox.simulation.node_usage import Room
from gpupools.sandbox.simulation.pools import Fleet, SimulatedPool, allocatable_of, node_object, note_on

# A node that does not help once it has booted must not be added for ever.
_MOST_ATTEMPTS = 3
# Autoscalers buy no node for a pod of a lower priority.
_EXPENDABLE_BELOW = -10
_NODE_TYPE = "alibabacloud.com/node-type"


def _before_boot(node: Node) -> Node:
    return replace(node, labels=node.labels_before_boot, allocatable=allocatable_of(node), ceiling={})


def _is_passed_over(pod: Properties) -> str | None:
    if at(pod, "spec", "schedulingGates"):
        return "It has a scheduling gate."
    if owner_of(pod).get("kind") == "DaemonSet":
        return "No node is added for a DaemonSet."
    if at(pod, "spec", "priority", default=0) < _EXPENDABLE_BELOW:
        return f"No node is added for a priority below {_EXPENDABLE_BELOW}."
    return None


class Autoscaler:
    def __init__(self, api: Api, fleet: Fleet) -> None:
        self.api, self.fleet, self.scaler = api, fleet, fleet.scaler
        self.pools = {pool.key: pool for pool in fleet.pools}
        self._attempts: Counter[str] = Counter()

    def nodes_of(self, snapshot: Snapshot, pool: SimulatedPool) -> list[Properties]:
        return [node for node in snapshot.nodes if note_on(node, "pool-key") == pool.key]

    def _add(self, snapshot: Snapshot, pool: SimulatedPool, kinds: list[Node]) -> Properties:
        """Of the first instance type that will do, in the zone that has the fewest nodes."""
        crowding = Counter(node["metadata"]["labels"].get(ZONE) for node in self.nodes_of(snapshot, pool))
        kind = min(
            (k for k in kinds if k.machine == kinds[0].machine), key=lambda k: crowding[k.labels[ZONE]]
        )
        sort = "gpu" if allocatable_of(kind).get(pool.facts.gpu_resource) else "cpu"
        place, sort = kind.labels[ZONE] or pool.facts.region, "cr" if pool.facts.reserved else sort
        name = f"{place}.{sort}-{secrets.token_hex(3)}"
        node = self.api.apply(node_object(name, pool, kind), "sandbox", force=True)
        snapshot.nodes.append(node)
        return node

    def remove(self, snapshot: Snapshot, node: Properties) -> None:
        self.api.if_present("DELETE", f"/api/v1/nodes/{name_of(node)}")
        snapshot.nodes.remove(node)

    def follow_pools(self, snapshot: Snapshot) -> None:
        """What the cloud does at once when a pool is made, edited or deleted."""
        kept: Counter[str] = Counter()
        for node in list(snapshot.nodes):
            if not (key := note_on(node, "pool-key")):
                continue
            pool = self.pools.get(key)
            if node["metadata"]["labels"].get(_NODE_TYPE) == "reserved":
                self._follow_reservation(snapshot, node)
                continue
            is_resized = pool and note_on(node, "resizes") != str(pool.resizes)
            kept[key] += 1
            if pool is None or (is_resized and kept[key] > pool.kept_by_update):
                self.remove(snapshot, node)
            elif pool.updates_nodes:
                self._refresh(node, pool)
        for pool in self.pools.values():
            nodes = sorted(
                self.nodes_of(snapshot, pool), key=lambda node: -len(snapshot.pods_on(name_of(node)))
            )
            for node in nodes[pool.facts.max_nodes :]:
                if not (pool.facts.reserved and snapshot.pods_on(name_of(node))):
                    self.remove(snapshot, node)
            if kinds := self.fleet.on_sale(pool, pool.facts.nodes):
                for _ in range((pool.facts.min_nodes or 0) - len(nodes)):
                    self._add(snapshot, pool, kinds)

    def _follow_reservation(self, snapshot: Snapshot, node: Properties) -> None:
        """Give a reserved node to the pool that describes it now. If none does, it stays while it is busy.

        A pool only describes a reservation, so no edit of one may end a pod.
        """
        labels, gpus = node["metadata"]["labels"], node["status"]["allocatable"]
        describing = [
            pool
            for pool in self.pools.values()
            if pool.facts.reserved
            and all(labels.get(key) == (value or "unknown") for key, value in pool.facts.labels.items())
            and gpus.get(pool.facts.gpu_resource) == str(pool.facts.machines[0].gpu_count)
        ]
        if any(pool.key == note_on(node, "pool-key") for pool in describing):
            return
        owner = next((pool for pool in describing if not self._is_full(snapshot, pool)), None)
        if owner is None and not snapshot.pods_on(name_of(node)):
            self.remove(snapshot, node)
            return
        notes = (
            {"sandbox/pool-key": owner.key, "sandbox/pool": owner.facts.name}
            if owner
            else {"sandbox/pool-key": "none"}
        )
        node["metadata"]["annotations"] |= notes
        patch = {"metadata": {"annotations": notes}}
        self.api.call("PATCH", f"/api/v1/nodes/{name_of(node)}", patch, "merge-patch+json")

    def _refresh(self, node: Properties, pool: SimulatedPool) -> None:
        """Labels and taints follow the pool, even where the node's type or zone has left it."""
        labels, instance_type = node["metadata"]["labels"], note_on(node, "instance-type")
        kinds = [kind for kind in pool.facts.nodes if kind.machine.name == instance_type]
        if kind := next((k for k in kinds if k.labels[ZONE] in (None, labels[ZONE])), None):
            self.api.apply(node_object(name_of(node), pool, kind), "sandbox", force=True)
        else:
            taints = [taint._asdict() for taint in pool.facts.taints]
            resizes = {"sandbox/resizes": str(pool.resizes)}
            patch = {
                "metadata": {"labels": dict(pool.facts.labels), "annotations": resizes},
                "spec": {"taints": taints},
            }
            self.api.call("PATCH", f"/api/v1/nodes/{name_of(node)}", patch, "merge-patch+json")

    def _kinds_for(self, needs: Needs, pool: SimulatedPool) -> list[Node]:
        if pool.facts.unschedulable:
            return []
        verdicts = [(node, judge(needs, pool.facts, _before_boot(node))) for node in pool.facts.nodes]
        too_small = any(miss.resource for _, verdict in verdicts for miss in verdict.misses)
        return [] if too_small and self.scaler.assumes_smallest else [n for n, v in verdicts if not v.misses]

    def _is_full(self, snapshot: Snapshot, pool: SimulatedPool) -> bool:
        return len(self.nodes_of(snapshot, pool)) >= (pool.facts.max_nodes or 0)

    def _rooms(self, snapshot: Snapshot) -> list[Room]:
        return [
            Room.of(pool, node, snapshot.pods_on(name_of(node)))
            for pool in self.pools.values()
            for node in self.nodes_of(snapshot, pool)
            if not at(node, "spec", "unschedulable")
        ]

    def _options(self, pod: Properties, rooms: list[Room]) -> list[tuple[SimulatedPool, list[Node]]]:
        """The kinds of node that would take the pod, whether or not they can be had."""
        needs = read_needs(pod)
        hosts = [room.as_host(needs) for room in rooms]

        def is_allowed(kind: Node) -> bool:
            return topology.allows(pod, {**kind.labels_before_boot, HOSTNAME: "a new node"}, hosts)

        options = [(p, list(filter(is_allowed, self._kinds_for(needs, p)))) for p in self.pools.values()]
        return [(pool, kinds) for pool, kinds in options if kinds]

    def _buy(self, snapshot: Snapshot, pod: Properties, rooms: list[Room]) -> Room | None:
        if not self.scaler.scales_out or self._attempts[uid_of(pod)] >= _MOST_ATTEMPTS:
            return None
        options = [
            (pool, on_sale)
            for pool, kinds in self._options(pod, rooms)
            if not self._is_full(snapshot, pool) and (on_sale := self.fleet.on_sale(pool, kinds))
        ]
        if not options:
            return None
        pool, kinds = min(options, key=lambda option: option[1][0].allocatable.get(GPU, 0))
        self._attempts[uid_of(pod)] += 1
        rooms.append(Room.of(pool, self._add(snapshot, pool, kinds), []))
        return rooms[-1]

    def scale_out(self, snapshot: Snapshot) -> bool:
        """Add nodes for pending pods. True while some pod should land, but has not yet."""
        rooms, expecting = self._rooms(snapshot) if snapshot.pending else [], False
        for pod in snapshot.pending:
            if _is_passed_over(pod) or snapshot.claim_phases(pod) - {"Bound"}:
                continue
            # The scheduler is already making room for it.
            if at(pod, "status", "nominatedNodeName"):
                expecting = True
                continue
            needs = read_needs(pod)
            hosts = [room.as_host(needs) for room in rooms]
            usable = (r for r in rooms if r.fits(needs) and topology.allows(pod, r.node.labels, hosts))
            if room := next(usable, None) or self._buy(snapshot, pod, rooms):
                room.take(pod)
                expecting = True
        return expecting

    def scale_in(self, snapshot: Snapshot) -> bool:
        """True if it removed any node."""
        before = len(snapshot.nodes)
        for pool in self.pools.values() if self.scaler.scales_in else ():
            nodes = self.nodes_of(snapshot, pool)
            idle = [
                node
                for node in nodes
                if all(owner_of(pod).get("kind") == "DaemonSet" for pod in snapshot.pods_on(name_of(node)))
            ]
            for node in idle[: max(len(nodes) - (pool.facts.min_nodes or 0), 0)]:
                self.remove(snapshot, node)
        return len(snapshot.nodes) < before

    def why_no_node(self, snapshot: Snapshot, pod: Properties) -> str:
        if snapshot.claim_phases(pod) - {"Bound"}:
            return "A claim that it mounts is missing or unbound."
        if reason := _is_passed_over(pod):
            return reason
        if not any(self._kinds_for(read_needs(pod), pool) for pool in self.pools.values()):
            return "No pool's labels, taints and size, as known before a node boots, suit the pod."
        if not (options := self._options(pod, self._rooms(snapshot))):
            return "No new node, as known before it boots, would satisfy the pod's affinity or spread."
        reasons = []
        for pool, kinds in options:
            if self._is_full(snapshot, pool):
                reasons.append(f"Pool {pool.facts.name} is at its maximum of {pool.facts.max_nodes}.")
            elif not self.fleet.on_sale(pool, kinds):
                gone = listing(sorted({name for kind in kinds for name in self.fleet.shortages(kind)}))
                reasons.append(f"Pool {pool.facts.name} cannot add a node for it. Sold out: {gone}.")
            elif not self.scaler.scales_out:
                return "The cluster has no autoscaler."
        return " ".join(reasons)
