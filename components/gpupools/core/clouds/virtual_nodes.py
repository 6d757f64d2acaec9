"""Tells which pods go to Alibaba Cloud's virtual nodes (ECI and ACS), where they need no pool."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gpupools.core.base.properties import at, items_at, known
from gpupools.core.clouds.acs.reservation import COMPUTE_CLASS, VIRTUAL_NODE, VIRTUAL_NODE_TAINT
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.kube.quantities import amount_of
from gpupools.core.kube.selectors import labels_of, map_selector

ON_VIRTUAL_NODES = "it runs on virtual nodes (ECI or ACS), whose stock and price are the cloud's"

_LABELS = ("alibabacloud.com/eci", "eci", "alibabacloud.com/acs")
_BURST = "alibabacloud.com/burst-resource"


def _is_reserved(template: Any) -> bool:
    """Return whether a pod asks for ACS's reserved GPU nodes, by the compute class `gpu-hpn`.

    Those nodes are virtual too, but gpupools declares them as pools, so such a pod does need a pool.
    """
    return bool(at(template, "metadata", "labels", COMPUTE_CLASS) == "gpu-hpn")


def _is_labelled(manifest: Any) -> bool:
    return any(at(manifest, "metadata", "labels", key) == "true" for key in _LABELS)


def _selects_virtual_nodes(template: Any) -> bool:
    return all(at(template, "spec", "nodeSelector", key) == value for key, value in VIRTUAL_NODE.items())


def has_unequal_limit(template: Any) -> bool:
    """Return whether a pod for ACS's reserved nodes has a CPU or memory request that is not its limit."""
    bounds = [
        (key, at(container, "resources", "requests", key), at(container, "resources", "limits", key))
        for container in items_at(template, "spec", "containers")
        for key in ("cpu", "memory")
    ]
    return _is_reserved(template) and any(
        request is not None and amount_of(key, str(request)) != amount_of(key, str(limit))
        for key, request, limit in bounds
        if known([request, limit])
    )


def goes_through_ack(pod: Pod, facts: Facts) -> bool:
    """Return whether a pod for ACS is known to be sent to an ACK cluster, and not to an ACS cluster.

    The cluster's kind tells. Where that is unknown, its pools do, and failing those the pod's own template.
    """
    if (cluster := facts.cluster_of(pod)) and cluster.kind:
        return cluster.kind != "acs"
    if pools := [pool for pool in facts.pools if pod.cluster and pool.cluster == pod.cluster]:
        return any(not pool.reserved or VIRTUAL_NODE_TAINT in pool.taints for pool in pools)
    return _is_labelled(pod.template) or _selects_virtual_nodes(pod.template)


def runs_on_virtual_nodes(template: Any) -> bool:
    """Return whether a label, annotation or node selector sends the pod to virtual nodes only."""
    return not _is_reserved(template) and (
        _is_labelled(template)
        or at(template, "metadata", "annotations", _BURST) == "eci_only"
        or _selects_virtual_nodes(template)
    )


def tolerates_virtual_nodes(template: Any) -> bool:
    """Return whether the pod may run on virtual nodes as well as on pools."""
    return not _is_reserved(template) and (
        at(template, "metadata", "annotations", _BURST) == "eci"
        or any(
            at(item, "key") == VIRTUAL_NODE_TAINT.key for item in items_at(template, "spec", "tolerations")
        )
    )


class VirtualNodes:
    """Finds the pods that other objects send to virtual nodes, although the pods' templates do not say so.

    Those objects are labelled Namespaces, ResourcePolicies and the `eci-profile` ConfigMap.
    """

    def __init__(self, objects: Iterable[KubernetesObject]) -> None:
        self._namespaces: set[tuple[str | None, str]] = set()
        self._policies: list[KubernetesObject] = []
        self._profiled: set[str | None] = set()
        for obj in objects:
            kind, name = obj.kind.removesuffix("Patch"), str(at(obj.manifest, "metadata", "name"))
            units = [at(unit, "resource") for unit in items_at(obj.manifest, "spec", "units")]
            if kind == "Namespace" and _is_labelled(obj.manifest):
                self._namespaces.add((obj.cluster, name))
            elif kind == "ResourcePolicy" and ("eci" in units or "acs" in units):
                self._policies.append(obj)
            elif (kind, name) == ("ConfigMap", "eci-profile") and at(obj.manifest, "data", "selectors"):
                self._profiled.add(obj.cluster)

    def applied_to(self, pod: Pod) -> Pod:
        """Return `pod`, marked if a Namespace, ResourcePolicy or `eci-profile` sends it to virtual nodes.

        `unjudged` is set if it runs only there, and `overflows` if it may run there as well as on pools.
        """
        if _is_reserved(pod.template):
            return pod
        if (pod.cluster, pod.namespace) in self._namespaces:
            return replace(pod, unjudged=ON_VIRTUAL_NODES)
        if pod.cluster in self._profiled or any(_selects(policy, pod) for policy in self._policies):
            return replace(pod, overflows=True)
        return pod


def _selects(policy: KubernetesObject, pod: Pod) -> bool:
    if (policy.cluster, policy.namespace) != (pod.cluster, pod.namespace):
        return False
    # A policy whose selector is unknown may select the pod.
    return map_selector(at(policy.manifest, "spec", "selector")).matches(labels_of(pod.template)) is not False
