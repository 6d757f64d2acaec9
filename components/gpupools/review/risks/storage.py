"""Deletions that take data with them."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, items_at
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import DESTRUCTIVE_CHANGE, REFUSED_CHANGE
from gpupools.review.before_after import STORES, Edit, Side, State
from gpupools.review.causes import causes
from gpupools.review.risks.risk import Harm, because, if_meant, note, risk_affecting

_CLAIM, _VOLUME = "PersistentVolumeClaim", "PersistentVolume"


def _mounting(side: Side, cluster: str | None, address: tuple[str, str]) -> list[Pod]:
    return [
        pod
        for pod in side.pods_in(cluster, address[0])
        for volume in items_at(pod.template, "spec", "volumes")
        if at(volume, "persistentVolumeClaim", "claimName") == address[1]
    ]


def _rests_on(state: State, urn: str) -> bool:
    """Whether its inputs come from that resource, by however many steps."""
    graph, seen = state.side.graph, set()
    queue = [state.resource] if state.resource else []
    while queue and urn not in seen:
        sources = [source for source in graph.needed_by(queue.pop()) if source.urn not in seen]
        seen |= {source.urn for source in sources}
        queue += sources
    return urn in seen


def _users(edit: Edit) -> list[Pod]:
    """The pods that mount a store, a volume or a claim."""
    assert edit.step.old
    claims = [
        claim.old
        for claim in edit.sides.of_kind[_CLAIM]
        if claim is edit
        or claim.subject == edit.subject
        or (edit.kind == _VOLUME and at(claim.old.props, "spec", "volumeName") == edit.old.address[1])
        or _rests_on(claim.old, edit.step.old.urn)
    ]
    return [pod for claim in claims for pod in _mounting(claim.side, claim.cluster, claim.address)]


def _keeps_data(claim: State) -> bool | None:
    """By the reclaim policy of its volume or class. None where the stack declares neither."""

    def declared(kind: str, name: object) -> Iterator[object]:
        for made in claim.side.of_kind[kind]:
            if made.cluster == claim.cluster and name and at(made.manifest, "metadata", "name") == name:
                yield made.manifest

    spec = at(claim.props, "spec")
    for volume in declared(_VOLUME, at(spec, "volumeName")):
        return bool(at(volume, "spec", "persistentVolumeReclaimPolicy", default="Retain") == "Retain")
    for storage_class in declared("StorageClass", at(spec, "storageClassName")):
        return bool(at(storage_class, "reclaimPolicy") == "Retain")
    is_bound_by_hand = at(spec, "volumeName") or at(spec, "selector") or at(spec, "storageClassName") == ""
    # Any other claim got a volume made for it, and classes delete those by default.
    return None if is_bound_by_hand else False


def _loss(edit: Edit, what: str, name: str) -> Harm:
    happens = f"{edit.verb} the {what} {name} and its data{because(causes(edit.step))}"
    return risk_affecting(
        DESTRUCTIVE_CHANGE, happens, _users(edit), f"Copy it out first. {if_meant(edit.subject[1])}"
    )


def _claim_harms(edit: Edit) -> Iterator[Harm]:
    old, keeps = edit.old, _keeps_data(edit.old)
    if keeps is False:
        yield _loss(edit, "claim", old.address[1])
    elif keeps is None:
        message = f"the data of the claim {old.address[1]} goes with it, unless its volume is set to Retain."
        yield Harm(DESTRUCTIVE_CHANGE, message, is_unchecked=True)
    remaining = _mounting(edit.sides.after, edit.sides.cluster_now(old.cluster), old.address)
    if remaining and any(pod.name in {p.name for p in remaining} for pod in _users(edit)):
        advice = (
            "Kubernetes keeps a claim while a pod mounts it, so `up` stalls. "
            "Declare the new source under a new name, and point the workloads at that."
        )
        yield risk_affecting(
            REFUSED_CHANGE, f"{edit.verb} the mounted claim {old.address[1]}", remaining, advice
        )
    elif keeps and not edit.goes_with_cluster:
        message = (
            f"whether pods of other stacks or people mount the claim {old.address[1]}, and so stall `up`."
        )
        yield Harm(REFUSED_CHANGE, message, is_unchecked=True)


def _namespace_harms(edit: Edit) -> Iterator[Harm]:
    before, cluster, name = edit.sides.before, edit.old.cluster, edit.old.address[1]
    held = [
        f"{made.kind} {at(made.manifest, 'metadata', 'name', default=made.name)}"
        for made in before.facts.objects
        if made.cluster == cluster and at(made.manifest, "metadata", "namespace") == name
    ]
    if held:
        what = f"{edit.verb} the namespace {name} with all that is in it ({listing(held, 4)})"
        advice = f"What other stacks and people put there goes too. {if_meant(edit.subject[1])}"
        yield risk_affecting(DESTRUCTIVE_CHANGE, what, before.pods_in(cluster, name), advice)
    else:
        message = f"whatever other stacks or people put in the namespace {name} is deleted with it."
        yield Harm(DESTRUCTIVE_CHANGE, message, is_unchecked=True)


def harms(edit: Edit) -> Iterator[Harm]:
    if not edit.destroys or not edit.step.old:
        return
    if edit.type in STORES:
        yield _loss(edit, STORES[edit.type], edit.step.resource.name)
    elif edit.kind == _VOLUME and at(edit.old.props, "spec", "persistentVolumeReclaimPolicy") == "Delete":
        yield _loss(edit, "volume", edit.old.address[1])
    elif edit.kind == _CLAIM:
        yield from _claim_harms(edit)
    elif edit.kind == "Namespace":
        yield from _namespace_harms(edit)
    elif edit.kind == "NamespacePatch" and edit.subject[0] == "namespaces" and not edit.goes_with_cluster:
        yield note("The namespace stays, with all that is in it.")
