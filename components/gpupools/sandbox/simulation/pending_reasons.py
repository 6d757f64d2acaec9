"""Why a workload is not running, in a cluster at rest."""

from collections.abc import Iterator
from typing import NamedTuple

from gpupools.core.base.properties import Properties, at
from gpupools.sandbox.control_plane.snapshot import condition, is_live
from gpupools.sandbox.simulation.addons import queues
from gpupools.sandbox.simulation.loop import Simulation


class Obstacle(NamedTuple):
    workload: Properties
    reason: str


def why_pending(simulation: Simulation, pod: Properties) -> str | None:
    if not is_live(pod) or at(pod, "spec", "nodeName"):
        return None
    scheduler = condition(pod, "PodScheduled").get("message", "").partition(" no new claims")[0]
    scheduler = scheduler.partition(" preemption:")[0].rstrip(".")
    return f"{scheduler}. {simulation.autoscaler.why_no_node(simulation.snapshot, pod)}".strip()


def without_pods(simulation: Simulation) -> Iterator[Obstacle]:
    snapshot = simulation.snapshot
    for owner, refusal in snapshot.refused:
        yield Obstacle(snapshot.root_of(owner), f"it cannot make pods: {refusal}")
    for job in snapshot.owners["Job"]:
        if reason := queues.why_waiting(snapshot, job):
            yield Obstacle(job, reason)


def obstacles(simulation: Simulation) -> Iterator[Obstacle]:
    yield from without_pods(simulation)
    for pod in simulation.snapshot.pending:
        reason = f"a pod has nowhere to go: {why_pending(simulation, pod)}"
        yield Obstacle(simulation.snapshot.root_of(pod), reason)
