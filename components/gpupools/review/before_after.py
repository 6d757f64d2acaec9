"""A stack as it is, and as a plan would leave it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from gpupools.core.base.properties import Properties, at
from gpupools.core.base.resource import Resource
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.scheduling.matching import PoolFit, placements
from gpupools.core.scheduling.replicas import Scale, scales
from gpupools.review.plan import Plan, Step
from gpupools.stack.from_resources.graph import Graph
from gpupools.stack.from_resources.objects import has_our_parent
from gpupools.stack.notes import note_of

# The cloud resources that hold data, and what to call them.
STORES = {
    "alicloud:nas/fileSystem:FileSystem": "file system",
    "alicloud:oss/bucket:Bucket": "bucket",
    "alicloud:ecs/ecsDisk:EcsDisk": "disk",
    "alicloud:ecs/disk:Disk": "disk",
    "huaweicloud:Obs/bucket:Bucket": "bucket",
    "huaweicloud:Sfs/turbo:Turbo": "file system",
    "huaweicloud:Sfs/fileSystem:FileSystem": "file system",
    "huaweicloud:Evs/volume:Volume": "disk",
}


class Side:
    def __init__(self, graph: Graph, finished: Iterable[str] = ()) -> None:
        self.graph, self.facts = graph, graph.facts()
        self.finished = {pod for urn in finished for pod in graph.workloads.get(urn, ())}

    @cached_property
    def fits(self) -> dict[Pod, list[PoolFit]]:
        return dict(placements(self.facts))

    @cached_property
    def running(self) -> list[Pod]:
        return [pod for pod in self.facts.pods if pod not in self.finished]

    @cached_property
    def on_pool(self) -> dict[Pool | None, list[tuple[Pod, PoolFit]]]:
        pools: dict[Pool | None, list[tuple[Pod, PoolFit]]] = defaultdict(list)
        for pod in self.running:
            for fit in self.fits.get(pod, ()):
                pools[fit.pool].append((pod, fit))
        return pools

    @cached_property
    def of_kind(self) -> dict[str, list[KubernetesObject]]:
        kinds = defaultdict(list)
        for made in self.facts.objects:
            kinds[made.kind].append(made)
        return kinds

    def scaled(self, pod: Pod) -> Scale:
        return scales(self.facts)[pod]

    def pods_in(self, cluster: str | None, namespace: object) -> list[Pod]:
        return [pod for pod in self.running if (pod.cluster, pod.namespace) == (cluster, namespace)]


@dataclass(frozen=True)
class State:
    """One resource on one side. Where that side lacks it, everything here is empty."""

    side: Side
    resource: Resource | None

    @property
    def props(self) -> Properties:
        return self.resource.props if self.resource else {}

    @property
    def pool(self) -> Pool | None:
        return self.side.graph.pools.get(self.resource.urn) if self.resource else None

    @property
    def pods(self) -> list[Pod]:
        return self.side.graph.workloads.get(self.resource.urn, []) if self.resource else []

    @property
    def cluster(self) -> str | None:
        return self.side.graph.cluster_key(self.resource) if self.resource else None

    @property
    def address(self) -> tuple[str, str]:
        """A Kubernetes object's namespace and name."""
        namespace = at(self.props, "metadata", "namespace") or "default"
        return str(namespace), str(at(self.props, "metadata", "name", default=""))


@dataclass(frozen=True, eq=False)
class Edit:
    """One step, with what is around it."""

    step: Step
    old: State
    new: State
    sides: "BeforeAfter"

    @property
    def operation(self) -> str:
        return self.step.operation

    @property
    def type(self) -> str:
        return self.step.resource.type

    @property
    def kind(self) -> str:
        """Of a Kubernetes object. Any other resource has none."""
        return self.type.rpartition(":")[2] if self.type.startswith("kubernetes:") else ""

    @property
    def destroys(self) -> bool:
        """Whether what exists now is deleted."""
        return self.operation in ("delete", "replace") and not self.step.was_retained

    @property
    def verb(self) -> str:
        return f"{self.operation}s"

    @property
    def is_ours(self) -> bool:
        """Whether one of this library's components declared it."""
        return has_our_parent(self.step.resource)

    @property
    def parent_stays(self) -> bool:
        """Whether its component is there both before and after the change."""
        return self.step.resource.parent in self.sides.staying

    @property
    def goes_with_cluster(self) -> bool:
        """Whether its cluster is deleted, in which case that finding speaks for it."""
        return bool(self.step.old) and self.old.cluster in self.sides.deleted_clusters

    @cached_property
    def subject(self) -> tuple[str, str]:
        """The section and name by which findings and waivers know it."""
        section, name = self.unqualified_subject
        is_shared = section == "cluster" and self.sides.names_in_cluster[name] > 1
        if is_shared and (name != "cluster" or self.type in BY_CLUSTER_TYPE):
            return section, f"{self.type.rpartition(':')[2]}/{self.step.resource.name}"
        return section, name

    @cached_property
    def unqualified_subject(self) -> tuple[str, str]:
        """Its subject, under a name that another part of the cluster may have too."""
        state, resource = self.new if self.step.new else self.old, self.step.resource
        note = state.side.graph.note(resource)
        if state.pool or "pool" in note:
            return "pools", state.pool.name if state.pool else str(note["pool"])
        if state.pods or "workload" in note:
            return "workloads", state.pods[0].name if state.pods else str(note["workload"])
        if "storage" in note:
            return "storage", str(note["storage"])
        if "namespace" in note:
            return "namespaces", str(note["namespace"])
        if self.type in BY_CLUSTER_TYPE or self.step.is_component:
            return "cluster", "cluster"
        if self.is_ours or not (self.kind or self.type in STORES):
            return "cluster", str(state.props.get("name")) if self.kind == "Release" else resource.name
        is_storage = self.type in STORES or self.kind.startswith("PersistentVolume")
        other = "namespaces" if self.kind == "Namespace" else "workloads"
        return "storage" if is_storage else other, resource.name


class BeforeAfter:
    def __init__(self, plan: Plan) -> None:
        olds = [step.old for step in plan.steps if step.old]
        # A plan holds only the new config. The old policy and prices are in the old clusters' notes.
        self.knows_old_settings = any(note_of(old).keys() & {"facts", "export"} for old in olds)
        old_config = replace(plan.config, sections={}) if self.knows_old_settings else plan.config
        finished = [step.old.urn for step in plan.steps if step.old and step.has_finished]
        self.before = Side(Graph(old_config, olds), finished)
        self.after = Side(Graph(plan.config, (step.new for step in plan.steps if step.new)))
        self.edits = [
            Edit(step, State(self.before, step.old), State(self.after, step.new), self)
            for step in plan.steps
            # A failed preview's deletions are only the resources that the program never reached.
            if not (plan.failed and step.operation == "delete")
        ]

    @cached_property
    def _clusters(self) -> dict[str | None, str | None]:
        kept = [edit for edit in self.edits if edit.step.old and edit.step.new]
        return {
            edit.old.cluster: edit.new.cluster
            for edit in kept
            if edit.type in BY_CLUSTER_TYPE or "cluster" in note_of(edit.step.old)
        }

    def cluster_now(self, key: str | None) -> str | None:
        """An old cluster's key after the change, which an alias or an adoption may alter."""
        return self._clusters.get(key, key)

    @cached_property
    def deleted_clusters(self) -> set[str | None]:
        return {edit.old.cluster for edit in self.edits if edit.type in BY_CLUSTER_TYPE and edit.destroys}

    @cached_property
    def staying(self) -> set[str]:
        """The old and the new URN of each resource that is on both sides."""
        kept = (edit.step for edit in self.edits if edit.step.old and edit.step.new)
        return {state.urn for step in kept for state in (step.old, step.new) if state}

    @cached_property
    def names_in_cluster(self) -> Counter[str]:
        """How many of the clusters' parts have each name. A VPC, its gateway and their address share one."""
        subjects = (edit.unqualified_subject for edit in self.edits if not edit.step.is_component)
        return Counter(name for section, name in subjects if section == "cluster")

    @cached_property
    def has_priorities(self) -> bool:
        """Whether any pod has a priority class, without which none can displace another."""
        pods = (*self.before.facts.pods, *self.after.facts.pods)
        return any(at(pod.template, "spec", "priorityClassName") for pod in pods)

    @cached_property
    def offers_differ(self) -> bool:
        """Whether a pod that stays the same could be placed otherwise."""
        old, new = (
            [(pool.name, pool.nodes, pool.taints, pool.max_nodes == 0) for pool in side.facts.pools]
            for side in (self.before, self.after)
        )
        return len(old) != len(new) or any(offer not in old for offer in new)

    @cached_property
    def pools_now(self) -> dict[Pool, Pool]:
        """What becomes of each old pool that stays, whatever its name."""
        return {edit.old.pool: edit.new.pool for edit in self.edits if edit.old.pool and edit.new.pool}

    @cached_property
    def of_kind(self) -> dict[str, list[Edit]]:
        kinds = defaultdict(list)
        for edit in self.edits:
            kinds[edit.kind].append(edit)
        return kinds

    @cached_property
    def deleted_at(self) -> dict[tuple[str, tuple[str, str]], list[Edit]]:
        """The Kubernetes objects that go, by kind and address."""
        edits = defaultdict(list)
        for edit in self.edits:
            if edit.kind and edit.destroys and edit.step.old:
                edits[edit.kind, edit.old.address].append(edit)
        return edits
