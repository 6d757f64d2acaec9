"""One look at a cluster, and small questions about its objects."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from gpupools.core.base.properties import Properties, at, items_at
from gpupools.core.facts.pod import Requirement
from gpupools.core.scheduling.fit import matches
from gpupools.sandbox.control_plane.api import Api

OWNERS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps"),
    "Job": "batch",
}


def name_of(thing: Properties) -> str:
    return str(thing["metadata"]["name"])


def namespace_of(thing: Properties) -> str:
    return str(at(thing, "metadata", "namespace", default="default"))


def uid_of(thing: Properties) -> str:
    return str(thing["metadata"]["uid"])


def annotation(thing: Properties, key: str) -> str:
    return str(at(thing, "metadata", "annotations", key, default=""))


def condition(thing: Properties, kind: str) -> Properties:
    return next((entry for entry in items_at(thing, "status", "conditions") if entry["type"] == kind), {})


def is_true(thing: Properties, kind: str) -> bool:
    return condition(thing, kind).get("status") == "True"


def is_over(pod: Properties) -> bool:
    return at(pod, "status", "phase") in ("Succeeded", "Failed")


def is_live(pod: Properties) -> bool:
    return not is_over(pod) and "deletionTimestamp" not in pod["metadata"]


def owner_of(thing: Properties) -> Properties:
    return next(iter(items_at(thing, "metadata", "ownerReferences")), {})


def selects(selector: Properties, thing: Properties) -> bool:
    requirements = [
        *(Requirement(key, "In", (value,)) for key, value in selector.get("matchLabels", {}).items()),
        *(
            Requirement(entry["key"], entry["operator"], tuple(entry.get("values", ())))
            for entry in selector.get("matchExpressions", [])
        ),
    ]
    return all(matches(each, at(thing, "metadata", "labels", default={})) for each in requirements)


@dataclass
class Snapshot:
    nodes: list[Properties]
    pods: list[Properties]
    owners: dict[str, list[Properties]]
    claims: list[Properties]
    failed_creates: list[Properties]  # Events.
    queues: list[Properties]  # Kueue's ClusterQueues.
    queued: list[Properties]  # Kueue's Workloads.

    @classmethod
    def take(cls, api: Api, charts: Collection[str] = (), since: str = "") -> "Snapshot":
        """`since` is the time of the oldest event that still counts."""
        owners = {kind: api.items(f"/apis/{group}/v1/{kind.lower()}s") for kind, group in OWNERS.items()}
        nodes, pods, claims = (api.items(f"/api/v1/{k}") for k in ("nodes", "pods", "persistentvolumeclaims"))
        events = api.items("/api/v1/events?fieldSelector=reason=FailedCreate")
        queues, queued = (
            api.items(f"/apis/kueue.x-k8s.io/v1beta2/{kind}") if "kueue" in charts else []
            for kind in ("clusterqueues", "workloads")
        )
        recent = [event for event in events if (event.get("lastTimestamp") or "") >= since]
        return cls(nodes, pods, owners, claims, recent, queues, queued)

    @cached_property
    def by_uid(self) -> dict[str, Properties]:
        groups = (self.nodes, self.pods, self.claims, self.queues, self.queued, *self.owners.values())
        return {uid_of(thing): thing for group in groups for thing in group}

    @property
    def version(self) -> list[str]:
        return [thing["metadata"]["resourceVersion"] for thing in self.by_uid.values()]

    @property
    def pending(self) -> list[Properties]:
        return [pod for pod in self.pods if is_live(pod) and not at(pod, "spec", "nodeName")]

    def root_of(self, thing: Properties) -> Properties:
        """The workload that it belongs to."""
        owner = self.by_uid.get(owner_of(thing).get("uid", ""))
        return self.root_of(owner) if owner else thing

    @cached_property
    def _children(self) -> dict[str, list[Properties]]:
        children: dict[str, list[Properties]] = {}
        for thing in (*self.pods, *self.owners["ReplicaSet"]):
            children.setdefault(owner_of(thing).get("uid", ""), []).append(thing)
        return children

    def children_of(self, owner: Properties) -> list[Properties]:
        return self._children.get(uid_of(owner), [])

    def pods_wanted(self, owner: Properties) -> int:
        spec, status = owner["spec"], owner["status"]
        if owner["kind"] != "Job":
            return int(spec.get("replicas", status.get("desiredNumberScheduled")))
        if spec.get("suspend") or is_true(owner, "Complete") or is_true(owner, "Failed"):
            return 0
        done = status.get("succeeded", 0)
        left = spec.get("completions", 0 if done else spec["parallelism"]) - done
        return int(min(spec["parallelism"], left))

    @property
    def refused(self) -> list[tuple[Properties, str]]:
        """The controllers that lack pods because the API server refuses them, each with its words."""
        events = sorted(self.failed_creates, key=lambda event: event["lastTimestamp"])
        said = {event["involvedObject"].get("uid"): event["message"] for event in events}
        return [
            (
                owner,
                said[uid].removeprefix("(combined from similar events): ").removeprefix("Error creating: "),
            )
            for owners in self.owners.values()
            for owner in owners
            if (uid := uid_of(owner)) in said
            and sum(map(is_live, self.children_of(owner))) < self.pods_wanted(owner)
        ]

    def claim_phases(self, pod: Properties) -> set[str]:
        """Those of the claims that it mounts; Missing for one that does not exist."""
        phases = {
            name_of(c): c["status"]["phase"] for c in self.claims if namespace_of(c) == namespace_of(pod)
        }
        names = (
            at(volume, "persistentVolumeClaim", "claimName") for volume in items_at(pod, "spec", "volumes")
        )
        return {phases.get(name, "Missing") for name in names if name}

    def pods_on(self, node: str) -> list[Properties]:
        return [pod for pod in self.pods if at(pod, "spec", "nodeName") == node and not is_over(pod)]
