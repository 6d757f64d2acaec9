"""Risks in a node pool that is removed, shrinks, or stops taking pods that it took."""

import math
from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.clouds.platform import PoolContext
from gpupools.core.clouds.registry import BY_POOL_TYPE
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.changes import (
    DESTRUCTIVE_CHANGE,
    DISRUPTIVE_CHANGE,
    INEFFECTIVE_CHANGE,
    REFUSED_CHANGE,
)
from gpupools.core.rules.rule import Found, Likely, note
from gpupools.review.before_after import Edit, ResourceState, StackState
from gpupools.review.risks.infrastructure import cloud_risks, removal_risks
from gpupools.review.risks.messages import how_to_waive, risk_affecting

_OTHERS = "the pods of other stacks and people, which no plan shows"


def _most_replicas(pods: list[Pod], stack: StackState) -> float:
    replicas = [stack.scale_of(pod).most for pod in pods]
    return sum(math.inf if most is None else most for most in replicas)


def _lower_maximum(edit: Edit, old: Pool, maximum: int) -> Found:
    """Return the risk in lowering a pool's maximum number of nodes to `maximum`.

    It is destructive if a Job may be on a node that is removed, and disruptive if only servers may be. It is
    `unchecked` if this stack's pods cannot occupy more nodes than remain.
    """
    before = edit.stacks.before
    pods = [pod for pod, _ in before.on_pool[old] if before.scale_of(pod).most != 0]
    what = f"lowers the maximum of nodes, {old.max_nodes} → {maximum}"
    # However many would fit on one node, nothing moves running pods together, so each may have its own.
    most_nodes = max(_most_replicas(pods, before), old.min_nodes or 0)
    if not pods or most_nodes <= maximum:
        return DISRUPTIVE_CHANGE.unchecked(f"it {what}. The nodes that go may hold {_OTHERS}.")
    if any(pod.finishes for pod in pods):
        advice = "A Job on a node that is removed loses its unsaved work. Wait until the Jobs finish."
        return risk_affecting(DESTRUCTIVE_CHANGE, what, pods, f"{advice} {how_to_waive(edit.target.name)}")
    advice = "More nodes than that may be busy, and those that are removed take their pods with them."
    return risk_affecting(DISRUPTIVE_CHANGE, what, pods, advice)


def _size_risks(edit: Edit, old: Pool, new: Pool) -> Iterator[Found]:
    if old.max_nodes in (0, new.max_nodes):
        return
    if old.max_nodes is None or new.max_nodes is None:
        yield DESTRUCTIVE_CHANGE.unchecked("the plan does not show whether its maximum falls.")
    # `cloud_risks` covers a maximum of 0, for a pool that scales.
    elif new.max_nodes < old.max_nodes and (new.max_nodes or not new.scales):
        yield _lower_maximum(edit, old, new.max_nodes)


def _taint_and_label_risks(old: Pool, new: Pool) -> Iterator[Found]:
    """Yield an `Unchecked` if a pool gains a NoSchedule taint, or a label of it changes or is removed.

    The pool may then refuse the pods of other stacks. The scheduling rules judge this stack's own pods.
    """
    taints = [f"the taint {t}" for t in new.taints if t not in old.taints and t.effect == "NoSchedule"]
    labels = [f"the label {key}" for key, value in old.labels.items() if new.labels.get(key) != value]
    if edited := [*taints, *labels]:
        yield DISRUPTIVE_CHANGE.unchecked(f"with {listing(edited)} changed, it may refuse {_OTHERS}.")


def _system_pool(state: ResourceState) -> Pool | None:
    """Read the facts of a cluster's CPU system pool from its inputs, as the stack's facts leave it out.

    Return None if the resource is not a node pool.
    """
    if state.resource is None or state.resource.type not in BY_POOL_TYPE:
        return None
    context = PoolContext(state.resource.name, state.cluster, None, state.stack.facts.catalog, ours=True)
    return BY_POOL_TYPE[state.resource.type].read_pool(state.props, context)


def _reservation_risks(old: Pool, new: Pool | None) -> Iterator[Found]:
    yield note(
        "An ACS pool only describes a reservation, so this changes nothing in the cloud and ends no pod."
    )
    if new and (new.labels, new.max_gpus) != (old.labels, old.max_gpus):
        yield INEFFECTIVE_CHANGE.unchecked(
            "whether the reservation is as the pool now describes it. Compare them in the ACS console."
        )


def _prepaid_risks(edit: Edit) -> Iterator[Found]:
    """Yield the risks in removing a prepaid pool, whose nodes stay, and keep their vSwitches in use."""
    yield note(
        "Its prepaid nodes outlive it, and bill until their subscription ends. "
        "To release them, turn off renewal or convert them to pay-as-you-go in the console."
    )
    used = edit.step.old.dependencies.get("vswitchIds", ()) if edit.step.old else ()
    going = (other.step.old for other in edit.stacks.edits if other.layer == "network" and other.destroys)
    if switches := [old.name for old in going if old and old.urn in used]:
        message = (
            f"its prepaid nodes stay in the vSwitch {listing(switches)}, so deleting that is likely to fail, "
            "after the cluster and the NAT gateway may be gone. First convert the nodes to pay-as-you-go "
            "in the ECS console."
        )
        yield Likely((), message, rule=REFUSED_CHANGE)


def risks(edit: Edit) -> Iterator[Found]:
    """Yield the risks in removing or updating a pool."""
    if edit.layer != "pool" or edit.operation == "same":
        return
    old, new = edit.old.pool, edit.new.pool
    if old and old.reserved:
        yield from _reservation_risks(old, new)
        return
    yield from removal_risks(edit)
    if edit.destroys and old and old.prepaid:
        yield from _prepaid_risks(edit)
    yield from cloud_risks(edit)
    if edit.operation in ("update", "import"):
        old, new = old or _system_pool(edit.old), new or _system_pool(edit.new)
        if old and new:
            yield from _size_risks(edit, old, new)
            yield from _taint_and_label_risks(old, new)
