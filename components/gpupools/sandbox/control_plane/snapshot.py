"""A snapshot of a cluster's objects, and helpers that read fields of a single Kubernetes object."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from gpupools.core.base.properties import Properties, at, items_at
from gpupools.sandbox.control_plane.api import Api

# The kinds of controller that own pods, each with its API group.
OWNERS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps"),
    "Job": "batch",
}


def name_of(obj: Properties) -> str:
    """Return an object's name."""
    return str(obj["metadata"]["name"])


def namespace_of(obj: Properties) -> str:
    """Return an object's namespace, which is `default` if it names none."""
    return str(at(obj, "metadata", "namespace", default="default"))


def uid_of(obj: Properties) -> str:
    """Return an object's uid."""
    return str(obj["metadata"]["uid"])


def annotation(obj: Properties, key: str) -> str:
    """Return the value of an annotation, or an empty string."""
    return str(at(obj, "metadata", "annotations", key, default=""))


def condition(obj: Properties, kind: str) -> Properties:
    """Return an object's status condition of this type, or an empty dict."""
    return next((entry for entry in items_at(obj, "status", "conditions") if entry["type"] == kind), {})


def is_true(obj: Properties, kind: str) -> bool:
    """Return whether an object's status condition of this type is True."""
    return condition(obj, kind).get("status") == "True"


def is_finished(pod: Properties) -> bool:
    """Return whether a pod has succeeded or failed."""
    return at(pod, "status", "phase") in ("Succeeded", "Failed")


def is_live(pod: Properties) -> bool:
    """Return whether a pod has neither finished nor begun to be deleted."""
    return not is_finished(pod) and "deletionTimestamp" not in pod["metadata"]


def owner_of(obj: Properties) -> Properties:
    """Return an object's first owner reference, or an empty dict."""
    return next(iter(items_at(obj, "metadata", "ownerReferences")), {})


def _refusal_in(event: Properties) -> str:
    message: str = event.get("message", "")
    return message.removeprefix("(combined from similar events): ").removeprefix("Error creating: ")


@dataclass
class Snapshot:
    """The objects of a cluster that the simulation acts on.

    Each kind is listed in a separate request, so the lists may be from slightly different moments.
    """

    nodes: list[Properties]
    pods: list[Properties]
    owners: dict[str, list[Properties]]  # Controllers, by kind.
    claims: list[Properties]
    failed_creates: list[Properties]  # Events.
    queues: list[Properties]  # Kueue's ClusterQueues.
    kueue_workloads: list[Properties]  # Kueue's Workloads.

    @classmethod
    def take(cls, api: Api, charts: Collection[str] = (), since: str = "") -> "Snapshot":
        """Read a cluster's objects from its API server, and return them as a snapshot.

        `charts` names the installed Helm releases: Kueue's objects are read only if "kueue" is among them.
        Events from before the timestamp `since` are left out.
        """
        owners = {kind: api.items(f"/apis/{group}/v1/{kind.lower()}s") for kind, group in OWNERS.items()}
        nodes, pods, claims = (api.items(f"/api/v1/{k}") for k in ("nodes", "pods", "persistentvolumeclaims"))
        events = api.items("/api/v1/events?fieldSelector=reason=FailedCreate")
        queues, kueue_workloads = (
            api.items(f"/apis/kueue.x-k8s.io/v1beta2/{kind}") if "kueue" in charts else []
            for kind in ("clusterqueues", "workloads")
        )
        recent = [event for event in events if (event.get("lastTimestamp") or "") >= since]
        return cls(nodes, pods, owners, claims, recent, queues, kueue_workloads)

    @cached_property
    def by_uid(self) -> dict[str, Properties]:
        """Return every object but the events, by uid."""
        groups = (
            self.nodes,
            self.pods,
            self.claims,
            self.queues,
            self.kueue_workloads,
            *self.owners.values(),
        )
        return {uid_of(obj): obj for group in groups for obj in group}

    @property
    def version(self) -> list[str]:
        """Return the list of all objects' resource versions, which differs whenever any object changes."""
        return [obj["metadata"]["resourceVersion"] for obj in self.by_uid.values()]

    @property
    def pending(self) -> list[Properties]:
        """Return the live pods that have no node yet."""
        return [pod for pod in self.pods if is_live(pod) and not at(pod, "spec", "nodeName")]

    def root_of(self, obj: Properties) -> Properties:
        """Return the workload at the top of an object's chain of owners, or else the object itself."""
        owner = self.by_uid.get(owner_of(obj).get("uid", ""))
        return self.root_of(owner) if owner else obj

    @cached_property
    def _children(self) -> dict[str, list[Properties]]:
        children: dict[str, list[Properties]] = {}
        for obj in (*self.pods, *self.owners["ReplicaSet"]):
            children.setdefault(owner_of(obj).get("uid", ""), []).append(obj)
        return children

    def children_of(self, owner: Properties) -> list[Properties]:
        """Return the pods or ReplicaSets that a controller owns."""
        return self._children.get(uid_of(owner), [])

    def pods_wanted(self, owner: Properties) -> int:
        """Return how many live pods a controller should have now."""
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
        """Return (controller, error message) for each controller whose pods the API server refuses."""
        events = sorted(self.failed_creates, key=lambda event: event["lastTimestamp"])
        messages = {event["involvedObject"].get("uid"): _refusal_in(event) for event in events}
        return [
            (owner, messages[uid])
            for owners in self.owners.values()
            for owner in owners
            if (uid := uid_of(owner)) in messages
            and sum(map(is_live, self.children_of(owner))) < self.pods_wanted(owner)
        ]

    def claim_phases(self, pod: Properties) -> set[str]:
        """Return the set of phases of a pod's PersistentVolumeClaims. An absent claim counts as Missing."""
        phases = {
            name_of(c): c["status"]["phase"] for c in self.claims if namespace_of(c) == namespace_of(pod)
        }
        names = (
            at(volume, "persistentVolumeClaim", "claimName") for volume in items_at(pod, "spec", "volumes")
        )
        return {phases.get(name, "Missing") for name in names if name}

    def pods_on(self, node: str) -> list[Properties]:
        """Return the unfinished pods on the node of this name."""
        return [pod for pod in self.pods if at(pod, "spec", "nodeName") == node and not is_finished(pod)]
