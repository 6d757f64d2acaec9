"""The removal of KEDA or Kueue, which takes every object of their kinds with it."""

from collections.abc import Iterator

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE
from gpupools.review.before_after import Edit
from gpupools.review.risks.risk import Harm, if_meant, risk_affecting


def _scaled(edit: Edit) -> list[Pod]:
    after, cluster = edit.sides.after, edit.sides.cluster_now(edit.old.cluster)
    targets = {
        (made.namespace, at(made.manifest, "spec", "scaleTargetRef", "name"))
        for made in after.of_kind["ScaledObject"]
        if made.cluster == cluster
    }
    return [
        pod for pod in after.facts.pods if pod.cluster == cluster and (pod.namespace, pod.name) in targets
    ]


def _queued(edit: Edit) -> list[Pod]:
    after, cluster = edit.sides.after, edit.sides.cluster_now(edit.old.cluster)
    queues = {
        namespace.name
        for namespace in after.facts.namespaces
        if namespace.cluster == cluster and namespace.gpus
    }
    return [
        pod for pod in after.facts.pods if pod.cluster == cluster and pod.finishes and pod.namespace in queues
    ]


# A release's name → the add-on, what its removal deletes, and who in this stack depends on it.
_ADDONS = {"keda": ("KEDA", "ScaledObject", _scaled), "kueue": ("Kueue", "queue", _queued)}


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.kind != "Release" or not edit.destroys or edit.goes_with_cluster:
        return
    if addon := _ADDONS.get(str(edit.old.props.get("name"))):
        name, objects, dependants = addon
        what = f"uninstalls {name}, with every {objects} of the cluster"
        if pods := dependants(edit):
            yield risk_affecting(DESTRUCTIVE_CHANGE, what, pods, if_meant(edit.subject[1]))
        else:
            message = f"it {what}. Nothing in this stack needs it, but other stacks or people may."
            yield Harm(DESTRUCTIVE_CHANGE, message, is_unchecked=True)
