"""Finds a stack's pods and objects by name or by label, as Kubernetes' references and selectors do."""

from collections import defaultdict
from typing import Any

from gpupools.core.base.properties import UNKNOWN, Properties, at
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.selectors import Selector, labels_of


def same_cluster(one: Pod | KubernetesObject, other: Pod | KubernetesObject) -> bool:
    """Return whether two pods or objects may be in the same cluster. An unknown cluster matches any."""
    return one.cluster == other.cluster or None in (one.cluster, other.cluster)


class ObjectIndex:
    """A stack's Kubernetes objects by kind and name, and its pods by label."""

    def __init__(self, facts: Facts) -> None:
        self.pods = facts.pods
        self._objects: dict[tuple[str, str], list[KubernetesObject]] = defaultdict(list)
        self._by_name: dict[tuple[str, str], list[KubernetesObject]] = defaultdict(list)
        self._owners: dict[tuple[str | None, str, str, str], KubernetesObject] = {}
        for obj in facts.objects:
            name = str(at(obj.manifest, "metadata", "name", default=obj.name))
            self._objects[obj.group, obj.kind].append(obj)
            self._by_name[obj.kind, name].append(obj)
            self._owners.setdefault((obj.cluster, obj.namespace, obj.kind, obj.name), obj)
        self.labels = {pod: self._labels(pod) for pod in facts.pods}
        self._by_label: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        for pod, labels in self.labels.items():
            for pair in labels.items():
                self._by_label[pair].append(pod)
        self._selected: dict[Selector, list[Pod]] = {}

    def _labels(self, pod: Pod) -> dict[str, str]:
        """Return the template's labels, with those that the Job controller adds."""
        added = ("job-name", "batch.kubernetes.io/job-name") if pod.kind == "Job" else ()
        return dict.fromkeys(added, self.name_of(pod)) | labels_of(pod.template)

    def manifest_of(self, pod: Pod) -> Properties:
        """Return the manifest of the workload that runs a pod, or {} if the stack has no such object."""
        return self._owners[pod.workload].manifest if pod.workload in self._owners else {}

    def name_of(self, pod: Pod) -> str:
        """Return the name that a pod's workload has in Kubernetes."""
        return str(at(self.manifest_of(pod), "metadata", "name", default=pod.name))

    def objects(self, group: str, kind: str) -> list[KubernetesObject]:
        """Return the objects of one API group and kind."""
        return self._objects.get((group, kind), [])

    def named(self, kind: str, name: Any, pod: Pod, *, namespaced: bool = True) -> KubernetesObject | None:
        """Return the object, such as a claim, that a pod refers to by kind and name, or None if undeclared.

        It must be in the pod's cluster and, if `namespaced`, in the pod's namespace.
        """
        for obj in self._by_name.get((kind, str(name)), []) if name != UNKNOWN else []:
            if same_cluster(obj, pod) and (not namespaced or obj.namespace == pod.namespace):
                return obj
        return None

    def select(self, selector: Selector) -> list[Pod]:
        """Return the pods that a selector surely selects, in any namespace and cluster."""
        if selector not in self._selected:
            exact = [
                (r.key, r.values[0])
                for r in selector.requirements
                if r.operator == "In" and len(r.values) == 1
            ]
            candidates = min((self._by_label.get(label, []) for label in exact), key=len, default=self.pods)
            self._selected[selector] = [pod for pod in candidates if selector.matches(self.labels[pod])]
        return self._selected[selector]


def index_of(facts: Facts) -> ObjectIndex:
    """Return the index of a stack's Kubernetes objects and pods, which is built once and cached."""
    return facts.once(ObjectIndex)
