"""Risks in deleting a file system, bucket, disk, volume or claim."""

from collections.abc import Iterator

from gpupools.core.base.properties import at, items_at
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE, REFUSED_CHANGE
from gpupools.core.rules.rule import Found
from gpupools.review.before_after import STORES, Edit, NamespacedName, ResourceState, StackState
from gpupools.review.risks.messages import because, how_to_waive, risk_affecting

_CLAIM, _VOLUME = "PersistentVolumeClaim", "PersistentVolume"


def _pods_with_claim(stack: StackState, cluster: str | None, address: NamespacedName) -> list[Pod]:
    return [
        pod
        for pod in stack.pods_in(cluster, address.namespace)
        for volume in items_at(pod.template, "spec", "volumes")
        if at(volume, "persistentVolumeClaim", "claimName") == address.name
    ]


def _depends_on(state: ResourceState, urn: str) -> bool:
    """Return whether a resource's inputs depend, directly or indirectly, on the resource named by `urn`."""
    graph, seen = state.stack.graph, set()
    queue = [state.resource] if state.resource else []
    while queue and urn not in seen:
        sources = [source for source in graph.needed_by(queue.pop()) if source.urn not in seen]
        seen |= {source.urn for source in sources}
        queue += sources
    return urn in seen


def _mounting_pods(edit: Edit) -> list[Pod]:
    """Return the running pods that mount the edited file system, bucket, disk, volume or claim."""
    assert edit.step.old
    claims = [
        claim.old
        for claim in edit.stacks.of_kind[_CLAIM]
        if claim is edit
        or claim.target == edit.target
        or (edit.kind == _VOLUME and at(claim.old.props, "spec", "volumeName") == edit.old.address.name)
        or _depends_on(claim.old, edit.step.old.urn)
    ]
    return [pod for claim in claims for pod in _pods_with_claim(claim.stack, claim.cluster, claim.address)]


def _keeps_data(claim: ResourceState) -> bool | None:
    """Return whether a PersistentVolumeClaim's data survives the deletion of the claim.

    The reclaim policy of its volume or StorageClass decides. Return None if the claim is bound to a volume
    that the stack does not declare, whose policy is therefore unknown.
    """

    def declared(kind: str, name: object) -> Iterator[object]:
        for obj in claim.stack.of_kind[kind]:
            if obj.cluster == claim.cluster and name and at(obj.manifest, "metadata", "name") == name:
                yield obj.manifest

    spec = at(claim.props, "spec")
    for volume in declared(_VOLUME, at(spec, "volumeName")):
        return bool(at(volume, "spec", "persistentVolumeReclaimPolicy", default="Retain") == "Retain")
    for storage_class in declared("StorageClass", at(spec, "storageClassName")):
        return bool(at(storage_class, "reclaimPolicy") == "Retain")
    is_statically_bound = at(spec, "volumeName") or at(spec, "selector") or at(spec, "storageClassName") == ""
    # Any other claim got a volume made for it, and classes delete those by default.
    return None if is_statically_bound else False


def _data_loss(edit: Edit, what: str, name: str) -> Found:
    happens = f"{edit.verb} the {what} {name} and its data{because(edit)}"
    return risk_affecting(
        DESTRUCTIVE_CHANGE,
        happens,
        _mounting_pods(edit),
        f"Copy it out first. {how_to_waive(edit.target.name)}",
    )


def _claim_risks(edit: Edit) -> Iterator[Found]:
    old, keeps = edit.old, _keeps_data(edit.old)
    if keeps is False:
        yield _data_loss(edit, "claim", old.address.name)
    elif keeps is None:
        message = (
            f"the data of the claim {old.address.name} goes with it, unless its volume is set to Retain."
        )
        yield DESTRUCTIVE_CHANGE.unchecked(message)
    remaining = _pods_with_claim(edit.stacks.after, edit.stacks.cluster_after(old.cluster), old.address)
    if remaining and any(pod.name in {p.name for p in remaining} for pod in _mounting_pods(edit)):
        advice = (
            "Kubernetes keeps a claim while a pod mounts it, so `up` stalls. "
            "Declare the new source under a new name, and point the workloads at that."
        )
        yield risk_affecting(
            REFUSED_CHANGE, f"{edit.verb} the mounted claim {old.address.name}", remaining, advice
        )
    elif keeps and not edit.goes_with_cluster:
        message = (
            f"whether pods of other stacks or people mount the claim {old.address.name}, and so stall `up`."
        )
        yield REFUSED_CHANGE.unchecked(message)


def risks(edit: Edit) -> Iterator[Found]:
    """Yield an error if a deletion takes data with it, or would stall on a claim that is still mounted."""
    if not edit.destroys or not edit.step.old:
        return
    if edit.type in STORES:
        yield _data_loss(edit, STORES[edit.type], edit.step.resource.name)
    elif edit.kind == _VOLUME and at(edit.old.props, "spec", "persistentVolumeReclaimPolicy") == "Delete":
        yield _data_loss(edit, "volume", edit.old.address.name)
    elif edit.kind == _CLAIM:
        yield from _claim_risks(edit)
