"""Clusters, networks and pools that go, and what their cloud says of an update."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.clouds.platform import Platform
from gpupools.core.clouds.registry import BY_CLUSTER_TYPE, BY_POOL_TYPE, NETWORK_TYPES, PLATFORMS
from gpupools.core.facts.pod import Pod
from gpupools.core.rules.changes import (
    DESTRUCTIVE_CHANGE,
    INEFFECTIVE_CHANGE,
)
from gpupools.core.rules.rule import Found
from gpupools.review.before_after import Edit
from gpupools.review.causes import causes
from gpupools.review.risks.risk import Harm, because, if_meant, names, note, risk_affecting

_PROTECTED = "Deletion protection would make this fail: lift it first, in a `pulumi up` of its own."
_PROTECTED_POOL = "If it has nodes, deletion protection makes this fail: let the pool scale to zero first."


def layer(edit: Edit) -> str | None:
    if edit.type in BY_CLUSTER_TYPE:
        return "cluster"
    if edit.type in NETWORK_TYPES:
        return "network"
    state = edit.new if edit.step.new else edit.old
    is_ours = edit.type in BY_POOL_TYPE and state.side.graph.note(edit.step.resource)
    return "pool" if edit.old.pool or edit.new.pool or is_ours else None


def pods_on(edit: Edit) -> list[Pod]:
    """Those that run on this pool, or in this resource's cluster."""
    before, cluster = edit.sides.before, edit.old.cluster
    if edit.type in BY_POOL_TYPE or edit.old.pool:
        return [pod for pod, _ in before.on_pool[edit.old.pool]]
    return [pod for pod in before.running if cluster and pod.cluster == cluster]


def _destruction(edit: Edit, kind: str) -> Iterator[Harm]:
    platform, why = BY_POOL_TYPE.get(edit.type) or BY_CLUSTER_TYPE.get(edit.type), causes(edit.step)
    name = edit.subject[1] if edit.subject[0] == "pools" else edit.step.resource.name
    what = edit.type.rpartition(":")[2] if kind == "network" else kind
    advice = [platform.replacement_advice[c] for c in why if platform and c in platform.replacement_advice]
    if platform and platform.is_protected(edit.old.props):
        advice.insert(0, _PROTECTED_POOL if kind == "pool" else _PROTECTED)
    advice.append(if_meant(edit.subject[1]))
    happens = f"{edit.verb} the {what} {name}{because(why)}"
    yield risk_affecting(DESTRUCTIVE_CHANGE, happens, pods_on(edit), " ".join(advice))
    if platform and kind == "cluster":
        yield note(f"These may remain, and bill: {platform.survivors(edit.old.props)}.")
    if edit.old.pool and edit.old.pool.prepaid:
        yield note(
            "Its prepaid nodes outlive it, and bill until their subscription ends. "
            "To release them, turn off renewal or convert them to pay-as-you-go in the console."
        )


def _remarks(edit: Edit, platform: Platform) -> Iterator[Found]:
    if edit.operation in ("create", "replace"):
        yield from platform.creation_remarks(edit.type, edit.new.props)
    elif edit.operation in ("update", "import") and (layer(edit) or edit.type not in BY_POOL_TYPE):
        old, new = edit.old.props, edit.new.props
        is_new_version = new.get("version") not in (None, old.get("version"))
        if edit.type in BY_CLUSTER_TYPE and edit.step.version and is_new_version:
            old = {**old, "version": edit.step.version}
        yield from platform.remarks(edit.type, old, new)
    elif edit.destroys and edit.old.cluster not in edit.sides.deleted_clusters:
        yield from platform.deletion_remarks(edit.type, edit.old.props)


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.kind or edit.operation == "same" or (edit.old.pool and edit.old.pool.reserved):
        return
    kind = layer(edit)
    if kind and edit.destroys:
        yield from _destruction(edit, kind)
    elif kind and edit.operation in ("delete", "replace"):
        yield note(f"With retainOnDelete, the old {kind} stays in the cloud, unmanaged, and may bill.")
    for found in (remark for platform in PLATFORMS.values() for remark in _remarks(edit, platform)):
        rule, message = found.rule, found.message
        hits = names(pods_on(edit)) if kind and rule not in (None, INEFFECTIVE_CHANGE) else ()
        said = [message, *([f"It hits {listing(hits)}."] if hits else [])]
        said += [if_meant(edit.subject[1])] if rule == DESTRUCTIVE_CHANGE else []
        yield Harm(rule, " ".join(said), hits)
