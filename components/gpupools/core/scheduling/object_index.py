"""Finding a stack's pods and objects, as Kubernetes' own references and selectors do."""

from collections import defaultdict
from typing import Any

from gpupools.core.base.properties import UNKNOWN, Properties, at, items_at
from gpupools.core.facts.pod import Pod, Requirement
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.scheduling.fit import matches


def mapping_at(value: Any, *path: str) -> dict[str, Any]:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def same_cluster(one: Pod | KubernetesObject, other: Pod | KubernetesObject) -> bool:
    """Whatever cannot be traced to a cluster is taken to be in every one."""
    return one.cluster == other.cluster or None in (one.cluster, other.cluster)


def expressions(items: list[Any]) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(
            str(at(item, "key")),
            str(at(item, "operator", default="In")),
            tuple(map(str, items_at(item, "values"))),
        )
        for item in items
    )


def requirements(selector: Any) -> tuple[Requirement, ...] | None:
    """Of a label selector. None selects nothing."""
    if not isinstance(selector, dict) or at(selector, "matchLabels") == UNKNOWN:
        return None
    pairs = mapping_at(selector, "matchLabels").items()
    exact = tuple(Requirement(key, "In", (str(value),)) for key, value in pairs)
    return exact + expressions(items_at(selector, "matchExpressions"))


class Index:
    def __init__(self, facts: Facts) -> None:
        self.pods = facts.pods
        self._objects: dict[tuple[str, str], list[KubernetesObject]] = defaultdict(list)
        self._by_name: dict[tuple[str, str], list[KubernetesObject]] = defaultdict(list)
        self._owners: dict[tuple[str | None, str, str, str], KubernetesObject] = {}
        for made in facts.objects:
            name = str(at(made.manifest, "metadata", "name", default=made.name))
            self._objects[made.group, made.kind].append(made)
            self._by_name[made.kind, name].append(made)
            self._owners.setdefault((made.cluster, made.namespace, made.kind, made.name), made)
        self.labels = {pod: self._labels(pod) for pod in facts.pods}
        self._by_label: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        for pod, labels in self.labels.items():
            for pair in labels.items():
                self._by_label[pair].append(pod)
        self._selected: dict[tuple[Requirement, ...], list[Pod]] = {}

    def _labels(self, pod: Pod) -> dict[str, str]:
        written = {key: str(value) for key, value in mapping_at(pod.template, "metadata", "labels").items()}
        added = ("job-name", "batch.kubernetes.io/job-name") if pod.kind == "Job" else ()
        return dict.fromkeys(added, self.name_of(pod)) | written

    def manifest_of(self, pod: Pod) -> Properties:
        """Of the workload that runs it."""
        return self._owners[pod.workload].manifest if pod.workload in self._owners else {}

    def name_of(self, pod: Pod) -> str:
        """Its workload's name in Kubernetes."""
        return str(at(self.manifest_of(pod), "metadata", "name", default=pod.name))

    def objects(self, group: str, kind: str) -> list[KubernetesObject]:
        return self._objects.get((group, kind), [])

    def named(self, kind: str, name: Any, near: Pod, *, namespaced: bool = True) -> KubernetesObject | None:
        for made in self._by_name.get((kind, str(name)), []) if name != UNKNOWN else []:
            if same_cluster(made, near) and (not namespaced or made.namespace == near.namespace):
                return made
        return None

    def select(self, wanted: tuple[Requirement, ...] | None) -> list[Pod]:
        """In any namespace and cluster."""
        if wanted is None:
            return []
        if wanted not in self._selected:
            exact = [(r.key, r.values[0]) for r in wanted if r.operator == "In" and len(r.values) == 1]
            pods = min((self._by_label.get(pair, []) for pair in exact), key=len, default=self.pods)
            self._selected[wanted] = [
                pod for pod in pods if all(matches(r, self.labels[pod]) for r in wanted)
            ]
        return self._selected[wanted]


def index_of(facts: Facts) -> Index:
    return facts.once(Index)
