"""Lets one cluster come to rest: real controllers and scheduler, simulated kubelets and autoscaler."""

import time
from collections import Counter

from gpupools.core.base.messages import count
from gpupools.core.base.properties import Properties
from gpupools.sandbox import remark
from gpupools.sandbox.cloud.account import Cloud
from gpupools.sandbox.control_plane.snapshot import Snapshot, condition, is_live, name_of
from gpupools.sandbox.simulation import cloud_controllers as services
from gpupools.sandbox.simulation import kubelet
from gpupools.sandbox.simulation.addons import Addons, definitions, keda, queues
from gpupools.sandbox.simulation.autoscaler import Autoscaler
from gpupools.sandbox.simulation.controllers import have_caught_up
from gpupools.sandbox.simulation.pools import fleet_of, note_on

# Seconds without any change, after which the cluster counts as at rest: when all looks done; when something
# may yet be tried again; when the scheduler should still act; and when a controller should.
_QUIET, _RETRIES, _SCHEDULER_PATIENCE, _CONTROLLER_PATIENCE = 0.3, 2, 10, 15
_LONGEST = 180


class Simulation:
    def __init__(self, cloud: Cloud, cluster_id: str, addons: Addons) -> None:
        self.cloud, self.cluster_id, self.addons = cloud, cluster_id, addons
        self.plane, self.api = addons.plane, addons.plane.api
        self.autoscaler = Autoscaler(self.api, fleet_of(cloud, cluster_id))
        self.changed_at, self._version = time.monotonic(), list[str]()
        self._waits_for_controllers, self._may_back_off, self._most_pending = True, False, 0
        self._look()
        self._sizes = self._pool_sizes()
        self.autoscaler.follow_pools(self.snapshot)

    def _look(self) -> None:
        self.snapshot = Snapshot.take(self.api, self.addons.charts, self.plane.started)

    def follow_cloud(self) -> None:
        """Pools come and go in the course of an update."""
        fleet = fleet_of(self.cloud, self.cluster_id)
        # Pools compare by identity.
        if repr(fleet) != repr(self.autoscaler.fleet):
            self.autoscaler, self.changed_at = Autoscaler(self.api, fleet), time.monotonic()
            self._look()
            self.autoscaler.follow_pools(self.snapshot)

    def _pool_sizes(self) -> Counter[str]:
        nodes = (node for node in self.snapshot.nodes if not note_on(node, "system"))
        return Counter(filter(None, (note_on(node, "pool") for node in nodes)))

    def tell_sizes(self) -> None:
        before, self._sizes = self._sizes, self._pool_sizes()
        if self._most_pending and before != self._sizes:
            remark(f"{count(self._most_pending, 'pod')} Pending")
        self._most_pending = 0
        for pool in sorted({*before, *self._sizes}):
            if before[pool] != self._sizes[pool]:
                remark(f"pool {pool}: {before[pool]} -> {count(self._sizes[pool], 'node')}")

    def _act(self) -> float:
        """Act once, and say how long to wait for a reaction."""
        self.plane.check_alive()
        is_scaling = "keda" in self.addons.charts and keda.hold_at_minimum(self.api)
        self._look()
        snapshot = self.snapshot
        self._may_back_off |= kubelet.run_pods(self.api, snapshot)
        services.address_load_balancers(self.api)
        if is_scaling or (self._waits_for_controllers and not have_caught_up(snapshot)):
            return _CONTROLLER_PATIENCE
        nodes = len(snapshot.nodes)
        expecting = self.autoscaler.scale_out(snapshot)
        if len(snapshot.nodes) > nodes:
            self._most_pending = max(self._most_pending, len(snapshot.pending))
        reasons = [condition(pod, "PodScheduled").get("message", "") for pod in snapshot.pending]
        is_stale = nodes and any(not reason.startswith(f"0/{nodes} ") for reason in reasons)
        is_unbound = any(claim["status"]["phase"] == "Pending" for claim in snapshot.claims)
        may_retry = is_stale or is_unbound or snapshot.refused or queues.any_waiting(snapshot)
        return _SCHEDULER_PATIENCE if expecting else _RETRIES if may_retry else _QUIET

    def step(self) -> bool:
        """Act once. True when the cluster is at rest."""
        patience, now = self._act(), time.monotonic()
        if self.snapshot.version != self._version:
            self._version, self.changed_at = self.snapshot.version, now
        quiet = now - self.changed_at
        # Only once the real binder has had its turn with the volumes that exist.
        if quiet > _RETRIES * 0.75:
            services.provision_volumes(self.api, self.snapshot)
        if self._may_back_off and patience == _CONTROLLER_PATIENCE and quiet > _RETRIES:
            # After failed pods the Job controller pauses, for up to ten minutes. A new one remembers none.
            self.plane.restart_controllers()
            self._may_back_off, self.changed_at = False, now
            return False
        if quiet > patience == _CONTROLLER_PATIENCE and self._waits_for_controllers:
            remark("some controller cannot finish. `gpupools sandbox kubectl get events` may say why")
            self._waits_for_controllers, self.changed_at = False, now
            return False
        # Idle nodes may fill a pool that could make the right ones.
        return quiet > patience and not (self.snapshot.pending and self.autoscaler.scale_in(self.snapshot))

    def settle(self) -> None:
        definitions.await_established(self.api)
        self.follow_cloud()
        started = self.changed_at = time.monotonic()
        while not self.step():
            if time.monotonic() - started > _LONGEST:
                remark("the cluster is still changing. Run `gpupools sandbox status` to let it go on")
                break
            time.sleep(0.1)
        self.tell_sizes()
        if self.autoscaler.scale_in(self.snapshot):
            self.tell_sizes()
        sizes = Counter(note_on(node, "pool-key") for node in self.snapshot.nodes)
        for key in self.autoscaler.pools.keys() & self.cloud.records.keys():
            self.cloud.records[key]["nodes"] = sizes[key]
        self.cloud.state.save()

    def finish(self, jobs: list[Properties], phase: str) -> set[str]:
        """End the running pods of these Jobs. Returns the names of those that had any."""
        ended = set()
        for job in jobs:
            for pod in self.snapshot.children_of(job):
                if is_live(pod) and pod["status"]["phase"] == "Running":
                    kubelet.report(self.api, pod, phase)
                    ended.add(name_of(job))
                    self._may_back_off |= phase == "Failed"
        return ended
