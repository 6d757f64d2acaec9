"""Risks in uninstalling KEDA or Kueue, which deletes all their custom resources, such as ScaledObjects."""

from collections.abc import Iterator

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE
from gpupools.core.rules.rule import Found
from gpupools.review.before_after import Edit
from gpupools.review.risks.messages import how_to_waive, risk_affecting


def _scaled_servers(edit: Edit) -> list[Pod]:
    after, cluster = edit.stacks.after, edit.stacks.cluster_after(edit.old.cluster)
    targets = {
        (obj.namespace, at(obj.manifest, "spec", "scaleTargetRef", "name"))
        for obj in after.of_kind["ScaledObject"]
        if obj.cluster == cluster
    }
    return [
        pod for pod in after.facts.pods if pod.cluster == cluster and (pod.namespace, pod.name) in targets
    ]


def _queued_jobs(edit: Edit) -> list[Pod]:
    after, cluster = edit.stacks.after, edit.stacks.cluster_after(edit.old.cluster)
    queues = {
        namespace.name
        for namespace in after.facts.namespaces
        if namespace.cluster == cluster and namespace.gpus
    }
    return [
        pod for pod in after.facts.pods if pod.cluster == cluster and pod.finishes and pod.namespace in queues
    ]


# A release's name → the add-on, what its removal deletes, and who in this stack depends on it.
_ADDONS = {"keda": ("KEDA", "ScaledObject", _scaled_servers), "kueue": ("Kueue", "queue", _queued_jobs)}


def risks(edit: Edit) -> Iterator[Found]:
    """Yield an error if an edit uninstalls KEDA or Kueue while this stack's workloads still need it.

    If no workload here needs it, the removal is `unchecked`, since other stacks may.
    """
    if edit.kind != "Release" or not edit.destroys or edit.goes_with_cluster:
        return
    if addon := _ADDONS.get(str(edit.old.props.get("name"))):
        name, objects, dependants = addon
        what = f"uninstalls {name}, with every {objects} of the cluster"
        if pods := dependants(edit):
            yield risk_affecting(DESTRUCTIVE_CHANGE, what, pods, how_to_waive(edit.target.name))
        else:
            message = f"it {what}. Nothing in this stack needs it, but other stacks or people may."
            yield DESTRUCTIVE_CHANGE.unchecked(message)
